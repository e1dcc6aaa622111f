package paste

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"ramswap/internal/plumbing/fault"
)

// scanner holds what earlier lines say about the next.
type scanner struct {
	ports []Port
	// device and block gather a port that ibstat, ibstatus or ibv_devinfo spreads over lines.
	device string
	block  Port
	// link is the interface that `ip link` is describing.
	link   Port
	inACLs bool
	// otherGUIDs is set, until the next prompt, where a GUID on a line of its own may be no port's.
	otherGUIDs bool
	// onSwitch is set while ibstat describes a switch.
	onSwitch bool
	// lookAlike explains the first thing that could be mistaken for a port.
	lookAlike *fault.Error
}

type rule struct {
	// pattern is compiled when first used, as the resident processes never need it.
	pattern func() *regexp.Regexp
	read    func(s *scanner, match []string)
}

func on(pattern string, read func(*scanner, []string)) rule {
	return rule{sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile("(?i)" + pattern) }), read}
}

func mistakable(reason, fix string) func(*scanner, []string) {
	why := fault.Input("%s", reason).WithFix("%s", fix)
	return func(s *scanner, _ []string) { s.otherGUIDs, s.lookAlike = true, cmp.Or(s.lookAlike, why) }
}

const (
	namePattern  = `([\w.-]{1,64})`
	statePattern = `(active|down|init|armed)`
	// addressPattern is a word that starts like an address, even a masked one.
	addressPattern = `((?:0x|ib\.|fe80|[\da-fx*?]{2,4}:[\da-fx*?]{2,4}:[\da-fx*?]{2,4}:|[\da-fx*?]{12})\S*)`
)

var (
	macAddress  = mistakable("this shows a MAC address, which is not a port", showPorts)
	switchPort  = mistakable("this shows a switch's port, and not a host's", showPorts)
	unknownForm = mistakable("a line here starts with an address, but in no form that is known to show a host's port, so it may be a switch's or a card's", showPorts)
)

// The first rule that matches reads the line.
var rules = []rule{
	// ibstat, ibstatus and ibv_devinfo
	on(`^(?:ca:? |hca_id: )['‘]?`+namePattern+`['’]?$`, func(s *scanner, m []string) { s.closeBlock(); s.device, s.onSwitch = m[1], false }),
	on(`^infiniband device ['‘]`+namePattern+`['’] port (\d+)`, func(s *scanner, m []string) { s.device = m[1]; s.openBlock(m[2]) }),
	on(`^switch:? ['‘]|^port:? 0:?$`, func(s *scanner, m []string) { s.closeBlock(); s.onSwitch = true; switchPort(s, m) }),
	on(`^port:? (\d+):?$`, func(s *scanner, m []string) { s.openBlock(m[1]) }),
	on(`^state: (?:\d: |port_)?`+statePattern, (*scanner).blockState),
	on(`^link[ _]layer: (infiniband|ethernet)`, func(s *scanner, m []string) { s.block.Fabric = fabrics[strings.ToLower(m[1])] }),
	on(`^port guid: ?(\S*)`, func(s *scanner, m []string) { s.blockAddress(m[1], guidLength) }),
	on(`^(?:default gid|gid\[ ?0\]): ?([^ ,]*)`, func(s *scanner, m []string) { s.blockAddress(m[1], gidLength) }),

	// ip link, also with -o and -br. A vf line describes a guest's port.
	on(`^vf \d+ `, mistakable("this shows only virtual functions, which are other hosts' ports", showPorts)),
	on(`^\d+: `+namePattern+`(?:@\S+)?: <.*`, (*scanner).linkHeader),
	on(`^link/infiniband ?(\S*)`, func(s *scanner, m []string) { s.linkAddress(m[1]) }),
	on(`^`+namePattern+`(?:@\S+)? (up|down|unknown) ((?:\S\S:){6}\S*)`, func(s *scanner, m []string) {
		s.link = Port{Interface: m[1], State: linkStates[strings.ToLower(m[2])]}
		s.linkAddress(m[3])
	}),

	// show_gids
	on(`^`+namePattern+` (\d+) 0 `+addressPattern+`(?:.* v\d `+namePattern+`$)?`, func(s *scanner, m []string) {
		s.add(Port{Device: m[1], Number: number(m[2]), Interface: m[4]}, m[3], gidLength)
	}),

	// targetcli and ibsrpdm
	on(`^o- (acls|luns|srpt)\b`, func(s *scanner, m []string) { s.inACLs = strings.EqualFold(m[1], "acls") }),
	on(`^o- ((?:ib\.|0x)\S*)(.*)`, (*scanner).treeNode),
	// These are the ports of whichever host ran `info`.
	on(`^allowed wwns list: (ib\..*)`, func(s *scanner, m []string) {
		for name := range strings.FieldsSeq(strings.ReplaceAll(m[1], ",", " ")) {
			s.add(Port{}, name, gidLength)
		}
	}),
	on(`^(?:created node acl for |"node_wwn": ")(ib\.[^ ,"]*?)(?:\.?$|")`, func(s *scanner, m []string) {
		s.add(Port{Role: Client}, m[1], gidLength)
	}),
	on(`^(?:created target |"wwn": ")(ib\.[^ ,"]*?)(?:\.?$|")`, func(s *scanner, m []string) { s.add(Port{Role: Target}, m[1], gidLength) }),
	on(`(?:\bdgid=|^port gid: )([^ ,"']*)`, func(s *scanner, m []string) { s.add(Port{Role: Target}, m[1], gidLength) }),

	// grep in sysfs
	on(`^(?:\S*/)?`+namePattern+`/ports/(\d+)/gids/0: ?(\S*)`, func(s *scanner, m []string) {
		s.add(Port{Device: m[1], Number: number(m[2])}, m[3], gidLength)
	}),

	// What is often taken for a port.
	on(`hwaddr (?:\w\w[:-]){7}|^(?:infiniband|unspec) (?:\w\w[:-]){7}`,
		mistakable("ifconfig cuts an InfiniBand address off before the port's GUID", "`ip link` shows the whole address")),
	on(`(?:node|image|service|ioc)[_ ]guid|ibv_devices`,
		mistakable("this shows a node GUID, which names a card and not a port", showPorts)),
	on(`gids/[1-9]|^gid\[|^\S+ \d+ \d+ `+addressPattern,
		mistakable("this lacks GID 0, the one that names the port", showPorts)),
	on(`\b(?:iblinkinfo|ibnetdiscover|ibswitches|ibhosts|ibnodes|guid2lid)\b`,
		mistakable("this shows the whole fabric, with the addresses of switches and cards", showPorts)),
	on(`subnet_prefix`, mistakable("this shows a subnet prefix, which is not a port", showPorts)),
	on(`^link/ether `, func(s *scanner, m []string) { s.link = Port{}; macAddress(s, m) }),

	// id, id --from, ibstat -p and sysfs
	on(`^`+addressPattern+` `+namePattern+` port (\d+)(?: (.*))?$`, func(s *scanner, m []string) {
		s.row(Port{Device: m[2], Number: number(m[3]), fromID: true}, m[1], m[4])
	}),
	on(`^(?:`+addressPattern+`|(`+zeroWord+`|`+unreadableWord+`))(?: `+namePattern+`/(\d+))?(?: (.*))?$`, func(s *scanner, m []string) {
		if !s.otherGUIDs {
			s.row(Port{Device: m[3], Number: number(m[4])}, m[1]+m[2], m[5])
		}
	}),
}

