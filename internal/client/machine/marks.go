package machine

import "time"

const (
	// marksInterval is for a change that the version has missed.
	marksInterval = 10 * time.Second
	// heldFor is how long a mark that allows a loss counts after it was seen to be held.
	heldFor = time.Second
)

// marks has the commands' requests, and PID 1's word on whether the host is shutting down.
type marks struct {
	Marks
	known bool
	// readAt is when the last look began, and readAgainAt when the next is due.
	readAt, readAgainAt Time
	version             int64
	changedAt           Time

	// shuttingDown is set once the shutdown mark is known to be no stray one, and stray once it is known to be one.
	shuttingDown, stray bool
	shutdownSeenAt      Time
	// markShutdown is set until the mark has been written, and cleared from a stray one's removal until PID 1 is asked again.
	markShutdown, cleared bool
	// stopping is PID 1's last answer, to a question that was asked at askedAt.
	stopping Fact
	askedAt  Time
}

func (m *marks) noteVersion(version int64, now Time) {
	if version != m.version {
		m.version, m.changedAt, m.readAgainAt = version, now, 0
	}
}

func (m *marks) forced(now Time) bool { return m.ForceHeld && now-m.readAt <= heldFor }

func (m *marks) hostIsStopping(now Time) bool {
	return m.stopping == Yes && now-m.askedAt <= shutdownGrace || m.ShutdownHeld && now-m.readAt <= heldFor
}

// markedDown reports whether the swap has to go.
func (s *State) markedDown() bool {
	return s.marks.Down || s.marks.shuttingDown || s.marks.markShutdown
}

func (s *State) mayLogIn() bool { return s.marks.known && !s.marks.Shutdown && !s.markedDown() }

// mustGo reports whether the swap has to go even at the cost of its pages.
func (s *State) mustGo() bool { return s.marks.shuttingDown || s.marks.forced(s.now) }

func (s *State) followMarks() {
	m := &s.marks
	switch {
	case !s.passed(m.readAgainAt) && m.readAgainAt-s.now <= Tick: // the last job has only just ended
	case m.markShutdown:
		s.start(Action{Op: SetMark, Mark: ShutdownMark, Yes: true})
	case m.stray:
		s.start(Action{Op: SetMark, Mark: ShutdownMark})
	// A lock on a mark comes and goes with no change to the version.
	case s.passed(m.readAgainAt), (s.watch.health == Stalled || s.phase == On && s.markedDown() || m.Renamed) && s.passed(m.readAt+Tick):
		s.start(Action{Op: ReadMarks})
	}
	// In a stall, services may hang on swap long before our teardown is reached.
	inDoubt := m.Shutdown && !m.shuttingDown && !m.stray || m.cleared
	if inDoubt && (m.askedAt < m.shutdownSeenAt || s.passed(m.askedAt+retryDelay)) ||
		s.watch.health == Stalled && s.passed(max(m.askedAt, s.watch.stalledAt)+heartbeatInterval) {
		s.start(Action{Op: AskStopping})
	}
}

func (s *State) noteMarks(e *Event, began Time) {
	m := &s.marks
	s.complain(e)
	if e.Op == AskStopping {
		m.stopping, m.askedAt = Known(e.Yes), began
		switch {
		case e.Err != nil:
			m.stopping = Unknown
		case began < m.shutdownSeenAt:
		case m.Shutdown && !m.shuttingDown:
			m.shuttingDown, m.stray = e.Yes, !e.Yes
		case m.cleared:
			m.cleared, m.markShutdown = false, e.Yes
		}
		return
	}
	m.readAgainAt = s.now + Tick
	if e.Err != nil {
		return
	}
	// Live swap is never left without an owner.
	if e.Marks.Renamed && (e.Marks.HeirWaits || !s.hasPages && s.phase != Checking) {
		s.exit()
	}
	// The version's clock is coarse, so a change may have a second one on its heels.
	if began-m.changedAt >= Tick {
		m.readAgainAt = s.now + marksInterval
	}
	if e.Marks.Shutdown && !m.Shutdown {
		m.cleared, m.shutdownSeenAt = false, s.now
	}
	if r := &s.record; e.Marks.NoRecord && r.written && r.retryAt == 0 {
		r.retryAt = s.now + Tick
	}
	// A shutdown may have begun, and made the mark its own, just before it was removed.
	if m.Shutdown && !e.Marks.Shutdown {
		m.cleared, m.shutdownSeenAt = true, s.now
	}
	m.Marks, m.known, m.readAt = e.Marks, true, began
	m.shuttingDown = m.Shutdown && (m.shuttingDown || m.ShutdownHeld || m.markShutdown)
	m.markShutdown = m.markShutdown && !m.Shutdown
	m.stray = m.stray && m.Shutdown && !m.shuttingDown
}
