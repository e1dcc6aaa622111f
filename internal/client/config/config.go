// Package config reads the client's config files.
package config

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"ramswap/internal/kernel/srp"
	"ramswap/internal/kernel/swap"
	"ramswap/internal/plumbing/address"
	"ramswap/internal/plumbing/conf"
	"ramswap/internal/plumbing/fault"
)

// Path is the main file, unless a test has another. Its drop-ins are in client.d.
var Path = "/etc/ramswap/client.toml"

const (
	defaultPriority = 50 // below zram's 100, above disks
	mostTargets     = 16 // the kernel has fewer than 32 swap areas for all users
)

// Profiles are the choices of swap readahead. The first is the default.
var Profiles = []string{"balanced", "latency", "throughput"}

// Config is what the admin asked for.
type Config struct {
	GiveUpAfter time.Duration // 0 waits for ever
	// Essential, Only and Never select cgroups.
	Essential, Only, Never []string
	Offloads               []Offload
	Compress               bool
	SoftRoCE               []string
	Profile                string // "" if none is named
	Targets                []Target
	Mirrors                []Mirror
	// Disks are the local ones. Each counts only as a mirror's copy.
	Disks []Target
	// Areas has each mirror, and then each target that is in none.
	Areas         []Area
	Top           *conf.Table
	offloadTables []*conf.Table
}

// Settings changes with the keys that apply to live swap. Live swap keeps it across an upgrade.
func (c Config) Settings() string {
	settings := fmt.Sprint(c.GiveUpAfter, c.Essential) + c.Profile
	if len(c.Only)+len(c.Never)+len(c.Offloads) > 0 || c.Compress {
		settings += fmt.Sprint(c.Only, c.Never, c.Offloads, c.Compress)
	}
	return settings
}

// Target is where a swap area lives, or one copy of it. It has Ports, Addresses or a Disk.
type Target struct {
	Name      string
	Ports     []address.GID
	Addresses []netip.AddrPort
	Disk      Disk
	Service   address.GUID
	LocalPort address.GUID // 0 for any
	PKey      address.PKey
	Extension address.Extension
	Priority  int
	Encrypt   bool
	Tuning    srp.Tuning
	// ImmediateData is off unless it is asked for, since a write that carries its data escapes a LUN reset.
	// Tuning says only whether it was refused in so many words, which keeps the fingerprints of live swap.
	ImmediateData bool
	// CipherWorkqueues counts only if the area is encrypted.
	CipherWorkqueues bool
	// Copy names the target's session and queue. See CopyID.
	Copy  string
	Table *conf.Table
}

// Fingerprint changes with the paths, and with the keys that need a fresh login. Live swap keeps it across an upgrade.
func (t Target) Fingerprint() string {
	if t.IsLocal() {
		return "[] " + t.Disk.ID
	}
	fingerprint := fmt.Sprint(t.Ports, t.Addresses, t.Service, t.LocalPort, t.PKey, t.Extension, t.Priority)
	if t.Tuning != (srp.Tuning{}) {
		fingerprint += fmt.Sprint(t.Tuning)
	}
	return fingerprint
}

// Logins lists the ways to reach the target, in the order to try them.
func (t Target) Logins(cpus int) []srp.Login {
	common := srp.Login{Service: t.Service, PKey: t.PKey, Extension: t.Extension, Tag: srp.TagOf(t.Copy), Tuning: t.Tuning.ForHost(cpus)}
	common.NoImmediateData = !t.ImmediateData
	var logins []srp.Login
	for _, common.Port = range t.Ports {
		logins = append(logins, common)
	}
	for _, common.Address = range t.Addresses {
		logins = append(logins, common)
	}
	return logins
}

var (
	topKeys    = []string{"give_up_after", "essential", "only", "never", "compress", "soft_roce", "profile"}
	targetKeys = append([]string{"name", "port", "address", "service_guid", "local_port", "pkey", "initiator_ext", "priority", "encrypt"}, tuningKeys...)
)

// Parse validates a tree. No target may be the host that self describes.
func Parse(tree conf.Tree, self Self) (Config, error) {
	config, err := ParsePart(tree, self)
	if err == nil {
		err = config.arrange()
	}
	if err != nil {
		return Config{}, err
	}
	return config, nil
}

// Kinds are the sections that a file may have.
var Kinds = []string{"target", "mirror", "disk", "offload"}

