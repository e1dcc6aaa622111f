package paste

import (
	"regexp"
	"strings"

	"ramswap/internal/plumbing/address"
	"ramswap/internal/plumbing/fault"
)

const showPorts = address.ShowPorts

var zeroAddress = regexp.MustCompile(`^(?:(?:\w\w:){4})?(?:fe:?80)?[0:]+$`)

// digits drops the marks that a tool puts before an address.
func digits(text string) string {
	return strings.TrimPrefix(strings.TrimPrefix(strings.ToLower(strings.TrimSpace(text)), "ib."), "0x")
}

// The bytes of address that a tool prints. Fewer could pass for another kind.
const (
	anyLength  = 0
	guidLength = 8
	gidLength  = 16
	linkLength = 20
)

// setAddress gives the port its GUID, or else its Problem.
func (p *Port) setAddress(text string, length int) {
	bare := digits(text)
	whole := length == anyLength || len(strings.ReplaceAll(bare, ":", "")) == 2*length ||
		length == gidLength && (strings.Contains(bare, "::") || strings.Count(bare, ":") == 7)
	// An ACL starts with an initiator_ext, which may look like anything.
	if id, err := address.ParseInitiatorID(text); p.Role == Client && length == gidLength && whole && err == nil {
		text = id.Port.String()
	}
	guid, err := address.ParsePortGUID(text)
	switch {
	case err != nil:
		p.Problem, p.zero = fault.From(err), zeroAddress.MatchString(bare) && whole
	case !whole:
		p.Problem = fault.Input("%.80q is cut off, or is no port's address", text).WithFix(showPorts)
	default:
		p.GUID = guid
	}
}
