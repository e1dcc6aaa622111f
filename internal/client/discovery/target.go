package discovery

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"ramswap/internal/plumbing/address"
	"ramswap/internal/plumbing/conf"
	"ramswap/internal/plumbing/fault"
)

// Target is the logins to one service in one partition. It has Ports or Addresses.
type Target struct {
	Service   address.GUID
	Ports     []address.GID
	Addresses []netip.AddrPort
	PKey      address.PKey
	Extension address.Extension
	// Dropped names the options that are not stored.
	Dropped []string
	// WrittenTo names the local ports whose add_target the lines were for. They are not stored either.
	WrittenTo []string
	// Via lists the local ports that found it.
	Via []address.GUID
	// Unfit says why it cannot be added, if so.
	Unfit *fault.Error
	line  int
}

var (
	portKeys    = []string{"id_ext", "ioc_guid", "dgid", "pkey", "service_id"}
	addressKeys = []string{"id_ext", "ioc_guid", "dest"}
	allKeys     = slices.Concat(portKeys, strings.Fields(`dest initiator_ext src max_sect max_cmd_per_lun io_class cmd_sg_entries
		allow_ext_sg sg_tablesize comp_vector tl_retry_count queue_size target_can_queue max_it_iu_size ch_count`))
)

func (l login) target() Target {
	t := Target{PKey: address.DefaultPKey, line: l.line}
	needed := portKeys
	if l.has("dest") {
		needed = addressKeys
	} else if l.from != "" { // by IP address, only the route's port can log in anyway
		t.WrittenTo = []string{l.from}
	}
	var idExt, serviceID address.GUID
	for _, key := range l.keys {
		var err error
		switch value := l.options[key]; {
		case !slices.Contains(allKeys, key):
			if t.Unfit == nil {
				t.Unfit = fault.Input("add_target has no option %.80q", key).WithFix("did you mean %q?", conf.Nearest(fmt.Sprintf("%.80s", key), allKeys))
			}
		case key == "initiator_ext":
			t.Extension, err = address.ParseExtension(value)
		case !slices.Contains(needed, key):
			t.Dropped = append(t.Dropped, key)
		case key == "id_ext":
			idExt, err = address.ParseGUID(value)
		case key == "ioc_guid":
			t.Service, err = address.ParseGUID(value)
		case key == "service_id":
			serviceID, err = address.ParseGUID(value)
		case key == "pkey":
			t.PKey, err = address.ParsePKey(value)
		case key == "dgid":
			t.Ports, err = listOf(address.ParsePort(value))
		case key == "dest":
			t.Addresses, err = listOf(address.ParseEndpoint(value))
		}
		if err != nil && t.Unfit == nil {
			t.Unfit = fault.From(err)
		}
	}
	missing := slices.IndexFunc(needed, func(key string) bool { return !l.has(key) })
	switch {
	case t.Unfit != nil:
	case missing >= 0:
		t.Unfit = fault.Input("the login line has no %s", needed[missing]).WithFix("copy the whole line, as `ibsrpdm -c` prints it")
	case idExt != t.Service || cmp.Or(serviceID, t.Service) != t.Service:
		t.Unfit = fault.Input("the target at %s is not ramswap's: its id_ext, ioc_guid and service_id differ, and Linux gives all three one value",
			t.Places()[0]).WithFix("use the output of `ramswap-target client-config`")
	}
	return t
}

func listOf[T any](item T, err error) ([]T, error) {
	if err != nil {
		return nil, err
	}
	return []T{item}, nil
}

// merge adds t to the list, as another way into a target that is there already if it is one.
func merge(list []Target, t Target) []Target {
	i := slices.IndexFunc(list, func(old Target) bool {
		return old.Unfit == nil && t.Unfit == nil && old.Service == t.Service && old.Extension == t.Extension &&
			old.PKey.SamePartition(t.PKey) && (old.Ports == nil) == (t.Ports == nil)
	})
	if i < 0 {
		return append(list, t)
	}
	old := &list[i]
	old.Ports, old.Addresses = union(old.Ports, t.Ports), union(old.Addresses, t.Addresses)
	old.Dropped, old.Via = union(old.Dropped, t.Dropped), union(old.Via, t.Via)
	old.WrittenTo = union(old.WrittenTo, t.WrittenTo)
	return list
}

func union[T comparable](list, more []T) []T {
	for _, item := range more {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}

// Places names the target's ports or addresses.
func (t Target) Places() []string {
	return append(address.Strings(t.Ports), address.Strings(t.Addresses)...)
}

// Name is for a target that the user has not named.
func (t Target) Name() string {
	// A name shows in status and the metrics, and a secret must not.
	if t.Extension.MayBeSecret() && !slices.ContainsFunc(t.Ports, func(port address.GID) bool { return uint64(port.GUID) == uint64(t.Extension) }) {
		hash := sha256.Sum256([]byte(t.Extension.String()))
		return fmt.Sprintf("srp-%s-%x", t.Service.Hex(), hash[:2])
	}
	if t.Extension != 0 {
		return fmt.Sprintf("srp-%s-%x", t.Service.Hex(), uint64(t.Extension))
	}
	return "srp-" + t.Service.Hex()
}

// TOML writes the target as client-config would.
func (t Target) TOML(name string) []byte {
	way := "port"
	if t.Ports == nil {
		way = "address"
	}
	text := "[[target]]\n" + conf.Line("name", name) + conf.Line(way, t.Places()...)
	if t.PKey != address.DefaultPKey {
		text += conf.Line("pkey", t.PKey.String())
	}
	text += conf.Line("service_guid", t.Service.String())
	if t.Extension != 0 {
		text += conf.Line("initiator_ext", t.Extension.String())
	}
	return []byte(text)
}

// Lines gives a login line for each port or address.
func (t Target) Lines() []string {
	var lines []string
	for _, port := range t.Ports {
		lines = append(lines, fmt.Sprintf("dgid=%s,pkey=%04x,service_id=%s", port.Hex(), uint16(t.PKey), t.Service.Hex()))
	}
	for _, endpoint := range t.Addresses {
		lines = append(lines, "dest="+endpoint.String())
	}
	for i, way := range lines {
		if lines[i] = fmt.Sprintf("id_ext=%[1]s,ioc_guid=%[1]s,%s", t.Service.Hex(), way); t.Extension != 0 {
			lines[i] += fmt.Sprintf(",initiator_ext=%016x", uint64(t.Extension))
		}
	}
	return lines
}

// AddCommand stores the target with all its ports, since a port answers discovery whether or not it is enabled.
func (t Target) AddCommand() string {
	return "ramswap-client add " + shellescape.Quote(strings.Join(t.Lines(), " "))
}
