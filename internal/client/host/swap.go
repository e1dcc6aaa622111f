package host

import (
	"errors"
	"fmt"
	"os/exec"
	"slices"

	"ramswap/internal/client/area"
	"ramswap/internal/client/config"
	"ramswap/internal/client/machine"
	"ramswap/internal/client/realtime"
	"ramswap/internal/kernel/cgroup"
	"ramswap/internal/kernel/dm"
	"ramswap/internal/kernel/srp"
	"ramswap/internal/kernel/swap"
	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/size"
)

func errWentAway(name string) error {
	return fault.New(fault.NoDisk, "%s went away", dm.Path(name)).WithFix("wait for the next try")
}

func (h *Linux) stack() (area.Stack, error) { return h.roots.FindStackAs(h.name, h.id) }

func (h *Linux) head() (dm.Map, error) {
	stack, err := h.stack()
	if err == nil && !stack.HasHead {
		err = errWentAway(h.name)
	}
	return stack.Head, err
}

// headsBelow lists all for 0.
func (h *Linux) headsBelow(offset size.Bytes) ([]dm.Map, error) {
	stack, err := h.stack()
	if err == nil && !stack.HasHead {
		err = errWentAway(h.name)
	}
	return slices.DeleteFunc(stack.Heads, func(head dm.Map) bool { return offset > 0 && head.Offset >= offset }), err
}

// Survey is part of Swap.
func (h *Linux) Survey(device string) (machine.Survey, error) {
	areas, err := h.swaps.List()
	if err != nil {
		return machine.Survey{}, err
	}
	for i := range areas {
		areas[i].Number = areas[i].Path
	}
	if _, on := swap.Among(areas, device); on {
		ours := slices.DeleteFunc(slices.Clone(areas), func(a swap.Area) bool { return a.Path != device && !slices.Contains(h.areas, a.Path) })
		survey := h.describe(machine.Survey{}, ours, areas)
		survey.Device = device
		return survey, nil
	}
	// The swap is listed last, so that a swapon meanwhile does not pass for a stranger's claim.
	stack, badStack := h.stack()
	areas, badAreas := h.roots.Swaps()
	if err := errors.Join(badStack, badAreas); err != nil {
		return machine.Survey{}, err
	}
	survey := machine.Survey{On: machine.No, Shape: shapeOf(stack, areas)}
	for slot := range machine.Slots {
		_, survey.Queues[slot] = stack.Queues[slot]
	}
	tags := srp.Tags(h.roots.Sys())
	for i := range h.sites {
		tag := h.sites[i].tag
		survey.Sessions[i] = slices.Contains(tags, tag) || slices.ContainsFunc(stack.Volumes, func(v area.Volume) bool { return v.Tag == tag })
	}
	ours := stack.AreasAmong(areas)
	h.areas = nil
	for _, on := range ours {
		h.areas = append(h.areas, on.Path)
	}
	if len(ours) > 0 {
		if stack.UnderArray() && (survey.Members == 0 || survey.Size == 0) {
			return machine.Survey{}, fmt.Errorf("%s does not say how many copies it has, or of what size", stack.Array)
		}
		return h.describe(survey, ours, areas), nil
	}
	claimed, err := stack.Claimed()
	survey.Claimed = machine.Known(claimed)
	return survey, err
}

func shapeOf(stack area.Stack, areas []swap.Area) machine.Shape {
	shape := machine.Shape{Size: stack.Head.Size, Start: stack.Head.Offset, Encrypted: stack.Encrypted()}
	if stack.UnderArray() {
		shape.Members, shape.Size = stack.Array.Copies(), stack.Array.Size()
	}
	anyOff := false
	for _, head := range stack.Heads {
		if _, on := swap.Among(areas, head.Number); on {
			shape.End, shape.Gap = head.Offset+head.Size, anyOff
		} else {
			anyOff = true
		}
	}
	return shape
}

