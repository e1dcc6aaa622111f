package machine

import (
	"time"

	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/sabotage"
)

const (
	// returnGrace is how much later than the first member the others may come back from an outage of them all.
	returnGrace = 15 * time.Second
	// shutdownGrace is how long a stall may last once the host is shutting down.
	shutdownGrace = 20 * time.Second
)

// watch notices a stall, drops members, and gives the swap up. It waits for no worker longer than workerTimeout.
type watch struct {
	health Health
	// stalledAt is when this stall began, or an earlier owner's record says so if stallInherited is set.
	stalledAt, adoptedAt Time
	stallInherited       bool
	// brief says that the stall is a failover or a move, which ends soon and needs no memory. Nothing is held for it.
	brief bool
	// foundFailed says that an earlier owner has failed a queue.
	foundFailed bool
	// doom is why the pages are given up. The swap is lost once every queue has been failed.
	doom     Why
	doomedAt Time
	victims  *Victims
	listed   bool
	// lossNoted is set once the report has the loss.
	lossNoted bool
}

func (s *State) watchMembers() {
	if s.watch.health == Unwatched {
		return
	}
	waiting, brief := false, true
	for _, m := range s.members() {
		if m.watched() && s.watchPath(m) {
			waiting, brief = true, brief && s.isBrief(m)
		}
	}
	s.watch.brief = waiting && brief
	if s.watch.health == Lost {
		return
	}
	if !waiting {
		s.watch.health, s.watch.stallInherited = Sound, false
	} else {
		s.noteStall()
	}
	if s.allKnown() && !s.watch.doom.IsSet() {
		for i := range s.members() {
			s.dropIfDue(s.members()[i])
		}
		s.giveUpIfDue()
	}
	if s.watch.doom.IsSet() {
		s.failEveryQueue()
	}
}

// watchPath reports whether tasks may be waiting for the member.
func (s *State) watchPath(m *Member) bool {
	p := m.path()
	if p.phase == PathLive {
		s.stallIfDue(m)
	}
	if p.phase == PathLive && m.move.wanted() && s.watch.health == Sound && p.stamped == Yes {
		s.stall(m, false)
		p.deliberate = true
	}
	if p.phase != PathStalled && p.mayReconnect && p.session != nil && p.link.State != LinkRemoved {
		s.runFast(m, StopReconnecting, p.session)
	}
	switch p.phase {
	case PathLive:
		s.sendHeartbeat(m)
	case PathStalled:
		s.pause(m)
		if s.takeOverIfDue(m) {
			break
		}
		if (p.session == nil || p.link.State == LinkRemoved) && m.ruin == nil {
			if m.local {
				s.ruined(m, errDiskRemoved)
			} else if m.whole() && s.phase == On && !s.watch.doom.IsSet() && !s.failingOver(m) {
				s.beginReattach(m)
			}
			break
		}
		if s.resumeIfProven(m); p.phase == PathMoving || m.takingOver() != nil {
			break
		}
		s.flush(m)
		s.sendHeartbeat(m)
		if m.whole() && !m.local && m.ruin == nil && !s.watch.doom.IsSet() {
			s.prepareReconnect(m)
			s.reconnectIfDue(m)
		}
	case PathReattaching:
		s.pause(m)
	case PathFailed:
		// The disk of a path that seemed live mostly ends its I/O by itself.
		if !p.clogged && m.reading.Busy != No && p.lull.length >= min(max(workerTimeout, 3*p.lull.usual), silenceLimit) {
			p.clogged = true
			s.wantSweep(p)
		}
		if p.clogged {
			s.flush(m)
		}
	}
	return m.stalled() || p.clogged
}

func (s *State) noteStall() {
	if s.watch.health == Sound {
		s.watch.health, s.watch.stalledAt = Stalled, s.now
	}
}

// hasStandIn reports whether another member could carry the swap alone, and has answered since a time.
func (s *State) hasStandIn(m *Member, since Time) bool {
	for i := range s.members() {
		other := s.members()[i]
		if other == m || !other.whole() || other.stalled() {
			continue
		}
		if p := other.path(); (p.resumedAt == 0 || s.now-p.resumedAt >= returnGrace) && (since == 0 || p.provenAt > since) {
			return true
		}
	}
	return false
}

