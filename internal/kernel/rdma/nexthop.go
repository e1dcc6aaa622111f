package rdma

import (
	"errors"
	"net/netip"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"ramswap/internal/kernel/sysfs"
	"ramswap/internal/plumbing/fault"
)

// nextHop returns the kernel's entry for the neighbour that leads to ip. Its state is NUD_NONE if there is none yet.
func nextHop(ip netip.Addr) (hop netlink.Neigh, routed bool, err error) {
	routes, err := netlink.RouteGet(ip.AsSlice())
	if errors.Is(err, unix.ENETUNREACH) || errors.Is(err, unix.EHOSTUNREACH) {
		return hop, false, nil
	}
	if err != nil || len(routes) == 0 {
		return hop, false, err
	}
	if hop = (netlink.Neigh{LinkIndex: routes[0].LinkIndex, IP: routes[0].Gw}); hop.IP == nil {
		hop.IP = ip.AsSlice()
	}
	neighbours, err := netlink.NeighList(hop.LinkIndex, netlink.FAMILY_ALL)
	for _, neighbour := range neighbours {
		if neighbour.IP.Equal(hop.IP) {
			return neighbour, true, nil
		}
	}
	return hop, true, err
}

// ProbeNextHop has the kernel ask again for the hardware address that leads to ip, and forget it if none answers.
// A connect then fails within seconds. With the address in the cache, it waits up to 100 s for a silent peer.
func ProbeNextHop(ip netip.Addr) error {
	hop, routed, err := nextHop(ip)
	if err != nil || !routed {
		return err
	}
	return probe(hop)
}

func probe(hop netlink.Neigh) error {
	switch hop.State {
	case netlink.NUD_REACHABLE, netlink.NUD_STALE, netlink.NUD_DELAY:
		hop.State = netlink.NUD_PROBE
	case netlink.NUD_NONE, netlink.NUD_FAILED:
		hop.Flags, hop.HardwareAddr = netlink.NTF_USE, nil
	default: // it is being asked for, or the admin has fixed it
		return nil
	}
	return netlink.NeighSet(&hop)
}

// NextHopAnswers reports whether a connect to ip would get past resolving it. If not, the kernel keeps asking.
func NextHopAnswers(ip netip.Addr) (bool, error) {
	hop, routed, err := nextHop(ip)
	if err != nil || !routed {
		return false, err
	}
	if hop.State&(netlink.NUD_REACHABLE|netlink.NUD_PERMANENT|netlink.NUD_NOARP) == 0 {
		return false, probe(hop)
	}
	// While the port's interface has no address, a default route may lead elsewhere.
	if _, err = PortToward(Ports(sysfs.Sys), ip); fault.Is(err, fault.NoRoute) {
		return false, nil
	}
	return err == nil, err
}
