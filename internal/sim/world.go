package sim

import (
	"container/heap"
	"fmt"
	"math/rand/v2"
	"time"

	"ramswap/internal/client/machine"
)

// World is one client and its targets.
type World struct {
	now    time.Duration
	random *rand.Rand
	agenda agenda
	// running is the task whose turn it is, or nil.
	running *task

	client  *client
	targets []*target
	// serials numbers whatever must differ from all before it.
	serials uint64

	// violation is the first invariant that was broken.
	violation error
	// outOfScope is set once the story has entered a window that the design leaves open; see docs/design.md.
	outOfScope bool
	// tap, if set, gives each owner's loop its Tap.
	tap func(machine.Options) func(*machine.Event)
	// Trace, if set, is told what happens.
	Trace func(line string)
}

// bootTime keeps the clock away from zero, which means never.
const bootTime = 100 * time.Second

func newWorld(seed uint64) *World {
	return &World{now: bootTime, random: rand.New(rand.NewPCG(seed, 7277))}
}

type appointment struct {
	at    time.Duration
	order uint64
	do    func()
}

type agenda struct {
	items []appointment
	made  uint64
}

func (a *agenda) Len() int      { return len(a.items) }
func (a *agenda) Swap(i, j int) { a.items[i], a.items[j] = a.items[j], a.items[i] }
func (a *agenda) Less(i, j int) bool {
	x, y := &a.items[i], &a.items[j]
	return x.at < y.at || x.at == y.at && x.order < y.order
}

// Push and Pop only complete heap.Interface. Going through them would allocate for each appointment.
func (a *agenda) Push(any) {}
func (a *agenda) Pop() any { return nil }

func (w *World) after(delay time.Duration, do func()) {
	w.agenda.made++
	w.agenda.items = append(w.agenda.items, appointment{w.now + delay, w.agenda.made, do})
	heap.Fix(&w.agenda, w.agenda.Len()-1)
}

func (w *World) over() bool { return w.violation != nil || w.outOfScope }

// runUntil lets time pass until done is true, and reports whether it was before the limit.
func (w *World) runUntil(limit time.Duration, done func() bool) bool {
	a, end := &w.agenda, w.now+limit
	for !w.over() && !done() {
		if a.Len() == 0 || a.items[0].at > end {
			w.now = end
			return false
		}
		next := a.items[0]
		a.items[0] = a.items[a.Len()-1]
		a.items = a.items[:a.Len()-1]
		if a.Len() > 0 {
			heap.Fix(a, 0)
		}
		w.now = next.at
		next.do()
	}
	return true
}

func (w *World) wait(length time.Duration) { w.runUntil(length, func() bool { return false }) }

// between draws a length of time.
func (w *World) between(least, most time.Duration) time.Duration {
	return least + time.Duration(w.random.Int64N(int64(most-least)))
}

func (w *World) oneIn(n int) bool { return w.random.IntN(n) == 0 }

func (w *World) serial() uint64 {
	w.serials++
	return w.serials
}

func (w *World) trace(format string, args ...any) {
	if w.Trace != nil {
		w.Trace(fmt.Sprintf("%9.3f  ", (w.now-bootTime).Seconds()) + fmt.Sprintf(format, args...))
	}
}

func (w *World) violate(format string, args ...any) {
	if !w.over() {
		w.violation = fmt.Errorf(format, args...)
		w.trace("VIOLATION: %v", w.violation)
	}
}
