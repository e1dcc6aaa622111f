package plan

import (
	"maps"
	"slices"

	"ramswap/internal/kernel/lio"
	"ramswap/internal/kernel/rdma"
	"ramswap/internal/plumbing/address"
	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/report"
)

// Revivals give, for each port that our leaving may have shut, the path of another tool's TPG that is to be open.
type Revivals map[address.GUID]string

// ToRevive returns the neighbour whose port must be opened again after a step.
func (s Step) ToRevive(exports map[address.GUID]lio.Export) (Step, bool) {
	port := s.Port.GUID
	if s.Action == Unbind {
		port = s.GUID
	}
	// An Unbind removes the empty ones.
	open, found := exports[port].Neighbour(func(n lio.Neighbour) bool { return n.Enabled && (s.Action == Withdraw || !n.Empty) })
	return Step{Action: Revive, Port: address.GID{GUID: port}, Path: open.Dir}, found
}

// planRevivals finishes what a kill has cut short.
func (p *planner) planRevivals() {
	for _, port := range slices.Sorted(maps.Keys(p.host.Revivals)) {
		p.do(Step{Action: Revive, Port: address.GID{GUID: port}, Path: p.host.Revivals[port]})
	}
}

// switchedOff finds an export that its admin has disabled, where no other keeps the port open.
func switchedOff(export lio.Export) (lio.Neighbour, bool) {
	_, open := export.Neighbour(func(n lio.Neighbour) bool { return n.Enabled })
	off, found := export.Neighbour(func(n lio.Neighbour) bool { return !n.Empty })
	return off, found && !open
}

// tiedDown finds an export that keeps our directory from being made anew for a port's new device.
func (h Host) tiedDown(port address.GUID) (lio.Neighbour, bool) {
	holder, found := h.Exports[port].Neighbour(func(n lio.Neighbour) bool { return !n.Empty && !n.UnderGUID })
	return holder, found && h.Replaced[port]
}

// checkSharing refuses a port where another tool's export stands in the way of ours.
func (p *planner) checkSharing(port rdma.Port) error {
	name := p.host.ExportName(port).GUID
	export := p.host.Exports[name]
	if holder, tied := p.host.tiedDown(name); tied && export.Ours {
		return fault.New(fault.ForeignExport, "port %s has a new device, and %s keeps both its own export and ours tied to the old one", port, holder.Dir).
			WithFix("delete that export and make it again with the tool that made it; the disks keep their contents meanwhile")
	}
	switch off, found := switchedOff(export); {
	case !found:
	case export.Ours || p.anyBusy():
		p.warn(fault.New(fault.ForeignExport, "%s shows as disabled, but takes logins, since ramswap keeps port %s enabled", off.Dir, port).
			WithFix("to shut its clients out, delete its ACLs"))
	default:
		return fault.New(fault.ForeignExport, "port %s carries the disabled export %s, which would take logins once ramswap enabled the port", port, off.Dir).
			WithFix("enable or delete that export, or list other ports under `ports`")
	}
	return nil
}

// rival names another tool's ACL that a client's login would match. Whichever TPG came first gets the login.
func (p *planner) rival(port rdma.Port, id address.InitiatorID) error {
	called := p.host.Addresses
	if !port.ByIPOnly && p.host.Listener == 0 {
		called = nil
	}
	for _, n := range p.host.Exports[p.host.ExportName(port).GUID].Neighbours {
		acl, found := n.Matches(id, !port.ByIPOnly, called)
		switch {
		case !found:
		case n.UnderGUID:
			return fault.New(fault.ForeignExport, "on port %s, the ACL %s of %s takes every login from port %s, and ramswap gets none", port, acl, n.Dir, id.Port).
				WithFix("make that export again under the port's GID, with ACLs named by initiator ID as targetcli does; or list other ports under `ports`")
		default:
			return fault.New(fault.ForeignExport, "on port %s, %s has an ACL for the ID that port %s logs in with, so only one of the two exports can get its login", port, n.Dir, id.Port).
				WithFix("give that client another initiator_ext, as `ramswap-target add` does by default; or, if that export is a RAM disk for swap, follow `ramswap-target import`")
		}
	}
	return nil
}

// checkRivals refuses a client that has a rival on every way in, and warns of any other's.
func (p *planner) checkRivals() {
	for _, client := range p.config.Clients {
		var rivals []report.Note
		open := false
		for _, port := range p.Ports {
			for _, id := range p.withLanes(client) {
				if err := p.rival(port, id); err == nil {
					open = open || id.Extension == client.Extension
				} else if note := report.NoteOf(client.Name, err); !slices.Contains(rivals, note) {
					rivals = append(rivals, note)
				}
			}
		}
		if open {
			p.Warnings = append(p.Warnings, rivals...)
		} else {
			p.Refusals = append(p.Refusals, rivals...)
		}
	}
}

// sharesLoginsByIP reports whether another tool's clients may come by the listener.
func (p *planner) sharesLoginsByIP() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(p.host.Exports)), lio.Export.Shared)
}
