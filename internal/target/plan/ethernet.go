package plan

import (
	"slices"

	"ramswap/internal/kernel/lio"
	"ramswap/internal/kernel/rdma"
	"ramswap/internal/plumbing/address"
	"ramswap/internal/plumbing/fault"
	"ramswap/internal/target/config"
)

// Incidental reports whether a port speaks RoCE on a host with InfiniBand, and the config does not name it.
// That may be the onboard card, which faces the whole LAN and handles such traffic below the firewall.
func Incidental(c config.Config, ports []rdma.Port, port rdma.Port) bool {
	return port.Ethernet && len(c.Ports) == 0 && !slices.Contains(c.SoftRoCE, port.Netdev) &&
		slices.ContainsFunc(ports, func(other rdma.Port) bool { return !other.Ethernet })
}

// CheckNewPort refuses the first client port that would have the disks exported on an incidental port.
func CheckNewPort(c config.Config, ports []rdma.Port, client address.GUID) error {
	ethernet := slices.DeleteFunc(slices.Clone(ports), func(port rdma.Port) bool { return !port.Ethernet })
	named := slices.ContainsFunc(ethernet, func(port rdma.Port) bool { return !Incidental(c, ports, port) })
	if !client.FromMAC() || len(ethernet) == 0 || named || declaresRoCE(c) {
		return nil
	}
	var all []string
	for _, port := range ports {
		all = append(all, port.GID.GUID.String())
	}
	return fault.Input("%s is a RoCE port, and a host with InfiniBand exports on Ethernet only where it is told to", client).
		WithFix("give the client's InfiniBand port instead; or write ports = [...] in %s, with those of %q that are to export", config.Path, all)
}

func declaresRoCE(c config.Config) bool {
	return slices.ContainsFunc(c.Clients, func(client config.Client) bool { return slices.ContainsFunc(client.Ports, address.GUID.FromMAC) })
}

// admits keeps InfiniBand clients off an incidental port, unless one has pages here and a session on it.
func (p *planner) admits(port rdma.Port, id address.InitiatorID) bool {
	return !Incidental(p.config, p.host.Ports, port) || id.Port.FromMAC() ||
		p.host.Exports[p.host.ExportName(port).GUID].Connected[id] && p.hasPages(id)
}

func (p *planner) hasPages(id address.InitiatorID) bool {
	return slices.ContainsFunc(p.host.Disks, func(disk lio.Disk) bool { return p.busy(disk) && slices.Contains(disk.Users, id) })
}

// needed is false for an incidental port that would admit nobody.
func (p *planner) needed(port rdma.Port) bool {
	if !Incidental(p.config, p.host.Ports, port) || declaresRoCE(p.config) {
		return true
	}
	return slices.ContainsFunc(p.host.Disks, func(disk lio.Disk) bool {
		return p.busy(disk) && slices.ContainsFunc(disk.Users, func(id address.InitiatorID) bool { return p.admits(port, id) })
	})
}

// planBarring takes away the ACLs that a port does not admit, and reports whether that leaves none.
// It need not wait for the disks to fall out of use, since no page comes that way.
func (p *planner) planBarring(port rdma.Port) (empty bool) {
	name := p.host.ExportName(port)
	export := p.host.Exports[name.GUID]
	left := len(export.ACLs)
	for _, id := range sortedIDs(export.ACLs) {
		if !p.admits(port, id) {
			p.do(Step{Action: Bar, Port: name, ID: id})
			left--
		}
	}
	return left == 0
}
