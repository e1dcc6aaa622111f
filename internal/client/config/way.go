package config

import (
	"net/netip"
	"slices"
	"strings"

	"ramswap/internal/plumbing/address"
)

// MostPaths is how many sessions a copy has to its disk: all the pairs of two hosts with two ports each.
const MostPaths = 4

// Way is the two ends of a path. One by IP address has only Address, since the route chooses the port that it leaves by.
type Way struct {
	From, To address.GUID
	Address  netip.AddrPort
}

// IsSet is false of a way that is not known.
func (w Way) IsSet() bool { return w != Way{} }

// Allows reports whether a way is among the target's.
func (t *Target) Allows(w Way) bool {
	if w.Address.IsValid() {
		return slices.Contains(t.Addresses, w.Address)
	}
	return (t.LocalPort == 0 || t.LocalPort == w.From) && slices.ContainsFunc(t.Ports, func(port address.GID) bool { return port.GUID == w.To })
}

// DifferOnlyInPaths reports whether two fingerprints of a target lead to one disk by the same login. It allocates nothing.
func DifferOnlyInPaths(fingerprint, other string) bool {
	withoutPaths := func(text string) (service, rest string) {
		_, text, _ = strings.Cut(text[max(strings.LastIndex(text, "] "), 0):], " ")
		service, text, _ = strings.Cut(text, " ")
		_, rest, _ = strings.Cut(text, " ") // local_port
		return service, rest
	}
	service, rest := withoutPaths(fingerprint)
	otherService, otherRest := withoutPaths(other)
	return service == otherService && rest == otherRest
}
