package plan

import (
	"maps"
	"slices"
	"strings"

	"ramswap/internal/kernel/lio"
	"ramswap/internal/kernel/rdma"
	"ramswap/internal/plumbing/address"
	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/report"
	"ramswap/internal/target/config"
)

func (p *planner) choosePorts() {
	if len(p.config.Clients) == 0 && !p.anyBusy() {
		return
	}
	for _, guid := range p.config.Ports {
		if !slices.ContainsFunc(p.host.Ports, func(port rdma.Port) bool { return p.isCalled(port, guid) }) {
			p.warn(fault.New(fault.NoRDMAPort, "this host has no port %s now", guid).
				WithFix("`ramswap-target id` lists its ports").At(p.config.Top.WhereIs("ports")))
		}
	}
	var taken []error
	for _, port := range p.host.Ports {
		name := p.host.ExportName(port).GUID
		listed := slices.ContainsFunc(p.config.Ports, func(guid address.GUID) bool { return p.isCalled(port, guid) })
		if len(p.config.Ports) > 0 && !listed || name == 0 || !p.needed(port) {
			continue
		}
		if err := p.checkSharing(port); err != nil {
			taken = append(taken, err)
		} else {
			p.Ports = append(p.Ports, port)
		}
	}
	for _, err := range taken {
		if len(p.Ports) > 0 && len(p.config.Ports) == 0 {
			p.warn(err)
		} else {
			p.refuse("", err)
		}
	}
	if len(p.host.Ports) == 0 {
		p.refuse("", rdma.ErrNoPort("ramswap-target"))
	}
}

// isCalled also takes the GUID that a port had when it began to export, so that a new MAC cuts off no client.
func (p *planner) isCalled(port rdma.Port, guid address.GUID) bool {
	return guid == port.GID.GUID || guid == p.host.ExportName(port).GUID
}

func (p *planner) planService() {
	if len(p.Ports) == 0 {
		return
	}
	live, wanted := p.host.Service, p.host.WantedService(p.config)
	if wanted != p.host.Pinned {
		p.do(Step{Action: Pin, GUID: wanted})
	}
	if live != 0 && live != wanted {
		p.warn(fault.New(fault.WrongServiceGUID, "the service GUID is %s until ib_srpt is next loaded, and %s from then on", live, wanted).
			WithFix("reboot this host, then give each client a new `ramswap-target client-config`"))
	}
	infiniBand := slices.ContainsFunc(p.Ports, func(port rdma.Port) bool { return !port.ByIPOnly })
	// With 02 first, ib_srpt drops every InfiniBand card. For the other two, ib_srp sends another initiator ID.
	if hex := wanted.Hex(); infiniBand && hex[:2] == "02" || strings.HasPrefix(hex, "0005ad") || strings.HasPrefix(hex, "001b0d") {
		p.refuse("", fault.New(fault.WrongServiceGUID, "the kernel cannot serve clients under a service GUID that starts like %s", wanted).
			WithFix(`set service_guid = "5%s" in %s, and reboot`, wanted.String()[1:], config.Path))
	}

	switch port, byIP := p.config.CMPort, slices.ContainsFunc(p.Ports, func(port rdma.Port) bool { return port.ByIPOnly }); {
	case port == 0 && byIP && p.host.Listener == 0:
		p.do(Step{Action: Listen, Number: address.DefaultCMPort})
	case port == 0 || port == p.host.Listener:
	case p.host.Listener != 0 && p.anyBusy():
		p.waitForUse("", "rdma_cm_port is to change, but clients with pages here would reconnect to port %d", p.host.Listener)
	case p.host.Listener != 0 && p.sharesLoginsByIP():
		p.Pending = append(p.Pending, report.NoteOf("", fault.New(fault.ForeignExport, "rdma_cm_port is to change, but the clients of another tool's export may reconnect to port %d", p.host.Listener).
			WithFix("remove rdma_cm_port, or change the listener by hand when they can follow").At(p.config.Top.WhereIs("rdma_cm_port"))))
	default:
		p.do(Step{Action: Listen, Number: port})
	}
}

