package rescue

import (
	"slices"

	"ramswap/internal/client/area"
	"ramswap/internal/kernel/cgroup"
	"ramswap/internal/kernel/memory"
	"ramswap/internal/plumbing/size"
)

// Condition is what the rescue has done to the host, as the kernel has it.
type Condition struct {
	// Reserve is what is kept free or, if Released, what is being spent.
	Reserve  size.Bytes
	Released bool
	Held     []cgroup.Group
}

// ReadCondition needs no root.
func ReadCondition(host area.Host) (Condition, error) {
	shared, err := ReadShared(host.State())
	return shared.condition(memory.ReadMinFree(host.Proc()), host.Cgroups()), err
}

func (s Shared) condition(minFree size.Bytes, tree cgroup.Tree) Condition {
	known := len(s.Known) == 0 && minFree == s.normal().MinFree ||
		slices.ContainsFunc(s.Known, func(w memory.Watermarks) bool { return w.MinFree == minFree })
	var condition Condition
	candidates := s.Held
	switch {
	case s.Holding:
		condition = Condition{Reserve: s.Reserve(), Released: true}
	case known:
		condition.Reserve = min(max(minFree-s.Base.MinFree, 0), s.Reserve())
	case len(s.Channels) > 0 && minFree == s.lowered().MinFree && minFree < s.Base.MinFree:
		// The owner has not been able to note its hold.
		condition, candidates = Condition{Reserve: s.Reserve(), Released: true}, tree.Leaves("", isOOMDaemon)
	}
	condition.Held = slices.DeleteFunc(candidates, func(g cgroup.Group) bool { return !tree.Frozen(g) })
	return condition
}
