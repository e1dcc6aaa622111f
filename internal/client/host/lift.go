package host

import (
	"cmp"

	"ramswap/internal/client/config"
	"ramswap/internal/client/machine"
	"ramswap/internal/kernel/dm"
	"ramswap/internal/kernel/md"
)

// A swap on one target has no array, and gets one only when it is to have a further member or area.

// PrepareLift is part of Session.
func (s *queueing) PrepareLift() error {
	h := s.host
	if err := loadUnderSwap("raid1"); err != nil {
		return err
	}
	h.lifting.Lock()
	defer h.lifting.Unlock()
	stack, err := h.stack()
	if err != nil || stack.UnderArray() {
		return err
	}
	first, found := stack.Queues[s.slot()]
	if !found {
		return errWentAway(h.queueName(s.slot()))
	}
	name, below := h.secondQueueName(s.slot()), h.roots.Sys().Sub("block", first.Below).Text("dev")
	if err := cmp.Or(removeArray(stack), dm.RemoveUnfinished(h.roots.Sys(), name)); err != nil {
		return err
	}
	// Nobody watches it yet, so its I/O must fail and not wait.
	if err := withMap(named(name), func(c dm.Control) error {
		if err := c.CreateSecondQueue(first.Serial, first.Instance, below, first.Size); err != nil {
			return err
		}
		return c.SetWaiting(false)
	}); err != nil {
		return err
	}
	if stack, err = h.stack(); err != nil {
		return err
	}
	return h.raiseScaffold(stack.Scaffold)
}

func (h *Linux) raiseScaffold(second dm.Map) error {
	control, err := h.openSwitch(second)
	if err != nil {
		return err
	}
	defer control.Close()
	if err := h.createArray(1, second.Size, config.FastestFill, []md.Device{{Name: second.Device(), Number: second.Number}}); err != nil {
		return err
	}
	if err := h.array().Touch(); err != nil {
		return err
	}
	// An error on its only member has broken the array for good.
	if failed, err := control.Paused(); failed || err != nil {
		return cmp.Or(err, errWentAway(second.Name))
	}
	if err := control.Pause(); err != nil {
		return err
	}
	return withMap(second.Open, func(c dm.Control) error { return c.SetWaiting(true) })
}

// LiftQueue is part of Session.
func (s *queueing) LiftQueue() error {
	h := s.host
	stack, err := h.stack()
	if err != nil {
		return err
	}
	first := stack.Queues[s.slot()]
	if stack.Scaffold.Below == "" || stack.Scaffold.Below != first.Below || stack.Array.Member(stack.Scaffold.Device()).Standing() != md.Whole {
		return errWentAway(h.secondQueueName(s.slot()))
	}
	return withMap(first.Open, func(c dm.Control) error { return c.Bridge(stack.Array.Number(), first.Size) })
}

// removeScaffold clears away a lift that was never finished, if that lies on a site's session.
func (h *Linux) removeScaffold(site int) error {
	if !h.lifting.TryLock() {
		return nil // if it is in the way, the caller tries again
	}
	defer h.lifting.Unlock()
	stack, err := h.stack()
	if queue, found := stack.Queues[machine.SlotOf(site)]; err != nil || stack.Scaffold.Node == "" || !found || stack.Scaffold.Below == queue.Below {
		return err
	}
	return removeArray(stack)
}
