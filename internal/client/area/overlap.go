package area

import (
	"slices"
	"strings"

	"ramswap/internal/client/config"
	"ramswap/internal/plumbing/fault"
)

// TargetNames lists the targets that the area was last brought up on.
func (s Snapshot) TargetNames() []string {
	if len(s.Copies()) == 0 {
		return []string{s.Name}
	}
	var names []string
	for _, c := range s.Copies() {
		names = append(names, c.Name)
	}
	return names
}

// Overlapping lists the other areas that were last brought up on one of a declared area's targets.
func (h Host) Overlapping(declared config.Area) ([]Snapshot, error) {
	var others []Snapshot
	for _, name := range h.Known() {
		if name == declared.Name {
			continue
		}
		s, err := h.Look(name)
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(s.TargetNames(), func(target string) bool { return slices.Contains(declared.TargetNames(), target) }) {
			others = append(others, s)
		}
	}
	return others, nil
}

// ErrRelayout says that an area waits for others to leave its targets.
func ErrRelayout(name string, others ...string) error {
	var commands []string
	for _, other := range others {
		commands = append(commands, "`ramswap-client down "+other+"`")
	}
	return fault.New(fault.DiskInUse, "%s is to take the place of %s, whose swap is in use", name, strings.Join(others, " and ")).
		WithFix("it does so at the next boot, or after %s, then `ramswap-client up`", strings.Join(commands, " and "))
}
