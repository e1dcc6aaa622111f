package rdma

import (
	"math"
	"net"
	"net/netip"
	"slices"
	"strconv"

	"github.com/vishvananda/netlink"

	"ramswap/internal/plumbing/address"
	"ramswap/internal/plumbing/fault"
)

// carries reports whether an interface's RDMA traffic goes through the port.
func (p Port) carries(name string, hardware net.HardwareAddr) bool {
	if p.Ethernet {
		return slices.Contains(p.netdevs(), name)
	}
	guid, err := address.ParsePortGUID(hardware.String())
	return err == nil && guid == p.GID.GUID
}

// PortToward returns the port by which the route to ip leaves. The kernel refuses a login on any other.
func PortToward(ports []Port, ip netip.Addr) (Port, error) {
	routes, err := netlink.RouteGet(ip.AsSlice())
	if err != nil || len(routes) == 0 {
		return Port{}, fault.New(fault.NoRoute, "there is no route to %s", ip).
			WithFix("check the cable, and give the RDMA port's interface an address in that network")
	}
	iface, err := net.InterfaceByIndex(routes[0].LinkIndex)
	if err != nil {
		return Port{}, err
	}
	for _, port := range ports {
		if port.carries(iface.Name, iface.HardwareAddr) {
			return port, nil
		}
	}
	return Port{}, fault.New(fault.NoRoute, "the route to %s leaves by %s, which has no RDMA port", ip, iface.Name).
		WithFix("bring up the RDMA port's interface with an address in that network, or run `ramswap-client init --soft-roce %s`", iface.Name)
}

// Addresses lists the routable IP addresses on the port's interfaces, IPv4 first.
func (p Port) Addresses() []netip.Addr {
	var found []netip.Addr
	ifaces, _ := net.Interfaces() // none is as good an answer as an error
	for _, iface := range ifaces {
		if p.carries(iface.Name, iface.HardwareAddr) {
			addrs, _ := iface.Addrs()
			found = append(found, toAddrs(addrs)...)
		}
	}
	found = slices.DeleteFunc(found, func(ip netip.Addr) bool { return ip.Is6() && ip.IsLinkLocalUnicast() })
	slices.SortStableFunc(found, func(a, b netip.Addr) int { return a.BitLen() - b.BitLen() })
	return found
}

// OwnAddress returns one of a RoCE port's IP addresses, and its place in the GID table.
func (p Port) OwnAddress() (ip netip.Addr, index byte, found bool) {
	addresses := p.Addresses()
	for slot := 0; slot <= math.MaxUint8 && len(addresses) > 0; slot++ {
		if gid, err := netip.ParseAddr(p.dir.Text("gids/" + strconv.Itoa(slot))); err == nil && gid.Unmap() == addresses[0] {
			return addresses[0], byte(slot), true
		}
	}
	return netip.Addr{}, 0, false
}

// HostAddresses lists every IP address of this host.
func HostAddresses() []netip.Addr {
	addrs, _ := net.InterfaceAddrs()
	return toAddrs(addrs)
}

func toAddrs(addrs []net.Addr) []netip.Addr {
	var ips []netip.Addr
	for _, addr := range addrs {
		if prefix, err := netip.ParsePrefix(addr.String()); err == nil {
			ips = append(ips, prefix.Addr())
		}
	}
	return ips
}
