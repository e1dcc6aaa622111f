package area

import (
	"errors"
	"slices"
	"strings"

	"ramswap/internal/client/config"
	"ramswap/internal/kernel/cgroup"
	"ramswap/internal/kernel/dm"
	"ramswap/internal/kernel/swap"
	"ramswap/internal/kernel/sysfs"
	"ramswap/internal/plumbing/runstate"
)

// Host has the roots that everything is read under.
type Host struct{ Root sysfs.Dir }

// ThisHost is the running kernel.
var ThisHost = Host{"/"}

// Sys is the host's sysfs.
func (h Host) Sys() sysfs.Dir { return h.Root.Sub("sys") }

// Proc is its procfs.
func (h Host) Proc() sysfs.Dir { return h.Root.Sub("proc") }

// Cgroups is its cgroup tree.
func (h Host) Cgroups() cgroup.Tree { return cgroup.Tree(h.Root.Sub(string(cgroup.Host))) }

// State has the client's files under /run.
func (h Host) State() runstate.Dir { return runstate.Dir(h.Root.Sub(string(runstate.Client))) }

// Swaps lists all the host's swap areas, ours or not.
func (h Host) Swaps() ([]swap.Area, error) { return swap.ListIn(h.Proc(), h.Sys()) }

// SplitSwaps tells ramswap's areas from the rest.
func (h Host) SplitSwaps() (ours, others []swap.Area, err error) {
	all, err := h.Swaps()
	maps, badMaps := dm.Maps(h.Sys())
	for _, area := range all {
		if slices.ContainsFunc(maps, func(m dm.Map) bool { return m.Number == area.Number }) {
			ours = append(ours, area)
		} else {
			others = append(others, area)
		}
	}
	return ours, others, errors.Join(err, badMaps)
}

// An area's files are its name, or for the record, the lock, the heir and the stamps its stack's, and one of the suffixes.
// No name starts with an underscore.
const (
	RecordSuffix = ".json"
	LockSuffix   = ".lock"
	DownSuffix   = ".down"
	ForceSuffix  = ".force"
	WakeSuffix   = ".wake"
	StampSuffix  = ".stamp"
	// HeirSuffix is held by an owner that waits for the lock of a renamed swap.
	HeirSuffix   = ".heir"
	ShutdownMark = "_shutdown"
)

// MarkedDown reports whether an area is not to log in.
func (h Host) MarkedDown(name string) bool {
	return h.State().Has(name+DownSuffix) || h.State().Has(ShutdownMark)
}

// Known lists the areas that have a map or have had an owner, whatever the config now says.
func (h Host) Known() []string {
	var names []string
	table, _ := h.stacks()
	maps, _ := dm.Maps(h.Sys()) // the records name the same areas, and Look then reports the error
	for _, m := range maps {
		switch stack := config.AreaOfCopy(m.Name); {
		case m.Name == "":
		case m.Kind == dm.Queue && stack == m.Name: // it is its swap's top, and has that one's name
			names = append(names, m.Name)
		default:
			names = append(names, table.swapOn(stack))
		}
	}
	for _, record := range sysfs.Dir(h.State()).Glob("[^_.]*" + RecordSuffix) {
		names = append(names, table.swapOn(strings.TrimSuffix(record.Name(), RecordSuffix)))
	}
	slices.Sort(names)
	return slices.Compact(names)
}
