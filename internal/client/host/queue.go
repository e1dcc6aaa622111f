package host

import (
	"cmp"
	"errors"
	"fmt"

	"golang.org/x/sys/unix"

	"ramswap/internal/client/area"
	"ramswap/internal/client/machine"
	"ramswap/internal/kernel/dm"
	"ramswap/internal/plumbing/fault"
)

func (h *Linux) queueName(slot int) string { return area.QueueName(h.name, h.id, slot) }

func (h *Linux) secondQueueName(slot int) string { return machine.CopyID(h.id, slot) + "+" }

func (h *Linux) queue(slot int) (dm.Map, error) {
	stack, err := h.stack()
	queue, found := stack.Queues[slot]
	if err == nil && !found {
		err = errWentAway(h.queueName(slot))
	}
	return queue.Map, err
}

// FindQueue leaves out whether the queue is paused or failing.
func (h *Linux) FindQueue(slot int) (machine.QueueFacts, bool, error) {
	stack, err := h.stack()
	queue, found := stack.Queues[slot]
	return machine.QueueFacts{
		Attached: stack.Attached(queue), Path: machine.PathOf(queue.Site), Layout: queue.Layout, Local: queue.Local, UnderArray: stack.UnderArray(),
		Serial: queue.Serial, Size: queue.Size, Instance: queue.Instance,
	}, found, err
}

type queueSwitch struct{ *dm.Switch }

// Read asks whether the queue is paused only if that matters to anybody.
func (q queueSwitch) Read() (reading machine.QueueReading) {
	writes, err := q.Writes()
	reading.Writes, reading.Counted = writes, err == nil
	busy, err := q.Busy()
	if err == nil {
		reading.Busy = machine.Known(busy)
	}
	if reading.Busy == machine.No {
		return reading
	}
	if paused, err := q.Paused(); err == nil {
		reading.Paused = machine.Known(paused)
	}
	return reading
}

func (h *Linux) openSwitch(queue dm.Map) (*dm.Switch, error) {
	return queue.OpenSwitch(h.roots.Sys(), h.roots.Root.Sub("dev"))
}

// OpenQueue is part of Devices.
func (h *Linux) OpenQueue(slot int) (Queue, machine.QueueFacts, error) {
	queue, badQueue := h.queue(slot)
	facts, _, badFacts := h.FindQueue(slot)
	if err := cmp.Or(badQueue, badFacts); err != nil {
		return nil, facts, err
	}
	if h.roots.Sys().Sub("block", queue.Device()).Text("dm/suspended") == "1" { // an owner was killed in DrainQueue
		if err := withMap(queue.Open, dm.Control.EndDrain); err != nil {
			return nil, facts, err
		}
	}
	control, err := h.openSwitch(queue)
	if err != nil {
		return nil, facts, err
	}
	if facts.Paused, err = control.Paused(); err == nil {
		facts.Failing, err = control.Failing()
	}
	if err != nil {
		control.Close()
		return nil, facts, fmt.Errorf("reading %s: %w", queue.Path, err)
	}
	return queueSwitch{control}, facts, nil
}

// QueueClaimed is part of Devices.
func (h *Linux) QueueClaimed(slot int) (bool, error) {
	queue, err := h.queue(slot)
	if err != nil {
		return false, err
	}
	return queue.Claimed()
}

func (h *Linux) failQueue(queue dm.Map) error {
	control, err := h.openSwitch(queue)
	if err != nil {
		return err
	}
	defer control.Close()
	// One that has no table has no I/O, and nor has one that has gone.
	if err := control.Fail(); err != nil && !errors.Is(err, unix.ENODATA) && !errors.Is(err, unix.ENXIO) {
		return fmt.Errorf("failing %s: %w", queue.Path, err)
	}
	return nil
}

// RemoveQueue first fails it, as I/O that waits there would keep it open.
func (h *Linux) RemoveQueue(slot int) error {
	stack, err := h.stack()
	queue, found := stack.Queues[slot]
	switch {
	case err != nil:
		return err
	case !found:
		return cmp.Or(dm.RemoveUnfinished(h.roots.Sys(), h.queueName(slot)), dm.RemoveUnfinished(h.roots.Sys(), h.secondQueueName(slot)))
	}
	// The caller's own look may have missed the queue.
	if claimed, err := queue.Claimed(); claimed || err != nil {
		return cmp.Or(err, error(fault.New(fault.DiskInUse, "%s stays, as something holds it", queue.Path).WithFix("`lsblk` and `swapon --show` say what")))
	}
	if err := h.failQueue(queue.Map); err != nil {
		return err
	}
	return withMap(queue.Open, dm.Control.Remove)
}