// WantedService returns the service GUID for the next load of ib_srpt.
func (h Host) WantedService(c config.Config) address.GUID {
	for _, guid := range []address.GUID{c.ServiceGUID, h.Pinned} {
		if guid != 0 {
			return guid
		}
	}
	return h.Service
}

// planUnbinding comes first, so that the rest sees a port with a new device as one that exports nothing.
func (p *planner) planUnbinding() {
	p.host.Exports, p.host.ExportedAs = maps.Clone(p.host.Exports), maps.Clone(p.host.ExportedAs)
	for _, port := range p.Ports {
		old := p.host.ExportName(port).GUID
		// With no TPG of ours, the record of the device is older than the other tool's directory.
		if _, tied := p.host.tiedDown(old); p.host.Replaced[old] && !tied {
			p.do(Step{Action: Unbind, Port: port.GID, GUID: old})
			neighbours := p.host.Exports[old].Neighbours
			delete(p.host.Exports, old)
			delete(p.host.ExportedAs, port)
			p.host.Exports[port.GID.GUID] = lio.Export{Neighbours: neighbours}
		}
	}
}

// holders gives the disk of each client port that has pages here. It keeps that one, whatever the config says.
func (p *planner) holders() map[address.InitiatorID]string {
	held := map[address.InitiatorID]string{}
	for _, disk := range p.kept {
		for _, id := range disk.Users {
			if p.busy(disk) && disk.Ready() && id.Port != 0 {
				held[id] = disk.Name
			}
		}
	}
	return held
}

func sortedIDs(names map[address.InitiatorID]string) []address.InitiatorID {
	return slices.SortedFunc(maps.Keys(names), func(a, b address.InitiatorID) int { return strings.Compare(a.String(), b.String()) })
}

func (p *planner) planExports() {
	p.planUnbinding()
	lingering := p.planRevocations()
	held := p.holders()
	// shown has every ACL that is to map each disk, for the pieces that are yet to come.
	shown := map[string][]Step{}
	grantID := func(name string, id address.InitiatorID, port rdma.Port) {
		if p.admits(port, id) {
			shown[name] = append(shown[name], p.grant(name, id, p.host.ExportName(port)))
		}
	}
	grant := func(client config.Client, port rdma.Port) {
		for _, id := range p.withLanes(client) {
			// Our ACL could take the other tool's client from it.
			if _, isHeld := held[id]; !isHeld && p.rival(port, id) == nil {
				grantID(client.Name, id, port)
			}
		}
	}

	var served []config.Client
	for _, client := range p.config.Clients {
		if disk, stays := p.kept[client.Name]; stays && lentTo(disk, client) {
			served = append(served, client)
			if slices.ContainsFunc(disk.ToMap(), func(piece lio.Piece) bool { return !slices.Equal(piece.Owners, client.IDs()) }) {
				p.do(Step{Action: Relabel, Client: client.Name, Owners: client.IDs()})
			}
		}
		for _, id := range client.IDs() {
			if holder, isHeld := held[id]; isHeld && holder != client.Name {
				p.waitForUse(client.Name, "%s is to get port %s, which has pages on the disk of %s", client.Name, id.Port, holder)
			}
		}
	}
	for _, port := range p.Ports {
		name := p.host.ExportName(port)
		export := p.host.Exports[name.GUID]
		if !export.Ours {
			p.do(Step{Action: Open, Port: name})
		}
		// The other export keeps the port open, and a client that came before its disk was mapped would take its pages for lost.
		if !export.Enabled && len(export.Neighbours) > 0 && len(held) > 0 {
			p.do(Step{Action: Hold, Port: name})
		}
		for _, id := range sortedIDs(held) {
			grantID(held[id], id, port)
		}
		for _, client := range served {
			grant(client, port)
		}
		if !export.Enabled || p.host.Disturbed[name.GUID] {
			p.do(Step{Action: Enable, Port: name, Again: export.Enabled})
		}
	}
	for _, acl := range lingering {
		shown[acl.Client] = append(shown[acl.Client], p.grant(acl.Client, acl.ID, acl.Port))
	}
	// Each disk is exported as soon as it is ready, since the next may take minutes.
	for _, creation := range p.creations {
		p.do(creation)
		if creation.Live {
			for _, step := range shown[creation.Client] {
				step.Live = true
				p.do(step)
			}
		} else if client, err := p.config.Find(creation.Client); err == nil {
			for _, port := range p.Ports {
				grant(client, port)
			}
		}
	}
}

