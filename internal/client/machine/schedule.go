package machine

import (
	"time"

	"ramswap/internal/plumbing/fault"
)

// passed reports whether a time has come. It is for what can wait until the next tick.
func (s *State) passed(at Time) bool { return s.now >= at }

// due is passed for what cannot: it asks for an event at that time.
func (s *State) due(at Time) bool {
	if s.now < at {
		s.wakeAt = min(s.wakeAt, at)
	}
	return s.now >= at
}

// running returns what keeps an operation's lane busy, or None.
func (s *State) running(op Op, slot int) Op { return s.jobs[op.Lane(slot)].op }

func (s *State) idle(op Op, slot int) bool { return s.running(op, slot) == None }

// start gives an action to its lane, if that is free and the action is permitted. Its result comes as an event.
func (s *State) start(a Action) bool {
	if !s.idle(a.Op, a.Site) || s.exiting && !a.Op.runsAtExit() || !s.permits(&a) {
		return false
	}
	s.jobs[a.Op.Lane(a.Site)] = job{a.Op, s.now, a.Former != nil}
	s.emit(a)
	return true
}

// emit is start for an action that has no result. Half of the list is kept for those that have one.
func (s *State) emit(a Action) {
	if a.Op == Log && s.emitted >= int(Lanes)/2 {
		return
	}
	s.actions[s.emitted] = a
	s.emitted++
}

func (s *State) close(handle *Handle) {
	if *handle != nil {
		s.emit(Action{Op: Close, Handle: *handle})
		*handle = nil
	}
}

// sequence is the place in a series of jobs. Moving it on disowns a job that is still under way.
type sequence struct {
	op      Op
	started bool
	// since is when it came to this operation, and notBefore when that may be tried again.
	since, notBefore Time
}

func (q *sequence) next(op Op, now Time) { *q = sequence{op: op, since: now} }

// ends reports whether a result is the one that the sequence waits for.
func (q *sequence) ends(op Op) bool {
	waited := q.started && q.op == op
	if waited {
		q.started = false
	}
	return waited
}

// run starts the sequence's operation, with the arguments in a.
func (s *State) run(q *sequence, a Action) {
	if a.Op = q.op; !q.started && s.due(q.notBefore) {
		q.started = s.start(a)
	}
}

// retry has the operation run again after a pause, and reports false once it has failed for too long.
func (s *State) retry(q *sequence, pause, limit time.Duration) bool {
	q.notBefore = s.now + pause
	return s.now-q.since < limit
}

// backOff spaces out the tries at a login.
type backOff struct {
	pause   time.Duration
	nextTry Time
}

func (s *State) backOff(b *backOff, cause fault.Cause) {
	const longest = 30 * time.Second
	b.pause = min(max(2*b.pause, time.Second), longest)
	if isLocal(cause) {
		b.pause = time.Second
	}
	// Jitter keeps a cluster from logging in all at once.
	s.random ^= s.random << 13
	s.random ^= s.random >> 7
	s.random ^= s.random << 17
	b.nextTry = s.now + b.pause/2 + time.Duration(s.random%uint64(b.pause/2))
	if cause == fault.Twin {
		b.nextTry = never // each try would pause the other host
	}
}

// isLocal reports whether a login failed before it left this host, so that asking again troubles nobody.
func isLocal(cause fault.Cause) bool {
	return cause == fault.NoRDMAPort || cause == fault.PortDown || cause == fault.NoRoute
}
