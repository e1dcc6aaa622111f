package address

import (
	"math"
	"net/netip"
	"regexp"
	"strings"

	"ramswap/internal/plumbing/fault"
)

// ShowPorts is the fix for anything that was taken for a port.
const ShowPorts = "on that host, `ramswap-client id`, `ramswap-target id`, `ibstat` or `ibv_devinfo -v` shows each port's address"

const linkDigits = 40

var (
	masked = regexp.MustCompile(`^[0-9a-f:]*(?:xx|[*?#…<\[]|\.\.)`)
	// An IPoIB link address starts with a queue pair, then a subnet prefix or the broadcast group.
	// Cut at 8 or 16 bytes, it has the length of a GUID or a GID.
	linkAddressStart = regexp.MustCompile(`^(?:[0-9a-f]{8}fe[8c]00000(?:$|0000)|00ffffffff1[0-9a-f][46]01b)`)
	// A GID that has lost its end may still be valid IPv6: it has few groups after the ::, or pads all but its last.
	cutGID = regexp.MustCompile(`::\w+(?::\w+){0,2}$|^\w{4}:0000:(?:\w{4}:){5}\w{1,3}$|^fe80::(?:\w+:){3}0\w{1,2}$`)
	// The GUID of a MAC has ff:fe in its middle. If the MAC starts with 02:00, its first group is zero and left out.
	shortGIDOfMAC = regexp.MustCompile(`::\w{0,2}ff:fe\w\w:\w+$`)
	// The halves of the IPoIB broadcast group.
	broadcastHalf = regexp.MustCompile(`^(?:ff1[0-9a-f][46]01b[0-9a-f]{4}0000|00000000ffffffff)$`)
	subnetPrefix  = regexp.MustCompile(`^fe[8c]000000000`)
)

func isCutLinkAddress(text string) bool {
	digits := hexDigits(strings.ReplaceAll(text, "-", ":")) // ifconfig writes dashes
	ofMAC := len(digits) == 16 && digits[6:10] == "fffe"
	return linkAddressStart.MatchString(digits) && len(digits) < linkDigits && !ofMAC
}

// refuseLookAlike says why text is no port. Gid is what readGID made of it, if readable.
func refuseLookAlike(text string, gid GID, readable bool) error {
	refuse := func(why string) error { return fault.Input("%.80q %s", text, why).WithFix(ShowPorts) }
	bare := normalize(text)
	ip, notIP := netip.ParseAddr(bare)
	switch {
	case isCutLinkAddress(bare):
		return fault.Input("%.80q is an IPoIB link address that stops before the port's GUID", text).
			WithFix("`ip link` on that host shows all 20 bytes, after link/infiniband")
	case notIP == nil && ip.Is4(), readable && gid.Addr().Is4In6():
		return refuse("is an IP address, not a port")
	case !readable && masked.MatchString(bare):
		return refuse("is masked or shortened, so it is not a port")
	case !readable && len(hexDigits(bare)) == 12:
		return refuse("is a MAC address, not a port")
	case !readable:
		return refuse("is not a port GUID or GID")
	case gid.GUID == 0 && len(hexDigits(bare)) == linkDigits:
		return fault.Input("%.80q has a zero GUID, so it names no port", text).
			WithFix("ifconfig may print zeros in its place; `ip link` or `ibstat` on that host shows the real one")
	case gid.GUID == 0:
		return refuse("has a zero GUID, so it names no port")
	case gid.Addr().IsMulticast() || gid.GUID == math.MaxUint64 || broadcastHalf.MatchString(gid.GUID.Hex()):
		return refuse("is a broadcast address, not a port")
	case subnetPrefix.MatchString(gid.GUID.Hex()):
		return refuse("is a subnet prefix, not a port")
	case cutGID.MatchString(bare) && !shortGIDOfMAC.MatchString(bare):
		return fault.Input("%.80q looks cut off", text).WithFix("if it is whole, write it as %s; if not, %s", gid, ShowPorts)
	}
	return nil
}
