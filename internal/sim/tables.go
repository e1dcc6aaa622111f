package sim

import (
	"cmp"
	"slices"

	"ramswap/internal/client/machine"
)

// This file has the part of openSession that makes a queue, and gives one a new table.

func (o *openSession) lay(q *queue, layout machine.Layout) error {
	extents := o.disks
	if !slices.Equal(layout.Pieces(), o.layout.Pieces()) {
		extents = o.s.arrived(layout.Pieces())
	}
	length := layout.Hole
	for _, piece := range extents {
		length += piece.size
	}
	if extents == nil || o.s.state == machine.LinkRemoved || length < q.size {
		return errNotFound
	}
	q.session, q.layout, q.extents, q.size = o.s, layout, extents, length
	return nil
}

func (o *openSession) CreateQueue(_ string, layout machine.Layout) error {
	if err := o.h.call(); err != nil {
		return err
	} else if o.h.queues[o.slot] != nil || slices.ContainsFunc(o.h.queues[:], func(q *queue) bool { return q != nil && q.serial == o.disks[0].lending }) {
		return errBusy
	}
	q := &queue{serial: o.disks[0].lending, instance: o.h.w.serial()}
	if err := o.lay(q, layout); err != nil {
		return err
	}
	o.h.queues[o.slot] = q
	return o.h.call()
}

func (o *openSession) PrepareMove(layout machine.Layout) error {
	return cmp.Or(o.h.call(), o.lay(&queue{}, layout))
}
func (o *openSession) RemoveUnusedVolumes() error { return o.h.call() }

// suspend waits for the I/O that the queue's disk has.
func (o *openSession) suspend() (*queue, error) {
	err := o.h.call()
	q := o.h.queue(o.slot)
	if err != nil || q == nil || o.s.state != machine.LinkRunning {
		return nil, errNotFound
	}
	o.h.w.running.until(func() bool { return len(q.session.below)+q.session.stragglers == 0 })
	o.h.tables++
	return q, nil
}

func (o *openSession) DrainQueue() error {
	_, err := o.suspend()
	return err
}

// Lab: "port: removed and added". A new table forgets that the queue was paused or failing.
func (o *openSession) MoveQueue(layout machine.Layout) error {
	q, err := o.suspend()
	if err == nil {
		err = o.lay(q, layout)
	}
	if err != nil {
		return err
	}
	o.h.w.checkResume(q)
	o.h.w.checkHole(q)
	q.set(false, false)
	return o.h.call()
}

func (o *openSession) PrepareLift() error {
	err := o.h.call()
	q := o.h.queue(o.slot)
	if err != nil || q == nil || !q.session.alive() {
		return errNotFound
	}
	if o.h.array == nil {
		o.h.scaffold = &queue{session: q.session, serial: q.serial, instance: q.instance, size: q.size, layout: q.layout, extents: q.extents, paused: true}
	}
	return o.h.call()
}

// Lab: "grow, mirror, move, unmirror and shrink". The I/O that waits in a queue goes on to the array under its new table.
func (o *openSession) LiftQueue() error {
	h := o.h
	q, err := o.suspend()
	if err != nil || h.scaffold == nil || h.scaffold.session != q.session {
		return errNotFound
	}
	h.w.checkResume(q)
	second := h.scaffold
	second.damagedAt, second.unstampedAt = q.damagedAt, q.unstampedAt
	h.array = &array{c: h.client, copies: 1, size: second.size, frozen: true, members: []*member{{queue: second, placed: true, inSync: true}}}
	h.queues[o.slot], h.scaffold, h.hasHead, q.bridged = second, nil, true, true
	q.set(false, false)
	return h.call()
}
