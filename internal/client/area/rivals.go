package area

import (
	"slices"
	"strings"

	"ramswap/internal/client/config"
	"ramswap/internal/plumbing/fault"
)

// TargetNames lists the targets that the area was last brought up on.
func (s Snapshot) TargetNames() []string {
	if !s.mirrored() {
		return []string{s.Name}
	}
	var names []string
	for _, c := range s.Copies() {
		names = append(names, c.Name)
	}
	return names
}

// Rivals lists the other areas that were last brought up on one of a declared area's targets.
func Rivals(declared config.Area) ([]Snapshot, error) {
	var rivals []Snapshot
	for _, name := range Known() {
		if name == declared.Name {
			continue
		}
		s, err := Look(name)
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(s.TargetNames(), func(target string) bool { return slices.Contains(declared.TargetNames(), target) }) {
			rivals = append(rivals, s)
		}
	}
	return rivals, nil
}

// ErrRelayout says that an area waits for others to leave its targets.
func ErrRelayout(name string, rivals ...string) error {
	var commands []string
	for _, rival := range rivals {
		commands = append(commands, "`ramswap-client down "+rival+"`")
	}
	return fault.New(fault.DiskInUse, "%s is to take the place of %s, whose swap is in use", name, strings.Join(rivals, " and ")).
		WithFix("it does so at the next boot, or after %s, then `ramswap-client up`", strings.Join(commands, " and "))
}
