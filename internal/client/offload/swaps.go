package offload

import (
	"cmp"
	"errors"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"ramswap/internal/client/area"
	"ramswap/internal/client/machine"
	"ramswap/internal/client/rescue"
	"ramswap/internal/kernel/swap"
	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/size"
)

// outlook is what the swaps allow at one moment.
type outlook struct {
	// pause is why nothing may be offloaded.
	pause error
	// single names a swap that would take pages, and has only one whole copy.
	single string
	// devices are those of the swaps that would take pages, and tried says that they have just answered.
	devices []string
	tried   bool
	// room is what may go before the swap is half full.
	room     size.Bytes
	readTime time.Duration
	// outages counts the stalls and the failovers.
	outages int64
}

func errPaused(format string, args ...any) *fault.Error {
	return fault.New(fault.OffloadPaused, format, args...)
}

func lookAtSwaps(host area.Host) (o outlook) {
	_, others, err := host.SplitSwaps()
	var on []area.Snapshot
	for _, name := range host.Known() {
		s, unread := host.Look(name)
		if err = cmp.Or(err, unread); s.On {
			on, o.pause = append(on, s), cmp.Or(o.pause, whyBusy(s))
			o.readTime, o.outages = o.readTime+s.Stack.Traffic().ReadTime, o.outages+s.Counts.Stalls+s.Counts.Failovers
		}
	}
	switch {
	case err != nil:
		o.pause = errPaused("the swap's state cannot be read: %v", err)
	case len(on) == 0:
		o.pause = errPaused("no remote swap is on")
	case o.pause == nil && rescue.AnyStalled(host.State()):
		o.pause = errPaused("a rescue is under way")
	case o.pause == nil:
		o.weigh(on, others)
	}
	return o
}

// whyBusy is nil for a swap that is sound and at rest.
func whyBusy(s area.Snapshot) error {
	filling := slices.ContainsFunc(s.Copies(), func(c area.Copy) bool { return c.State == machine.CopyFilling })
	switch {
	case !s.Serving():
		return errPaused("%s is %s", s.Name, cmp.Or(s.State, machine.StatusWaiting))
	case !s.Owned:
		return errPaused("%s has no service to look after it", s.Name)
	case s.MarkedDown:
		return errPaused("%s is going off", s.Name)
	case slices.ContainsFunc(s.Copies(), func(c area.Copy) bool { return c.Drained && c.State == machine.CopyWhole }):
		return errPaused("a target of %s wants its memory back", s.Name)
	case filling:
		return errPaused("a copy of %s is being filled", s.Name)
	case s.Moving > 0 || s.Why.Cause == string(fault.Changing):
		return errPaused("%s is being changed", s.Name)
	}
	return nil
}

// weigh looks at the swaps that the kernel would put the next pages on.
func (o *outlook) weigh(on []area.Snapshot, others []swap.Area) {
	first := slices.MaxFunc(on, func(a, b area.Snapshot) int { return a.Swap.Priority - b.Swap.Priority })
	for _, other := range others {
		if other.Priority >= first.Swap.Priority && other.Used < other.Size {
			o.pause = errPaused("the pages would go to %s, whose priority is %d to the %d of %s", other.Path, other.Priority, first.Swap.Priority, first.Name).
				WithFix("give %s the higher priority, or take that swap off", first.Name)
		}
	}
	o.room = size.Largest
	for _, s := range on {
		if s.Swap.Priority < first.Swap.Priority {
			continue
		}
		o.devices = append(o.devices, s.Stack.Head.Node)
		if o.room = min(o.room, s.Swap.Size/2-s.Swap.Used); o.room < leastStep && o.pause == nil {
			o.pause = errPaused("%s is half full, and the rest is kept for need", s.Name).WithFix("raise this client's size on the target")
		}
		if len(slices.DeleteFunc(s.Copies(), func(c area.Copy) bool { return c.State != machine.CopyWhole })) < 2 {
			o.single = s.Name
		}
	}
}

// readHeader returns once a swap has answered. A dead link takes seconds to be noticed, and a step that met one would
// queue page after page, since the kernel goes on until some have been written.
func readHeader(device string) error {
	file, err := os.OpenFile(device, os.O_RDONLY|unix.O_DIRECT, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	// Mapped, since direct I/O needs an aligned buffer.
	page, err := unix.Mmap(-1, 0, os.Getpagesize(), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		return err
	}
	_, err = file.ReadAt(page, 0)
	return errors.Join(err, unix.Munmap(page))
}
