package host

import (
	"errors"
	"fmt"
	"os/exec"

	"ramswap/internal/client/area"
	"ramswap/internal/client/config"
	"ramswap/internal/client/machine"
	"ramswap/internal/client/realtime"
	"ramswap/internal/kernel/cgroup"
	"ramswap/internal/kernel/dm"
	"ramswap/internal/kernel/swap"
	"ramswap/internal/plumbing/fault"
)

func errWentAway(name string) error {
	return fault.New(fault.NoDisk, "%s went away", dm.Path(name)).WithFix("wait for the next try")
}

func (h *Linux) stack() (area.Stack, error) { return h.roots.FindStack(h.name) }

func (h *Linux) head() (dm.Map, error) {
	stack, err := h.stack()
	if err == nil && !stack.HasHead {
		err = errWentAway(h.name)
	}
	return stack.Head, err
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
	if ours, on := swap.Among(areas, device); on {
		return h.describe(machine.Survey{}, ours, areas), nil
	}
	// The swap is listed last, so that a swapon meanwhile does not pass for a stranger's claim.
	stack, badStack := h.stack()
	areas, badAreas := h.roots.Swaps()
	if err := errors.Join(badStack, badAreas); err != nil {
		return machine.Survey{}, err
	}
	survey := machine.Survey{On: machine.No, Size: stack.Head.Size}
	for i := range h.slots {
		_, survey.Queues[i] = stack.Queues[h.slots[i].id]
		_, survey.Sessions[i] = h.findSession(i)
	}
	if stack.HasArray {
		survey.Members = stack.Array.Copies()
	}
	if ours, on := swap.Among(areas, stack.Head.Number); on {
		if stack.HasArray && survey.Members == 0 {
			return machine.Survey{}, fmt.Errorf("%s does not say how many copies it has", stack.Array)
		}
		return h.describe(survey, ours, areas), nil
	}
	claimed, err := stack.Claimed()
	survey.Claimed = machine.Known(claimed)
	return survey, err
}

func (h *Linux) describe(survey machine.Survey, ours swap.Area, areas []swap.Area) machine.Survey {
	survey.On, survey.Device, survey.Used, survey.Priority, survey.Areas = machine.Yes, ours.Path, ours.Used, ours.Priority, len(areas)
	if info, err := h.memory.Info(); err == nil {
		survey.Fits = machine.Known(fit(areas, []string{ours.Number}, info, "", 0) == nil)
		survey.Roomy = machine.Known(info.Available-ours.Used >= info.Total/4)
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
	return head.Node, swap.On(head.Node, priority)
}

// SwapOff is part of Swap.
func (h *Linux) SwapOff() error {
	head, err := h.head()
	if err == nil {
		err = head.EnsureNode()
	}
	if err == nil {
		err = realtime.Run(swap.OffCommand(head.Node))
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
		err = errors.Join(err, h.failQueue(queue))
	}
	return false, err
}

// Victims names the units that have pages in any swap.
func (h *Linux) Victims(device string) *machine.Victims {
	victims := &machine.Victims{Units: cgroup.UnitNames(h.roots.Cgroups().Swapping())}
	areas, _ := h.roots.Swaps() // the last survey's figure then stands
	for _, listed := range areas {
		if listed.Path == device {
			victims.Used = listed.Used
		}
	}
	return victims
}