// dropIfDue drops a whole member only for one that has answered since the trouble began: two cables can go
// together, and one be noticed first.
func (s *State) dropIfDue(m *Member) {
	p := m.path()
	// The copy that was to take over from it has gone first. One that is unwanted would follow no further change.
	if s.isLast(m) {
		m.unwanted = Why{}
	}
	why, since := m.unwanted, Time(1)
	switch {
	case !m.watched() || m.phase == Dropped:
		return
	case m.ruin != nil && s.isLast(m):
		s.lose(Why{Err: m.ruin})
		return
		// This host may have been rolled back without its local disk, which would get the reads next.
	case m.ruin == ErrOverwritten && m.whole() && s.localCopyUnprovenSince(m.ruinedAt):
		return
	case m.ruin != nil:
		s.drop(m, Why{Err: m.ruin, Wording: joinsAgain})
		return
	case m.phase == Faulty:
		why = Why{Err: errCopyFaulty}
	case m.stalled() && (p.brokenAt == 0 && s.now-p.lastSign < silenceLimit || s.isBrief(m)):
		return // a hiccup is not worth a fill
	case m.stalled():
		why, since = m.whySilent(), p.stalledAt
	case m.askedAt != 0:
		why, since = Why{Err: errCopyDrained}, m.askedAt
	case !why.IsSet():
		return
	}
	if !m.whole() || s.hasStandIn(m, since) || s.mirrored() && sabotage.Without(sabotage.LastCopyRule) {
		s.drop(m, why)
	}
}

// localCopyUnprovenSince is false of one that is stalled, as that is proven before it resumes.
func (s *State) localCopyUnprovenSince(since Time) bool {
	for _, m := range s.members() {
		if m.local && m.whole() && !m.stalled() && m.path().provenAt < since {
			return true
		}
	}
	return false
}

// drop fails a member's queue. Losing a member interrupts a fill, and md may skip the copying when it takes that
// spare up again, so the spare goes first.
func (s *State) drop(m *Member, why Why) {
	for i := range s.members() {
		if spare := s.members()[i]; spare != m && spare.phase == Filling && m.phase >= Filling {
			m, why = spare, Why{Err: errFillCutShort}
		}
	}
	if s.passed(m.path().fastRetryAt) && s.start(Action{Op: FailQueue, Site: m.site(), Handle: m.queue}) {
		m.unwanted = why
	}
}

func (s *State) queueFailed(m *Member) {
	p := m.path()
	p.clogged = m.stalled() && m.reading.Busy != No
	if p.phase == PathReattaching {
		m.path().retire()
	}
	m.phase, p.phase = Dropped, PathFailed
	m.steps.next(None, s.now)
}

func (s *State) lose(why Why) {
	if !s.watch.doom.IsSet() {
		s.watch.doom, s.watch.doomedAt = why, s.now
	}
}

func (s *State) giveUpIfDue() {
	answers, anyWhole := false, false
	for i := range s.members() {
		m := s.members()[i]
		anyWhole, answers = anyWhole || m.whole(), answers || m.whole() && !m.stalled()
	}
	// While a whole member answers, dropping the others ends the stall, and nothing need be given up.
	stalledFor, limit := s.now-s.watch.stalledAt, s.giveUpAfter()
	switch {
	case answers:
	case !anyWhole && s.watch.foundFailed && s.now-s.watch.adoptedAt < busyTimeout:
		s.lose(Why{Err: errGivenUp})
	case !anyWhole:
		s.lose(Why{Err: errNoneWhole})
	case !s.hasPages:
		s.lose(Why{Err: errBrokeBeforeSwapon})
	case s.marks.forced(s.now):
		s.lose(Why{Err: errForced})
	case stalledFor >= shutdownGrace && s.marks.hostIsStopping(s.now):
		s.marks.markShutdown = true
		s.lose(Why{Err: errShutdownInStall})
	case limit > 0 && stalledFor >= limit:
		s.lose(Why{Err: errWaitedTooLong, Wording: withLength, Length: limit})
	}
}

// failEveryQueue first has the victims listed, since those that die take their cgroups with them. The unfinished
// members go before the whole ones, so that md cannot take one for the last.
func (s *State) failEveryQueue() {
	w := &s.watch
	if s.hasPages && !w.listed && !s.due(w.doomedAt+workerTimeout) {
		s.start(Action{Op: ListVictims, Text: s.survey.Device})
		return
	}
	var next *Member
	for i := range s.members() {
		if m := s.members()[i]; m.watched() && m.phase != Dropped && (next == nil || next.whole() && !m.whole()) {
			next = m
		}
	}
	if next != nil {
		s.runFast(next, FailQueue, next.queue)
	} else if s.allKnown() {
		w.health = Lost
	}
}

func (s *State) noteVictims(e *Event, began Time) {
	if w := &s.watch; w.doom.IsSet() && began >= w.doomedAt {
		w.victims, w.listed = e.Victims, true
	}
}

// stallReason is the swap's, while it is stalled.
func (s *State) stallReason() *fault.Error {
	for i := range s.members() {
		switch m := s.members()[i]; {
		case m.whole() && m.local:
			return errDiskSilent
		case m.whole() && m.path().phase != PathReattaching:
			return ErrLinkLost
		}
	}
	return errSessionRemoved
}

func (s *State) stopWatching() {
	s.watch, s.mirror, s.leaving, s.roster, s.change = watch{}, mirror{}, leaving{}, roster{}, change{}
}

func (m *Member) whySilent() Why {
	if m.local {
		return Why{Err: errDiskFailed}
	}
	return Why{Err: errCopySilent}
}