// ParsePart is Parse for a file whose mirrors may name the targets of other files. It gives no areas.
func ParsePart(tree conf.Tree, self Self) (Config, error) {
	doc, err := tree.Parse(Kinds...)
	if err != nil {
		return Config{}, err
	}
	config := Config{
		GiveUpAfter: conf.Get(doc.Top, "give_up_after", 0, conf.ParseDuration),
		Essential:   conf.Set(doc.Top, "essential", parseSelector),
		Only:        conf.Set(doc.Top, "only", parseSelector),
		Never:       conf.Set(doc.Top, "never", parseSelector),
		SoftRoCE:    conf.Set(doc.Top, "soft_roce", conf.ParseInterface),
		Profile:     conf.Get(doc.Top, "profile", "", conf.OneOf(Profiles...)),
		Compress:    conf.Switch(doc.Top, "compress"),
		Top:         doc.Top,
	}
	refuseBoth(doc.Top, "only", config.Only, "never", config.Never)
	refuseBoth(doc.Top, "only", config.Only, "essential", config.Essential)
	if err := doc.Top.Err(slices.Concat(targetKeys, OffloadKeys)...); err != nil {
		return Config{}, err
	}
	names, disks := conf.Unique[string]{}, conf.Unique[string]{}
	for _, table := range doc.Sections {
		if err := config.add(table, self, names, disks); err != nil {
			return Config{}, err
		}
	}
	return config, nil
}

func (c *Config) add(table *conf.Table, self Self, names, disks conf.Unique[string]) error {
	if table.Name == "offload" {
		return c.addOffload(table)
	}
	if map[string]int{"mirror": len(c.Mirrors), "target": len(c.Targets), "disk": len(c.Disks)}[table.Name] == mostTargets {
		return fault.Input("there are more than %d %ss", mostTargets, table.Name).WithFix("use fewer and larger ones").At(table.Where)
	}
	claim := func(name string) {
		names.Claim(table, "name", strings.ToLower(name), "the name "+name, "give each target, mirror and disk its own")
	}
	if table.Name == "mirror" {
		mirror := parseMirror(table)
		claim(mirror.Name)
		c.Mirrors = append(c.Mirrors, mirror)
		return table.Err(topKeys...)
	}
	if table.Name == "disk" {
		disk := parseDisk(table)
		claim(disk.Name)
		disks.Claim(table, "id", disk.Disk.ID, "the disk "+disk.Disk.ID, "remove one of the two sections")
		c.Disks = append(c.Disks, disk)
		return table.Err(topKeys...)
	}
	target := parseTarget(table)
	self.refuse(target)
	claim(target.Name)
	disks.Claim(table, "service_guid", fmt.Sprint(target.Service, target.Extension), "the target "+target.Service.String(),
		"list all its ports in one [[target]]; for a second disk there, set another initiator_ext on both hosts")
	c.Targets = append(c.Targets, target)
	return table.Err(topKeys...)
}

func parseTarget(table *conf.Table) Target {
	target := Target{
		Name:             conf.Get(table, "name", "", conf.ParseName),
		Ports:            conf.List(table, "port", address.ParseStoredPort),
		Addresses:        conf.List(table, "address", address.ParseEndpoint),
		Service:          conf.GetHex(table, "service_guid", 0, address.ParseGUID),
		LocalPort:        conf.GetHex(table, "local_port", 0, address.ParseStoredPortGUID),
		PKey:             conf.GetHex(table, "pkey", address.DefaultPKey, address.ParsePKey),
		Extension:        conf.GetHex(table, "initiator_ext", 0, address.ParseExtension),
		Priority:         conf.Get(table, "priority", defaultPriority, conf.Between(0, swap.HighestPriority)),
		Encrypt:          conf.Switch(table, "encrypt") || !table.Has("encrypt"),
		Tuning:           parseTuning(table),
		ImmediateData:    conf.Switch(table, "immediate_data"),
		CipherWorkqueues: conf.Switch(table, "cipher_workqueues"),
		Table:            table,
	}
	table.Require("name", "store1")
	switch hasPort, hasAddress := table.Has("port"), table.Has("address"); {
	case hasPort == hasAddress:
		table.Fail("address", fault.Input("a [[target]] needs either port (InfiniBand) or address (RoCE)").
			WithFix("keep the one that `ramswap-target client-config` prints"))
	case hasAddress && table.Has("pkey"):
		table.Fail("pkey", fault.Input("a login by IP address takes its partition from the interface").WithFix("remove pkey"))
	}
	table.Require("service_guid", "5849:560e:53b7:0b01")
	return target
}

// Holders lists the targets, and then the local disks.
func (c Config) Holders() []Target { return slices.Concat(c.Targets, c.Disks) }

// Find returns the target or the local disk with a name.
func (c Config) Find(name string) (Target, bool) {
	for _, holder := range c.Holders() {
		if holder.Name == name {
			return holder, true
		}
	}
	return Target{}, false
}

// Section returns the table of the target, disk or mirror with a name, or nil.
func (c Config) Section(name string) *conf.Table {
	for _, mirror := range c.Mirrors {
		if mirror.Name == name {
			return mirror.Table
		}
	}
	target, _ := c.Find(name)
	return target.Table
}

// Load reads this host's config.
func Load() (conf.Tree, Config, error) {
	tree, err := conf.LoadTree(Path)
	if err != nil {
		return tree, Config{}, err
	}
	config, err := Parse(tree, ThisHost())
	return tree, config, err
}

// LoadAs is Load for a caller that may not wait for this host's addresses.
func LoadAs(self Self) (Config, error) {
	tree, err := conf.LoadTree(Path)
	if err != nil {
		return Config{}, err
	}
	return Parse(tree, self)
}
