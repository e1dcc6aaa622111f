package host

import (
	"cmp"
	"slices"

	"ramswap/internal/client/machine"
	"ramswap/internal/client/rescue"
	"ramswap/internal/kernel/cgroup"
	"ramswap/internal/kernel/dm"
	"ramswap/internal/kernel/memory"
	"ramswap/internal/kernel/swap"
	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/size"
)

func errNoRoom(format string, args ...any) error {
	return fault.New(fault.PagesDoNotFit, format, args...).
		WithFix("stop some programs first, or use --force, which kills those that have pages there")
}

// CheckFit is part of Swap.
func (h *Linux) CheckFit(keepLimits bool, below, extra size.Bytes) error {
	heads, badHead := h.headsBelow(below)
	info, badInfo := h.memory.Info()
	areas, badAreas := h.roots.Swaps()
	shared, badRescue := rescue.ReadShared(h.roots.State())
	if err := cmp.Or(badHead, badInfo, badAreas, badRescue); err != nil {
		return err
	}
	if shared.Holding {
		info.Available -= shared.Reserve() // another area is stalled, and needs it
	}
	leaving, areas := numbersOf(heads), append(areas, swap.Area{Size: extra})
	for _, otherName := range h.roots.Known() {
		switch other, err := h.roots.Look(otherName); {
		case err != nil:
			return err
		case otherName == h.name || !other.On:
		case other.Unreachable():
			areas = slices.DeleteFunc(areas, func(a swap.Area) bool { return slices.Contains(numbersOf(other.Stack.Heads), a.Number) })
		case other.MarkedDown || other.State == machine.StatusDraining:
			leaving = append(leaving, numbersOf(other.Stack.Heads)...)
		}
	}
	if !keepLimits {
		return fit(areas, leaving, info, "", 0)
	}
	group, excess := h.roots.Cgroups().Overflow()
	return fit(areas, leaving, info, group, excess)
}

// fit takes the device numbers of all the areas that are leaving, since none of them can take another's pages.
func fit(areas []swap.Area, leaving []string, info memory.Info, limited cgroup.Group, excess size.Bytes) error {
	var coming, elsewhere size.Bytes
	for _, area := range areas {
		if slices.Contains(leaving, area.Number) {
			coming += area.Used
		} else {
			elsewhere += area.Size - area.Used
		}
	}
	switch {
	case coming-info.SwapCached > info.Available+elsewhere:
		return errNoRoom("%s of pages do not fit in the %s that is free", coming, max(info.Available+elsewhere, 0))
	case min(excess, coming) > elsewhere:
		return errNoRoom("the pages of %s do not fit under its memory limit, by %s", limited.Unit(), excess)
	}
	return nil
}

func numbersOf(heads []dm.Map) (numbers []string) {
	for _, head := range heads {
		numbers = append(numbers, head.Number)
	}
	return numbers
}
