package sim

import (
	"time"

	"ramswap/internal/client/machine"
	"ramswap/internal/plumbing/address"
	"ramswap/internal/plumbing/size"
)

// files are open ones of an owner's.
type files struct {
	h      *clientHost
	closed bool
}

func (h *clientHost) open() files {
	h.owner.handles++
	return files{h: h}
}

func (f *files) Close() {
	f.use()
	f.closed = true
	f.h.owner.handles--
}

func (f *files) use() {
	if f.closed {
		f.h.w.violate("a file was used after it had been closed")
	}
}

// enter begins a call in the fast lane.
func (f *files) enter() error {
	f.use()
	return f.h.owner.enter()
}

// unreadable is enter for a reading, which does not count towards a kill: nothing has changed since the last call.
func (f *files) unreadable() bool {
	f.use()
	return f.h.hazards.failOneIn > 0 && f.h.w.oneIn(f.h.hazards.failOneIn)
}

type openPlace struct {
	files
	m *member
}

func (p *openPlace) Read() machine.Standing {
	if p.unreadable() {
		return machine.StandingUnknown
	}
	return p.h.array.find(p.m.queue).standing()
}

type openQueue struct {
	files
	q *queue
}

func (o *openQueue) Read() machine.QueueReading {
	switch {
	case o.unreadable():
		return machine.QueueReading{}
	case o.q.inFlight == 0:
		return machine.QueueReading{Busy: machine.No, Writes: o.q.writes, Counted: true}
	}
	return machine.QueueReading{Busy: machine.Yes, Paused: machine.Known(o.q.paused), Writes: o.q.writes, Counted: true}
}

func (o *openQueue) Pause() error {
	err := o.enter()
	if err == nil {
		o.h.w.checkPause(o.q)
		o.q.paused = true
	}
	return err
}

func (o *openQueue) Resume() error {
	err := o.enter()
	if err == nil {
		o.h.w.checkResume(o.q)
		o.q.set(false, o.q.failing)
	}
	return err
}

// Fail takes two messages, and a kill can come between them.
func (o *openQueue) Fail() error {
	err := o.enter()
	if err == nil {
		o.q.paused = true
		err = o.enter()
	}
	if err == nil {
		o.h.fail(o.q)
	}
	return err
}

type openSession struct {
	files
	s      *session
	slot   int
	layout machine.Layout
	disks  []found
}

func (o *openSession) Read() machine.LinkReading {
	switch s := o.s; {
	case o.unreadable():
		return machine.LinkReading{}
	case s.state == machine.LinkRemoved:
		return machine.LinkReading{State: s.state}
	default:
		return machine.LinkReading{
			State: s.state, Counted: true, Completed: s.completed, Writes: s.writes, FailedReconnects: s.failures, OldestProbe: s.probeAt,
		}
	}
}

func (o *openSession) setReconnecting(may bool) error {
	if err := o.enter(); err != nil {
		return err
	} else if o.s.state == machine.LinkRemoved {
		return errNotFound
	}
	if o.s.mayReconnect = may; may {
		o.h.w.after(time.Second, o.s.reconnect)
	}
	return nil
}

func (o *openSession) StartReconnecting() error { return o.setReconnecting(true) }
func (o *openSession) StopReconnecting() error  { return o.setReconnecting(false) }
func (o *openSession) Port() address.GUID       { return clientPort }
func (o *openSession) Idle() bool               { return !o.unreadable() && len(o.s.below) == 0 }

func (o *openSession) Layout() machine.Layout { return o.layout }

func (o *openSession) AwaitIdle() bool {
	end := o.h.w.now + 2*time.Second
	o.h.w.running.until(func() bool { return len(o.s.below) == 0 || o.h.w.now > end })
	return o.Idle()
}

func (o *openSession) NoteSize(length size.Bytes) error {
	if o.s.target.local {
		o.h.rememberedSize = length
	}
	return nil
}

// Lab: "outage: an idle channel". One channel can die while the others answer.
func (o *openSession) Probe() {
	if o.s.deadChannel && o.s.probeAt == 0 {
		o.s.probeAt = o.h.w.now
	}
}

func (o *openSession) Sweep(int64) error {
	defer o.use()
	err := o.h.call()
	o.s.unbounded = true
	if !o.s.alive() {
		o.s.sentInVain()
	}
	if o.s.alive() && !o.s.deadChannel {
		o.h.w.running.sleep(o.h.w.between(0, time.Second))
	} else {
		o.h.w.running.sleep(3 * time.Second)
	}
	o.s.unbounded = false
	return err
}

func (o *openSession) Abort() error {
	defer o.use()
	if err := o.h.call(); err != nil {
		return err
	}
	err := o.s.abort()
	if !o.h.byIP {
		o.s.queryUntil = o.h.w.now + 2*time.Second
	}
	o.h.w.running.sleep(o.h.w.between(0, 2*time.Second))
	return err
}
