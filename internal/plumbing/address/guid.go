// Package address parses and prints the names of things on an RDMA fabric.
package address

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"ramswap/internal/plumbing/fault"
)

// GUID names a port, or a target's SRP service.
type GUID uint64

func (g GUID) String() string {
	digits := g.Hex()
	return digits[:4] + ":" + digits[4:8] + ":" + digits[8:12] + ":" + digits[12:]
}

// Hex returns the 16 digits alone.
func (g GUID) Hex() string { return fmt.Sprintf("%016x", uint64(g)) }

// Strings prints each of a list of addresses.
func Strings[T fmt.Stringer](list []T) []string {
	texts := make([]string, len(list))
	for i, item := range list {
		texts[i] = item.String()
	}
	return texts
}

var wholeHex = regexp.MustCompile(`^(?:[0-9a-f]{2})+(?::(?:[0-9a-f]{2})+)*$`)

// normalize drops the spelling that carries no meaning.
func normalize(text string) string {
	text = strings.ToLower(strings.TrimSpace(text))
	return strings.TrimPrefix(strings.TrimPrefix(text, "ib."), "0x")
}

// hexDigits joins colon-separated groups. A group that is cut short could mean two things, so it gives "".
func hexDigits(text string) string {
	if !wholeHex.MatchString(text) {
		return ""
	}
	return strings.ReplaceAll(text, ":", "")
}

// ParseGUID reads 16 hex digits, with or without colons and 0x.
func ParseGUID(text string) (GUID, error) {
	digits := hexDigits(normalize(text))
	value, err := strconv.ParseUint(digits, 16, 64)
	if err != nil || len(digits) != 16 {
		return 0, fault.Input("%.80q is not a GUID", text).WithFix("write 16 hex digits, like 5849:560e:53b7:0b01")
	}
	if value == 0 {
		return 0, fault.Input("the GUID %q is zero", text).WithFix("copy it from `ramswap-target client-config`")
	}
	return GUID(value), nil
}

// Extension is the high half of an initiator ID. It tells apart sessions between the same two ports.
type Extension uint64

// ParseExtension reads up to 16 hex digits.
func ParseExtension(text string) (Extension, error) {
	digits := normalize(text)
	if grouped := hexDigits(digits); len(grouped) == 16 {
		digits = grouped
	}
	value, err := strconv.ParseUint(digits, 16, 64)
	if err != nil {
		return 0, fault.Input("%.80q is not an initiator_ext", text).WithFix(`write up to 16 hex digits, like "1"`)
	}
	return Extension(value), nil
}

func (e Extension) String() string { return fmt.Sprintf("%#x", uint64(e)) }

// InitiatorID is what a client calls itself when it logs in, and so the name of its ACL.
type InitiatorID struct {
	Extension Extension
	Port      GUID
}

// String gives the name that ib_srpt looks up. It starts with the extension, never with fe80.
func (id InitiatorID) String() string {
	return fmt.Sprintf("0x%016x%s", uint64(id.Extension), id.Port.Hex())
}

// ParseInitiatorID reads what String wrote.
func ParseInitiatorID(text string) (InitiatorID, error) {
	gid, ok := readGID(text)
	if !ok {
		return InitiatorID{}, fmt.Errorf("%.80q is not an initiator ID", text)
	}
	return InitiatorID{Extension(gid.Prefix), gid.GUID}, nil
}