var (
	prompt     = regexp.MustCompile(`^(\[[^]]*\]|\S*)[$#%] \S`)
	linkHeader = regexp.MustCompile(`(?i)^(?:.*? state (\w+))?(?:.*?\\ link/(?:infiniband (\S*)|\w))?`)
	details    = regexp.MustCompile(`(?i)^(?:(infiniband|roce) )?(?:on ` + namePattern + ` )?(?:` + statePattern + `\w* )?(?:(target|client) )?`)

	fabrics    = map[string]string{"infiniband": "InfiniBand", "ethernet": "RoCE", "roce": "RoCE"}
	linkStates = map[string]string{"up": Active, "down": Down, "lowerlayerdown": Down}

	errNoAddress = fault.Input("this describes a port but leaves out its address, and a node GUID will not do").WithFix(showPorts)
)

func number(text string) int {
	n, _ := strconv.ParseUint(text, 10, 8) // 0 if there is none
	return int(n)
}

func (s *scanner) scan(line string) {
	if prompt.MatchString(line) {
		s.closeBlock()
		*s = scanner{ports: s.ports, lookAlike: s.lookAlike}
	}
	for _, r := range rules {
		if match := r.pattern().FindStringSubmatch(line); match != nil {
			r.read(s, match)
			return
		}
	}
}

func (s *scanner) add(p Port, text string, length int) {
	p.setAddress(text, length)
	s.ports = append(s.ports, p)
}

func (s *scanner) openBlock(port string) {
	s.closeBlock()
	s.block = Port{Device: s.device, Number: number(port)}
}

func (p Port) hasAddress() bool { return p.GUID != 0 || p.Problem != nil }

func (s *scanner) closeBlock() {
	if !s.block.hasAddress() && s.block.Number > 0 {
		s.block.Problem = errNoAddress
	}
	if s.block.hasAddress() && !s.onSwitch {
		s.ports = append(s.ports, s.block)
	}
	s.block = Port{}
}

// blockState and blockAddress start the next port when a field repeats, since grep may have dropped the headings.
func (s *scanner) blockState(match []string) {
	if s.block.State != "" {
		s.closeBlock()
	}
	s.block.State = strings.ToLower(match[1])
}

func (s *scanner) blockAddress(text string, length int) {
	if s.block.hasAddress() {
		s.closeBlock()
	}
	s.block.setAddress(text, length)
}

func (s *scanner) linkHeader(match []string) {
	rest := linkHeader.FindStringSubmatch(match[0])
	s.link = Port{Interface: match[1], State: linkStates[strings.ToLower(rest[1])]}
	if rest[2] != "" {
		s.linkAddress(rest[2])
	}
}

func (s *scanner) linkAddress(text string) {
	s.link.Fabric = fabrics["infiniband"]
	s.add(s.link, text, linkLength)
	s.link = Port{}
}

// treeNode goes by the summary in brackets, or by the place in the tree if that was wrapped or cut away.
func (s *scanner) treeNode(match []string) {
	summary := strings.ToLower(match[2])
	role := Target
	if strings.Contains(summary, "[mapped") || s.inACLs && !strings.Contains(summary, "[") {
		role = Client
	}
	s.add(Port{Role: role}, match[1], gidLength)
}

func (s *scanner) row(p Port, text, rest string) {
	match := details.FindStringSubmatch(rest + " ")
	p.Fabric, p.Interface = fabrics[strings.ToLower(match[1])], match[2]
	p.State, p.Role = strings.ToLower(match[3]), Role(strings.ToLower(match[4]))
	isWord := strings.EqualFold(text, zeroWord) || strings.EqualFold(text, unreadableWord)
	p.setAddress(text, anyLength)
	if len(match[0]) < len(rest) && !p.fromID {
		if !isWord { // which starts a sentence
			unknownForm(s, nil)
		}
		return
	}
	p.zero = p.zero || strings.EqualFold(text, zeroWord)
	s.ports = append(s.ports, p)
}