// grant plans the step that it returns, unless the ACL maps all of the disk already.
func (p *planner) grant(name string, id address.InitiatorID, port address.GID) Step {
	step := Step{Action: Grant, Client: name, Port: port, ID: id, Further: !p.declared[id] && p.isLaneOf(name, id)}
	disk, stays := p.kept[name]
	export := p.host.Exports[port.GUID]
	if !stays || export.ACLs[id] != name || slices.ContainsFunc(disk.ToMap(), func(piece lio.Piece) bool { return !slices.Contains(export.LUNs[id], piece.LUN) }) {
		p.do(step)
	}
	return step
}

// planRevocations takes away what the config no longer grants, except from a port that has pages here.
// It returns the ACLs that stay on the ports that wait to stop exporting, since a client may still come that way.
func (p *planner) planRevocations() (lingering []Step) {
	granted := map[address.InitiatorID]string{}
	for _, client := range p.config.Clients {
		for _, id := range p.withLanes(client) {
			granted[id] = client.Name
		}
	}
	for _, guid := range slices.Sorted(maps.Keys(p.host.Exports)) {
		export, port := p.host.Exports[guid], address.GID{GUID: guid}
		local, here := p.host.portOf(guid)
		wanted := here && slices.Contains(p.Ports, local)
		unused := here && Incidental(p.config, p.host.Ports, local) && p.planBarring(local)
		// Our TPG is the only sign that the directory is tied to an old device.
		_, tied := p.host.tiedDown(guid)
		if export.Ours && !wanted && (!tied || len(p.config.Clients) == 0) {
			if unused || !p.anyBusy() {
				p.do(Step{Action: Withdraw, Port: port, Unused: unused})
				continue
			}
			if here {
				p.waitForUse("", "port %s is to stop exporting, but clients have pages on this host", guid)
			} else {
				p.warn(fault.New(fault.NoRDMAPort, "port %s has gone, and the clients that use it wait", guid).
					WithFix("bring its device back; the disks keep their contents"))
			}
		}
		for _, id := range sortedIDs(export.ACLs) {
			name := export.ACLs[id]
			disk, stays := p.kept[name]
			if here && !wanted && stays && p.admits(local, id) && (granted[id] == name || p.busy(disk) && slices.Contains(disk.Users, id)) {
				lingering = append(lingering, Step{Client: name, Port: port, ID: id})
			}
			switch {
			case here && !p.admits(local, id): // it is barred
			case name != "" && (!stays || granted[id] == name): // Free takes its disk's ACLs with it
			case p.busy(disk) && slices.Contains(disk.Users, id):
				if !p.isPending(name) && !p.isLaneOf(name, id) {
					p.waitForUse(name, "%s is to lose port %s, by which it has pages here", name, id.Port)
				}
			case granted[id] == "" && p.busy(disk) && !p.isDeclaredFor(disk): // its other paths last as long as its pages
			default:
				p.do(Step{Action: Revoke, Client: name, Port: port, ID: id})
			}
		}
	}
	return lingering
}

func (p *planner) isDeclaredFor(disk lio.Disk) bool {
	client, err := p.config.Find(disk.Name)
	return err == nil && lentTo(disk, client)
}

func (p *planner) isPending(name string) bool {
	for _, note := range p.Pending {
		if note.Name == name {
			return true
		}
	}
	return false
}
