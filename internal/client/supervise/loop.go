// Package supervise runs an owner: the loop that steps the machine, its fast lane, and the workers.
package supervise

import (
	"cmp"

	"ramswap/internal/client/host"
	"ramswap/internal/client/machine"
)

// Loop gives the machine its events, and does or hands on its actions. It waits for nobody, and allocates nothing.
type Loop struct {
	state *machine.State
	host  host.Host
	// hand takes each action that is not the fast lane's, and must not wait.
	hand func(*machine.Action)
	// Tap, if set, is shown each event before the machine is.
	Tap      func(*machine.Event)
	readings machine.Readings
	result   machine.Event
	queues   [machine.Slots]typed[host.Queue]
	places   [machine.Slots]typed[host.Place]
	links    [machine.Sites]typed[host.Link]
}

// typed converts a handle only when it is new. The runtime caches conversions at random moments, and allocates for that.
type typed[T any] struct {
	handle machine.Handle
	value  T
}

func (t *typed[T]) of(handle machine.Handle) T {
	if handle != t.handle {
		t.handle, t.value = handle, handle.(T)
	}
	return t.value
}

// NewLoop returns that of an owner which has just started.
func NewLoop(options machine.Options, h host.Host, hand func(*machine.Action)) *Loop {
	return &Loop{state: machine.New(options, h.Now()), host: h, hand: hand}
}

// State is for reading.
func (l *Loop) State() *machine.State { return l.state }

// Handle takes a job's result, or an empty event when the machine's time has come.
func (l *Loop) Handle(event *machine.Event) {
	l.read()
	event.Readings = &l.readings
	for event != nil {
		event.Now = l.host.Now()
		if l.Tap != nil {
			l.Tap(event)
		}
		actions := machine.Step(l.state, event)
		event = nil
		for i := range actions {
			switch a := &actions[i]; {
			case a.Op == machine.DropCache:
				l.host.DropCache(a.Size)
			case a.Op == machine.InterruptLogin:
				l.host.InterruptLogin(a.Site)
			case a.Op.HasResult() && a.Op.Lane(a.Site) == machine.Fast:
				l.runFast(a)
				event = &l.result
			default:
				l.hand(a)
			}
		}
	}
}

func (l *Loop) read() {
	l.readings = machine.Readings{MarksVersion: l.host.MarksVersion()}
	for slot := range l.readings.Slots {
		reading := &l.readings.Slots[slot]
		queue, place, sessions := l.state.Handles(slot)
		if queue != nil {
			reading.Queue = l.queues[slot].of(queue).Read()
		}
		for path, session := range sessions {
			if session != nil {
				reading.Links[path] = l.links[machine.SiteOf(slot, path)].of(session).Read()
			}
		}
		if place != nil {
			reading.Standing = l.places[slot].of(place).Read()
		}
	}
}

func (l *Loop) runFast(a *machine.Action) {
	l.result = machine.Event{Op: a.Op, Site: a.Site}
	switch e := &l.result; a.Op {
	case machine.PauseQueue:
		e.FastErr = l.queues[machine.SlotOf(a.Site)].of(a.Handle).Pause()
	case machine.ResumeQueue:
		e.FastErr = l.queues[machine.SlotOf(a.Site)].of(a.Handle).Resume()
	case machine.FailQueue:
		e.FastErr = l.queues[machine.SlotOf(a.Site)].of(a.Handle).Fail()
	case machine.StartReconnecting:
		link := l.links[a.Site].of(a.Handle)
		if a.Yes {
			e.FastErr = link.StopReconnecting() // cuts short the kernel's pause between two tries
		}
		e.FastErr = cmp.Or(link.StartReconnecting(), e.FastErr)
	case machine.StopReconnecting:
		e.FastErr = l.links[a.Site].of(a.Handle).StopReconnecting()
	case machine.ReadMemory:
		e.Memory, e.FastErr = l.host.Memory()
	case machine.CheckReserve:
		e.Yes = l.host.ReserveDrifted()
	case machine.ReleaseReserve:
		e.FastErr = l.host.ReleaseReserve()
	}
}
