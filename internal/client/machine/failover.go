package machine

import (
	"time"

	"ramswap/internal/plumbing/sabotage"
)

// The kernel never changes paths by itself. A failover pauses the queue, gets its I/O back from the dead path, fences
// that path off at the target, proves the disk over the spare, and only then moves the queue.

const (
	// failoverSilence is silenceLimit for a path that has a spare.
	failoverSilence = 2 * heartbeatInterval
	// failoverAbortDelay leaves a sweep only the time to send. A dead connection need not show as one.
	failoverAbortDelay = 2 * Tick
	// A failover or a move that takes longer than this is a stall like any other.
	failoverTimeout, moveTimeout = 10 * time.Second, 5 * time.Second
)

// standby returns a spare that works, and has answered a heartbeat which was sent since a time, or -1.
// One that worked as a stall began has failoverSilence to answer again, since the rescue's first steps can keep
// a busy host from hearing it.
func (s *State) standby(m *Member, since Time) int {
	judgedAt := s.now
	if p := m.path(); p.phase == PathStalled && s.now-p.stalledAt < failoverSilence {
		judgedAt = p.stalledAt
	}
	for i := range m.paths {
		if p := &m.paths[i]; p.phase == PathStandby && p.provenAt != 0 && p.provenAt >= since && judgedAt-p.provenAt < standbyFor &&
			p.link.State == LinkRunning && p.layout == m.layout {
			return i
		}
	}
	return -1
}

func (m *Member) takingOver() *Path {
	for i := range m.paths {
		if m.paths[i].phase == PathTakingOver {
			return &m.paths[i]
		}
	}
	return nil
}

// failingOver reports whether a stall is left to a spare.
func (s *State) failingOver(m *Member) bool {
	return s.now-m.path().stalledAt < failoverTimeout && (m.takingOver() != nil || s.standby(m, 0) >= 0)
}

func (s *State) isBrief(m *Member) bool {
	p := m.path()
	return m.stalled() && m.whole() && m.ruin == nil && (p.deliberate && p.brokenAt == 0 && s.now-p.stalledAt < moveTimeout || s.failingOver(m))
}

// takeOverIfDue reports whether a spare is taking over. Until that has ended, the stalled path is left alone.
func (s *State) takeOverIfDue(m *Member) bool {
	p, site := m.path(), m.site()
	handedBack := p.session == nil || p.link.State == LinkRemoved || p.flushed
	if m.takingOver() == nil && handedBack && p.proofAt == 0 && s.idle(AbortConnection, site) {
		p.deliberate = false
		s.takeOver(m)
	}
	return m.takingOver() != nil
}

// takeOver waits for the stalled path's last heartbeat, which has the stamps.
func (s *State) takeOver(m *Member) {
	p, next := m.path(), s.standby(m, m.path().stalledAt)
	if next < 0 || !p.paused || !s.wantsSpares(m) || !s.idle(Heartbeat, m.site()) {
		return
	}
	if p.stamped == Unknown {
		s.start(Action{Op: ReadStamps, Site: m.site(), Number: int64(m.instance)})
		return
	}
	if spare := &m.paths[next]; spare.steps.op == None && s.passed(spare.backOff.nextTry) {
		fence := !sabotage.NoPathFence && !sabotage.Without(sabotage.PathFence)
		spare.phase, spare.beat, spare.beatAt = PathTakingOver, Beat{Claim: fence, Fence: fence, Proof: proofAfterABreak(m), Writes: m.finishedWrites()}, s.now
		spare.steps.next(Heartbeat, s.now)
	}
}

// fencesOff reports whether a spare's job may have the session of a site.
func (s *State) fencesOff(site int) bool {
	for path := range MostPaths {
		if job := s.jobs[Heartbeat.Lane(SiteOf(SlotOf(site), path))]; job.op == Heartbeat && job.former {
			return true
		}
	}
	return false
}

func (s *State) takeoverStepEnded(m *Member, path int, e *Event) {
	spare := &m.paths[path]
	switch {
	case e.Op == Heartbeat && e.Ruin != nil && e.Ruin != ErrDiskGone:
		s.takeoverFailed(m, spare)
		s.ruined(m, e.Ruin)
	case e.Op == Heartbeat && (e.Err != nil || !s.wantsSpares(m)):
		s.complain(e)
		s.takeoverFailed(m, spare)
	case e.Op == Heartbeat:
		spare.steps.next(MoveQueue, s.now)
	// Only the queue tells whether a move that has failed was made all the same.
	case e.Op == MoveQueue:
		s.complain(e)
		spare.steps.next(OpenQueue, s.now)
	case e.Err != nil:
		s.complain(e)
		s.retry(&spare.steps, Tick, 0)
	case e.QueueFacts.Attached && e.QueueFacts.Path == path:
		s.takeQueue(m, e)
		s.tookOver(m, path)
	default:
		m.path().paused = false // a spare that has gone since may have had the queue
		s.takeoverFailed(m, spare)
	}
}

// takeoverFailed has the stalled path prove the disk anew, and so take back a reservation that the spare has made.
func (s *State) takeoverFailed(m *Member, spare *Path) {
	spare.phase, spare.lastSign, spare.backOff.nextTry = PathStandby, s.now, s.now+Tick
	if spare.steps.next(None, s.now); !s.failingOver(m) {
		spare.backOff.nextTry = s.now + heartbeatInterval
	}
	p := m.path()
	p.brokenAt, p.proofAt, m.move = s.now, 0, move{}
}

func (s *State) tookOver(m *Member, path int) {
	former, p := m.path(), &m.paths[path]
	s.log(Line{Kind: failedOver, Name: s.nameOf(m), Text: p.description, Length: s.now - former.stalledAt})
	if former.spare = (spare{worked: true}); !former.deliberate {
		former.err = errPathSilent
		s.record.report.Counts.Failovers++
	}
	s.dismiss(former)
	p.spare, p.stamped, p.readAt, p.askAt = spare{}, former.stamped, s.now, 0
	p.stall, p.lull = stall{proofAt: p.beatAt, deliberate: true}, former.lull
	m.active, m.err, s.reportOf(m).Target = path, nil, p.destination
	if m.search.endedAt != 0 { // otherwise the config has changed, and a search is due
		m.search.endedAt = s.now
	}
	if r := &s.record.report; !s.mirrored() {
		r.Target = p.destination
	}
	s.resumed(m)
}