func (h *Linux) describe(survey machine.Survey, ours, areas []swap.Area) machine.Survey {
	sum, _ := area.Sum(ours)
	survey.On, survey.Device, survey.Used, survey.Priority, survey.Areas = machine.Yes, sum.Path, sum.Used, sum.Priority, len(areas)
	if info, err := h.memory.Info(); err == nil {
		var leaving []string
		for _, on := range ours {
			leaving = append(leaving, on.Number)
		}
		survey.Fits = machine.Known(fit(areas, leaving, info, "", 0) == nil)
		survey.Roomy = machine.Known(info.Available-sum.Used >= info.Total/4)
	}
	return survey
}

// Prepare is part of Swap.
func (h *Linux) Prepare(declared config.Area) error {
	others, err := h.roots.Overlapping(declared)
	for _, other := range others {
		if !other.Stack.Empty() {
			return area.ErrRelayout(h.name, other.Name)
		}
	}
	if err != nil {
		return err
	}
	return LoadModules(declared)
}

// Format is part of Swap.
func (h *Linux) Format() error {
	head, err := h.head()
	if err != nil {
		return err
	}
	return realtime.Run(swap.FormatCommand(head.Node))
}

// SwapOn is part of Swap.
func (h *Linux) SwapOn(priority int) (string, error) {
	head, err := h.head()
	if err != nil {
		return "", err
	}
	h.areas = nil
	return head.Node, h.turnOn(head, priority)
}

// turnOn hides that a local copy is on a spinning disk, for which the kernel would turn off its best readahead.
func (h *Linux) turnOn(head dm.Map, priority int) error {
	if queue := h.roots.Sys().Sub("block", head.Device(), "queue"); queue.Number("rotational") != 0 {
		_ = queue.Write("rotational", 0) // only speed depends on it
	}
	return swap.On(head.Node, priority)
}

// SwapOff is part of Swap.
func (h *Linux) SwapOff() error {
	heads, err := h.headsBelow(0)
	if err != nil {
		return err
	}
	return h.turnOff(heads)
}

func (h *Linux) turnOff(heads []dm.Map) error {
	areas, err := h.roots.Swaps()
	for _, head := range slices.Backward(heads) {
		if _, on := swap.Among(areas, head.Number); on && err == nil {
			if err = head.EnsureNode(); err == nil {
				err = realtime.Run(swap.OffCommand(head.Node))
			}
		}
	}
	const killed, outOfMemory = -1, 2
	if exit := (*exec.ExitError)(nil); errors.As(err, &exit) && (exit.ExitCode() == killed || exit.ExitCode() == outOfMemory) {
		return errNoRoom("memory ran out during swapoff")
	}
	return err
}

// Claimed is part of Swap.
func (h *Linux) Claimed() (bool, error) {
	stack, err := h.stack()
	if err != nil {
		return false, err
	}
	return stack.Claimed()
}

// FailUnclaimedQueues is for queues that nobody watches. I/O would wait in them for ever, and keep them open.
func (h *Linux) FailUnclaimedQueues() (claimed bool, err error) {
	stack, err := h.stack()
	if err == nil {
		claimed, err = stack.Claimed()
	}
	if claimed || err != nil {
		return claimed, err
	}
	for _, queue := range stack.Queues {
		err = errors.Join(err, h.failQueue(queue.Map))
	}
	return false, err
}

// Victims names the units that have pages in any swap.
func (h *Linux) Victims(device string) *machine.Victims {
	victims := &machine.Victims{Units: cgroup.UnitNames(h.roots.Cgroups().Swapping())}
	areas, _ := h.roots.Swaps() // the last survey's figure then stands
	stack, _ := h.stack()
	for _, listed := range areas {
		if listed.Path == device || slices.Contains(numbersOf(stack.Heads), listed.Number) {
			victims.Used += listed.Used
		}
	}
	return victims
}
