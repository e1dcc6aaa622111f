package config

import (
	"net/netip"
	"slices"
	"strings"

	"ramswap/internal/kernel/swap"
	"ramswap/internal/plumbing/address"
	"ramswap/internal/plumbing/conf"
	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/size"
)

// MostCopies is low, as every page is sent to each, and each adds to the rescue reserve.
const MostCopies = 4

// FastestFill is no limit on any link.
const FastestFill = 100 * size.GiB

// Mirror is a [[mirror]] section.
type Mirror struct {
	Name     string
	Targets  []string
	Priority int
	Encrypt  bool
	// FillSpeed is the most bytes a second that are copied to a target that returns.
	FillSpeed size.Bytes
	Table     *conf.Table
}

func parseMirror(table *conf.Table) Mirror {
	mirror := Mirror{
		Name:      conf.Get(table, "name", "", conf.ParseName),
		Targets:   conf.Set(table, "targets", parseMember),
		Priority:  conf.Get(table, "priority", defaultPriority, conf.Between(0, swap.HighestPriority)),
		Encrypt:   conf.Switch(table, "encrypt"),
		FillSpeed: conf.Get(table, "fill_speed", FastestFill, size.Between(size.MiB, FastestFill)),
		Table:     table,
	}
	table.Require("name", "safe")
	switch count := len(mirror.Targets); {
	case count < 2:
		table.Fail("targets", fault.Input("a mirror needs at least 2 targets, and this one has %d", count).
			WithFix(`write targets = ["store1", "store2"]; a target that is in no mirror is a swap by itself`))
	case count > MostCopies:
		table.Fail("targets", fault.Input("a mirror takes at most %d targets, and this one has %d", MostCopies, count).WithFix("make two mirrors of them"))
	}
	return mirror
}

func parseMember(text string) (string, error) {
	if len(strings.Fields(strings.ReplaceAll(text, ",", " "))) > 1 {
		return "", fault.Input("%.80q is several names in one string", text).WithFix(`write targets = ["store1", "store2"]`)
	}
	return conf.ParseName(text)
}

// area looks the mirror's targets up. Mirrored has those that earlier mirrors took.
func (m Mirror) area(c Config, mirrored conf.Unique[string]) (Area, error) {
	area := Area{Name: m.Name, FillSpeed: m.FillSpeed, Table: m.Table}
	// Sorted, so that another order is not another layout.
	for _, name := range slices.Sorted(slices.Values(m.Targets)) {
		target, declared := c.Find(name)
		if !declared {
			m.Table.Fail("targets", c.errNoTarget(name))
			break
		}
		mirrored.Claim(m.Table, "targets", name, "the target "+name, "a target can be in only one mirror; for a second disk on its host, add a target with another initiator_ext")
		for _, other := range area.Targets {
			if shared := target.SharedWith(other); shared != "" {
				m.Table.Fail("targets", fault.Input("%s and %s have the same %s, so they are one host, whose crash would take both copies", other.Name, name, shared).
					WithFix("mirror targets on different hosts"))
			}
		}
		if target.Encrypt && target.Table.Has("encrypt") && !m.Encrypt && m.Table.Has("encrypt") {
			m.Table.Fail("encrypt", fault.Input("this mirror is not to be encrypted, but its target %s is, at %s", name, target.Table.WhereIs("encrypt")).
				WithFix("remove one of the two lines"))
		}
		area.Targets = append(area.Targets, target)
		area.CipherWorkqueues = area.CipherWorkqueues || target.CipherWorkqueues
		area.Encrypt, area.Priority = area.Encrypt || target.Encrypt, max(area.Priority, target.Priority)
	}
	if !slices.ContainsFunc(area.Targets, func(t Target) bool { return !t.IsLocal() }) {
		m.Table.Fail("targets", fault.Input("this mirror has only local disks").WithFix("list a [[target]] too"))
	}
	if m.Table.Has("encrypt") {
		area.Encrypt = m.Encrypt
	}
	if m.Table.Has("priority") {
		area.Priority = m.Priority
	}
	return area, m.Table.Err()
}

func (c Config) errNoTarget(name string) error {
	const store = "store it with `ramswap-client add` first"
	unknown := fault.Input("the mirror names %s, and there is no such [[target]] or [[disk]]", name)
	var names []string
	for _, target := range c.Holders() {
		names = append(names, target.Name)
	}
	if len(names) == 0 {
		return unknown.WithFix(store)
	}
	return unknown.WithFix("did you mean %q? If not, "+store, conf.Nearest(name, names))
}

// SharedWith names a key that shows two targets to be one host, or gives "".
func (t Target) SharedWith(other Target) string {
	for _, port := range t.Ports {
		if slices.ContainsFunc(other.Ports, func(p address.GID) bool { return p.GUID == port.GUID }) {
			return "port"
		}
	}
	for _, endpoint := range t.Addresses {
		if slices.ContainsFunc(other.Addresses, func(e netip.AddrPort) bool { return e.Addr() == endpoint.Addr() }) {
			return "address"
		}
	}
	if t.Service == other.Service && !t.IsLocal() {
		return "service_guid"
	}
	return ""
}
