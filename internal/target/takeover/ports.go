package takeover

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"ramswap/internal/kernel/lio"
	"ramswap/internal/kernel/rdma"
	"ramswap/internal/plumbing/address"
	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/report"
	"ramswap/internal/target/config"
)

// choosePorts moves whole ports, since removing an export closes every session on its port.
func (p *planner) choosePorts() {
	var ports []address.GUID
	for _, tpg := range p.TPGs {
		if tpg.Port != 0 && slices.ContainsFunc(tpg.Disks, func(disk lio.Backstore) bool { return disk.Medium != "" }) {
			ports = append(ports, tpg.Port)
		}
	}
	for _, tpg := range p.TPGs {
		if tpg.Port != 0 && !slices.Contains(ports, tpg.Port) {
			p.warn(fault.New(fault.ForeignExport, "port %s carries %s, which has no RAM disk and stays as it is", tpg.Port, tpg.Dir).
				WithFix("leave it; ramswap can export beside it"))
		}
	}
	// A port that stays keeps its disks, which can block another in turn.
	for settled := false; !settled; {
		p.moving, p.staying, settled = nil, nil, true
		for _, tpg := range p.TPGs {
			if slices.Contains(ports, tpg.Port) {
				p.moving = append(p.moving, tpg)
			} else {
				p.staying = append(p.staying, tpg)
			}
		}
		for _, tpg := range p.moving {
			if err := p.obstacle(tpg); err != nil {
				p.Blocked = append(p.Blocked, report.NoteOf(tpg.Port.String(), err))
				ports, settled = slices.DeleteFunc(ports, func(port address.GUID) bool { return port == tpg.Port }), false
				break
			}
		}
	}
}

func (p *planner) obstacle(tpg lio.ForeignTPG) error {
	blocked := func(format string, args ...any) *fault.Error {
		return fault.New(fault.ForeignExport, "port %s %s", tpg.Port, fmt.Sprintf(format, args...))
	}
	names := string(tpg.Dir)
	for _, disk := range tpg.Disks {
		names += string(disk.Dir) + disk.Serial + disk.Source
		if disk.Medium == "" {
			return blocked("also exports %s, which is not RAM, and import moves only whole ports", cmp.Or(disk.Source, string(disk.Dir))).
				WithFix("swap off and remove the RAM disk by hand, then use `ramswap-target add`, which exports beside the rest")
		}
		if disk.Ours {
			return blocked("also exports ramswap's own disk %s", disk.Dir.Name()).WithFix("remove that LUN from %s", tpg.Dir)
		}
		for _, other := range p.staying {
			for _, kept := range other.Disks {
				if kept.Dir == disk.Dir || kept.Source == disk.Source && disk.Source != "" {
					return blocked("shares %s with %s, which stays", disk.Dir.Name(), other.Dir).WithFix("remove the disk from that export first")
				}
				if other.Port != 0 && identity(kept) == identity(disk) {
					return blocked("exports %s, which a client cannot tell from %s", disk.Dir.Name(), kept.Dir).WithFix("swap off and remove it by hand")
				}
			}
		}
	}
	if strings.ContainsFunc(names, func(r rune) bool { return !unicode.IsGraphic(r) || r == unicode.ReplacementChar }) {
		return blocked("has a name or serial that cannot be pasted").WithFix("swap off and remove its export by hand")
	}
	for _, acl := range tpg.ACLs {
		// Even with no session, its client may have pages here and wait for the link.
		if len(acl.Disks) > 0 && p.clientPort(acl) == 0 {
			return blocked("has the ACL %q, which names no other host's port", acl.Name).
				WithFix("swap off and remove its export by hand, then use `ramswap-target add`")
		}
	}
	port, here := rdma.Find(p.Host.Ports, tpg.Port)
	if !here {
		return blocked("has gone").WithFix("bring its device back")
	}
	if len(p.Config.Ports) > 0 && !slices.Contains(p.Config.Ports, tpg.Port) {
		return blocked("is not among the `ports` of the config").WithFix("list it there")
	}
	_, err := p.ClientConfig(config.Client{}, []rdma.Port{port})
	return err
}

// identity is how scripts/leave.sh knows a disk.
func identity(disk lio.Backstore) string {
	return cmp.Or(disk.Serial, fmt.Sprintf("%d sectors", disk.Size/512))
}
