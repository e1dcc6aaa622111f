package klog

import (
	"net/netip"
	"strconv"
	"strings"

	"ramswap/internal/plumbing/address"
)

// wideID is 128 bits, as eight groups or, on old kernels, as two numbers without their leading zeros.
const wideID = `((?:[0-9a-f]{4}:){7}[0-9a-f]{4}|0x[0-9a-f]{1,16}:0x[0-9a-f]{1,16})`

// The patterns admit only digits, so these give 0 only for what is absent or too large.

func decimal(text string) int {
	number, _ := strconv.Atoi(text)
	return number
}

func hexadecimal(text string) uint64 {
	number, err := strconv.ParseUint(strings.TrimPrefix(text, "0x"), 16, 64)
	if err != nil {
		return 0
	}
	return number
}

// halves reads a wideID, or 32 digits.
func halves(text string) address.GID {
	high, low, old := strings.Cut(text, ":0x")
	if digits := strings.ReplaceAll(strings.TrimPrefix(text, "0x"), ":", ""); !old && len(digits) == 32 {
		high, low = digits[:16], digits[16:]
	} else if !old {
		return address.GID{}
	}
	return address.GID{Prefix: hexadecimal(high), GUID: address.GUID(hexadecimal(low))}
}

// Place is where a login went: a port, or else an IP address. It may be unknown.
type Place struct {
	Port    address.GID
	Address netip.Addr
}

// placeOf reads a destination. The kernel prints a GID and an IPv6 address alike, so the prefix must tell.
func placeOf(text string) Place {
	ip, err := netip.ParseAddr(text)
	if endpoint, notEndpoint := netip.ParseAddrPort(text); notEndpoint == nil {
		ip, err = endpoint.Addr(), nil
	}
	switch {
	case err != nil:
		return Place{}
	case ip.Is6() && ip.As16()[0] == 0xfe:
		return Place{Port: halves(ip.StringExpanded())}
	}
	return Place{Address: ip}
}

func (p Place) String() string {
	switch {
	case p.Port.GUID != 0:
		return p.Port.GUID.String()
	case p.Address.IsValid():
		return p.Address.String()
	}
	return ""
}

// Is reports whether both are the same known place. A link-local IP address reads like a GID, and counts as one.
func (p Place) Is(other Place) bool { return p != Place{} && p.addr() == other.addr() }

func (p Place) addr() netip.Addr {
	if p.Address.IsValid() {
		return p.Address
	}
	return p.Port.Addr()
}
