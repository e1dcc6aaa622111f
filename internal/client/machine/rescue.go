package machine

import (
	"time"

	"ramswap/internal/plumbing/sabotage"
	"ramswap/internal/plumbing/size"
)

const (
	scanInterval = time.Second
	// dropTimeout is how long page cache gets to make room, before it counts as cache that cannot be dropped.
	dropTimeout = 2 * time.Second
	// retakeTimeout bounds the steps by which the reserve is taken back.
	retakeTimeout = 3 * time.Second
	// roomDelay lets the rescue drop page cache, which it only starts.
	roomDelay = 2 * Tick
	// driftInterval is how often the reserve is checked against the kernel.
	driftInterval = 4 * time.Second
)

// rescue lets a reconnect find memory. A reconnect allocates, and reclaim would write to the very swap that is away.
// So the host keeps a reserve, and holds its workload while it spends that.
type rescue struct {
	// joined says that this owner has its part in the reserve, and inLedger that one may have.
	joined, inLedger bool
	priorityNoted    bool
	// channels is how many the reserve is for.
	channels int64
	// settled says that the whole reserve is kept, and nothing is held.
	settled           bool
	retryAt, checkAt  Time
	retakeBy          Time
	memory            Memory
	memoryAt, dropped Time
	effort
}

// effort is one run of the rescue.
type effort struct {
	beganAt, scanAt Time
	// easing and eased say that the job which eases the memory limits has begun, and ended.
	easing, eased bool
	// tightSince is when page cache first had to go, and shortSince when only swap could have made room.
	tightSince, shortSince Time
	// held says that a hold has been tried, and released that the reserve is being spent.
	held, released bool
}

// short means that only swap could make room for a reconnect, or for a program that is bound to a node.
func (r *rescue) short() bool {
	m := &r.memory
	return m.Known && !m.SwapsElsewhere && (m.Available-m.Dirty < 2*m.Reserve || m.NodeDry)
}

// tight means that page cache must go first.
func (r *rescue) tight() bool {
	m := &r.memory
	return !m.SwapsElsewhere && (m.Headroom < m.Reserve || m.NodeLow)
}

// fresh means that the figures of memory are from this tick.
func (r *rescue) fresh(now Time) bool { return r.memoryAt != 0 && now-r.memoryAt < Tick-Tick/5 }

// memoryRead reports whether the figures are fresh, and asks for them if not.
func (s *State) memoryRead() bool {
	fresh := s.rescue.fresh(s.now)
	if !fresh {
		s.start(Action{Op: ReadMemory})
	}
	return fresh
}

func (s *State) runRescue() {
	r := &s.rescue
	needed := (s.watch.health == Stalled || s.watch.health == Sound && s.wantsRoom()) && !sabotage.NoRescue
	if !needed {
		r.effort = effort{}
	}
	switch {
	case s.watch.health == Unwatched || s.watch.health == Lost:
		if s.phase != Checking && r.inLedger && s.passed(r.retryAt) && s.start(Action{Op: LeaveRescue}) {
			r.joined, r.priorityNoted, r.settled = false, false, false
		}
		return
	case (!r.joined && (needed || s.allKnown()) || r.settled && !needed && s.channels() > r.channels) && s.passed(r.retryAt):
		if r.inLedger = true; s.start(Action{Op: JoinRescue, Number: s.channels()}) {
			r.channels, r.settled = s.channels(), false
		}
	case r.joined && !r.priorityNoted && s.passed(r.retryAt):
		r.priorityNoted = s.start(Action{Op: NotePriority, Number: s.priority()})
	}
	if needed {
		s.makeRoom()
	} else if r.joined {
		s.keepReserve()
	}
}

// channels counts as if all members had to reconnect at once.
func (s *State) channels() int64 {
	most := 1
	for i := range s.members() {
		most = max(most, s.members()[i].path().channels)
	}
	return int64(most * s.count)
}

func (s *State) priority() int64 {
	if s.phase == On && s.survey.On == Yes || s.settings.declared == nil {
		return int64(s.survey.Priority)
	}
	return int64(s.settings.declared.Area.Priority)
}

