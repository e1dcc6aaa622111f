package plan

import (
	"slices"

	"ramswap/internal/plumbing/fault"
)

// Drain names the clients that are asked to leave, and that get no new disk.
type Drain struct {
	// With All, which covers clients that are added later, Names lists the exceptions.
	All   bool     `json:"all"`
	Names []string `json:"names"`
}

// Has reports whether a client is drained.
func (d Drain) Has(name string) bool { return d.All != slices.Contains(d.Names, name) }

// Empty reports whether none is.
func (d Drain) Empty() bool { return !d.All && len(d.Names) == 0 }

// Set returns the drain with some clients in it or out of it. No names means all.
func (d Drain) Set(names []string, drained bool) Drain {
	if len(names) == 0 {
		return Drain{All: drained}
	}
	d.Names = slices.DeleteFunc(slices.Clone(d.Names), func(name string) bool { return slices.Contains(names, name) })
	if drained != d.All {
		d.Names = append(d.Names, names...)
	}
	return d
}

// ErrDrained says why a client has no disk.
func ErrDrained(name string) *fault.Error {
	return fault.New(fault.Drained, "%s is drained, and has no disk", name).WithFix("run `ramswap-target resume %s`, or reboot", name)
}
