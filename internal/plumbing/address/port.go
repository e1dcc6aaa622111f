package address

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"net/netip"
	"regexp"
)

// DefaultPrefix is the subnet prefix unless a subnet manager sets another.
const DefaultPrefix uint64 = 0xfe80 << 48

// GID is a port's full address.
type GID struct {
	Prefix uint64
	GUID   GUID
}

// Hex returns the 32 digits alone.
func (g GID) Hex() string { return fmt.Sprintf("%016x%s", g.Prefix, g.GUID.Hex()) }

// Addr returns the GID as the IPv6 address that it is shaped like.
func (g GID) Addr() netip.Addr {
	var raw [16]byte
	binary.BigEndian.PutUint64(raw[:], g.Prefix)
	binary.BigEndian.PutUint64(raw[8:], uint64(g.GUID))
	return netip.AddrFrom16(raw)
}

// String leaves the default prefix out.
func (g GID) String() string {
	if g.Prefix == DefaultPrefix {
		return g.GUID.String()
	}
	return g.Addr().StringExpanded()
}

func readGID(text string) (GID, bool) {
	text = normalize(text)
	raw, _ := hex.DecodeString(hexDigits(text)) // hexDigits returns whole bytes or nothing
	if ip, err := netip.ParseAddr(text); err == nil && ip.Is6() && ip.Zone() == "" && !bytePairs.MatchString(text) {
		raw = ip.AsSlice()
	}
	switch len(raw) {
	case 8:
		return GID{DefaultPrefix, GUID(binary.BigEndian.Uint64(raw))}, true
	case 16, 20: // an IPoIB link address is 4 bytes of queue pair, then the GID
		raw = raw[len(raw)-16:]
		return GID{binary.BigEndian.Uint64(raw), GUID(binary.BigEndian.Uint64(raw[8:]))}, true
	}
	return GID{}, false
}

// bytePairs spots eight bytes, even with a digit missing. They are also valid IPv6.
var bytePairs = regexp.MustCompile(`^\w\w?(?::\w\w?){7}$`)

// ParsePort reads a port spelled as a GUID, a GID, an IPoIB link address or a targetcli name.
func ParsePort(text string) (GID, error) {
	gid, readable := readGID(text)
	if err := refuseLookAlike(text, gid, readable); err != nil {
		return GID{}, err
	}
	if gid.Prefix == 0 { // copied from an ACL
		gid.Prefix = DefaultPrefix
	}
	return gid, nil
}

// ParsePortGUID is ParsePort for callers that need no prefix.
func ParsePortGUID(text string) (GUID, error) {
	gid, err := ParsePort(text)
	return gid.GUID, err
}

// halfPadded may be whole or cut off.
var halfPadded = regexp.MustCompile(`^\w{4}:0000:(?:\w{4}:){5}[1-9a-f]\w{0,2}$`)

// ParseStoredPort is ParsePort for config files, which may hold a GID with only its last group's zeros left out.
func ParseStoredPort(text string) (GID, error) {
	if ip, err := netip.ParseAddr(normalize(text)); err == nil && halfPadded.MatchString(normalize(text)) {
		text = ip.StringExpanded()
	}
	return ParsePort(text)
}

// ParseStoredPortGUID is ParseStoredPort for callers that need no prefix.
func ParseStoredPortGUID(text string) (GUID, error) {
	gid, err := ParseStoredPort(text)
	return gid.GUID, err
}
