package top

import (
	"cmp"
	"maps"
	"slices"

	"ramswap/internal/client/offload"
	"ramswap/internal/kernel/cgroup"
)

// Offload is what the offloader is doing. Cause is set while it moves nothing at all.
type Offload struct {
	FreedBytes int64  `json:"freed_bytes"`
	Cause      string `json:"cause"`
	Reason     string `json:"reason"`
	Fix        string `json:"fix"`
	// Units has the one that has given most first.
	Units []Offloaded `json:"units"`
}

// Offloaded is one unit that a section names. Reason says why it is paused or kept, if that is not so for all.
type Offloaded struct {
	Name       string        `json:"name"`
	State      offload.State `json:"state"`
	Reason     string        `json:"reason"`
	FreedBytes int64         `json:"freed_bytes"`
}

// OffloadOf sums the offloader's progress by unit. It is nil for none.
func OffloadOf(progress *offload.Progress, tree cgroup.Tree) *Offload {
	if progress == nil {
		return nil
	}
	return offloadAmong(progress, tree.Workloads())
}

func offloadAmong(progress *offload.Progress, units []cgroup.Group) *Offload {
	if progress == nil {
		return nil
	}
	isUnit, parts := map[cgroup.Group]bool{}, map[cgroup.Group]offload.Part{}
	for _, unit := range units {
		isUnit[unit] = true
	}
	for _, leaf := range slices.Sorted(maps.Keys(progress.Parts)) {
		for _, above := range leaf.Lineage() {
			if isUnit[above] {
				parts[above] = parts[above].With(progress.Parts[leaf])
			}
		}
	}
	o := &Offload{Cause: progress.Pause.Cause, Reason: progress.Pause.Reason, Fix: progress.Pause.Fix, Units: []Offloaded{}}
	for unit, part := range parts {
		o.FreedBytes += int64(part.Freed)
		o.Units = append(o.Units, Offloaded{unit.Name(), part.State, part.Why, int64(part.Freed)})
	}
	slices.SortFunc(o.Units, func(a, b Offloaded) int {
		return cmp.Or(cmp.Compare(b.FreedBytes, a.FreedBytes), cmp.Compare(a.Name, b.Name))
	})
	return o
}