// makeRoom eases the limits, and once memory is short it holds the workload and releases the reserve.
func (s *State) makeRoom() {
	r := &s.rescue
	if r.beganAt == 0 {
		r.beganAt, r.scanAt = s.now, s.now+scanInterval
		r.settled, r.retakeBy = false, 0
	}
	if !r.easing {
		r.easing = s.start(Action{Op: EaseLimits})
	}
	if !r.joined && !s.due(r.beganAt+workerTimeout) || !s.memoryRead() {
		return
	}
	if r.shortSince == 0 && !s.watch.brief && s.mustHold() {
		r.shortSince = s.now
	}
	switch {
	case !r.easing:
	case r.shortSince != 0 && (!r.held || !r.released && s.passed(r.retryAt)):
		s.start(Action{Op: HoldWorkload})
	case s.passed(r.scanAt) && s.start(Action{Op: ScanUnits}):
		r.scanAt = s.now + scanInterval
	}
	switch m := &r.memory; {
	case r.released:
		s.dropCache(m.Floor - m.Usable) // one ssh login would fill all that was released with page cache
	// The workload would eat the reserve, so a hold that fails or is slow gets some time. After that a release
	// with no hold beats none.
	case r.shortSince != 0:
		if s.due(r.shortSince + workerTimeout) {
			s.start(Action{Op: ReleaseReserve})
		}
	case !m.SwapsElsewhere:
		s.dropCache(2*m.Reserve - min(m.Spare, m.Headroom))
	}
}

// mustHold is false for as long as dropping page cache makes room.
func (s *State) mustHold() bool {
	r := &s.rescue
	if !r.tight() {
		r.tightSince = 0
	} else if r.tightSince == 0 {
		r.tightSince = s.now
	}
	return !r.memory.Known || r.memory.Holding || r.short() || r.tightSince != 0 && s.now-r.tightSince >= dropTimeout
}

// dropCache exists because the kernel's own reclaim can get stuck on swap before it comes to the page cache.
func (s *State) dropCache(short size.Bytes) {
	r := &s.rescue
	if amount := min(max(short, size.MiB), r.memory.CleanCache/2); short > 0 && amount > 0 && r.dropped != r.memoryAt {
		r.dropped = r.memoryAt
		s.emit(Action{Op: DropCache, Size: amount})
	}
}

// readyToReconnect reports whether the rescue has made the room that is needed now.
func (s *State) readyToReconnect() bool {
	r := &s.rescue
	roomy := r.shortSince == 0 && r.memory.Known && !r.memory.Holding && !r.short() && r.fresh(s.now)
	return r.beganAt != 0 && (r.released || roomy)
}

func (s *State) readyToPause() bool {
	r := &s.rescue
	return r.beganAt != 0 && (r.eased && (s.watch.brief || s.readyToReconnect()) || s.due(r.beganAt+workerTimeout))
}

// hasRoom reports whether the rescue has had its effect.
func (s *State) hasRoom() bool {
	return sabotage.NoRescue || s.readyToPause() && s.readyToReconnect() && s.due(s.rescue.beganAt+roomDelay)
}

// keepReserve takes it back by steps, and again whenever someone has changed the sysctls.
func (s *State) keepReserve() {
	r := &s.rescue
	switch {
	case r.settled:
		if s.passed(r.checkAt) {
			s.start(Action{Op: CheckReserve})
		}
	case s.passed(r.retryAt):
		if r.retakeBy == 0 {
			r.retakeBy = s.now + retakeTimeout
		}
		s.start(Action{Op: RecoverReserve, Yes: s.passed(r.retakeBy)})
	}
}

func (s *State) noteRescue(e *Event) {
	r := &s.rescue
	s.complain(e)
	if e.Err != nil {
		r.retryAt = s.now + Tick
	}
	switch e.Op {
	case ReadMemory:
		r.memory, r.memoryAt = e.Memory, s.now
	case CheckReserve:
		r.settled, r.checkAt = !e.Yes, s.now+driftInterval
	case JoinRescue:
		r.joined = e.Err == nil
		if !r.joined {
			r.retryAt = s.now + retryDelay
			s.upFailedIfBuilding(e.Err)
		}
	case LeaveRescue:
		r.inLedger = e.Err != nil
	case EaseLimits:
		r.eased = r.easing
	case HoldWorkload:
		if r.held, r.scanAt = r.shortSince != 0, s.now+scanInterval; r.held && e.Err == nil {
			s.reserveReleased()
		}
	case ReleaseReserve:
		s.reserveReleased()
	case RecoverReserve:
		r.retryAt = s.now + Tick
		if e.Yes && r.beganAt == 0 {
			r.settled, r.retryAt, r.retakeBy, r.checkAt = true, 0, 0, s.now+driftInterval
		}
	}
}

func (s *State) reserveReleased() {
	if !s.rescue.released {
		s.rescue.released = true
		s.log(Line{Kind: holding})
	}
}
