package address

import (
	"net/netip"
	"strings"

	"ramswap/internal/plumbing/fault"
)

// DefaultCMPort is where a target listens for logins by IP address.
const DefaultCMPort = 5555

// ParseEndpoint reads a target's IP address, with or without a port number.
func ParseEndpoint(text string) (netip.AddrPort, error) {
	trimmed := strings.TrimSpace(text)
	endpoint, err := netip.ParseAddrPort(trimmed)
	if ip, notBare := netip.ParseAddr(strings.Trim(trimmed, "[]")); notBare == nil {
		endpoint, err = netip.AddrPortFrom(ip, DefaultCMPort), nil
	}
	if err != nil || endpoint.Port() == 0 {
		return netip.AddrPort{}, fault.Input("%.80q is not an IP address and port", text).
			WithFix(`write it like "192.0.2.1:5555"; a host name will not do, since swap cannot wait for DNS`)
	}
	ip := endpoint.Addr().Unmap()
	if ip.IsUnspecified() || ip.IsMulticast() || ip.Zone() != "" || ip.Is6() && ip.IsLinkLocalUnicast() {
		return netip.AddrPort{}, fault.Input("%.80q is not the routable address of one host", text).
			WithFix("use the address that `ramswap-target client-config` prints")
	}
	return netip.AddrPortFrom(ip, endpoint.Port()), nil
}
