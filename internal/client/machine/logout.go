package machine

import "time"

const (
	// releaseTimeout bounds the wait for a link that may be dead.
	releaseTimeout = 5 * time.Second
	// udev may have a device open for a moment, so only a removal that fails for longer is worth telling.
	busyTimeout = 5 * time.Second
	// A deletion waits behind any reconnect that is under way. A shutdown need not see that out.
	deletionTimeoutAtShutdown = 10 * time.Second
)

// beginLogout removes the queue and the session of a member that nothing lies on.
func (s *State) beginLogout(m *Member) {
	s.vacate(m, LoggingOut, CheckQueueUnused)
	m.unused = Yes
}

func (s *State) runLogoutStep(m *Member) {
	switch op := m.steps.op; {
	case op == ReleaseKey && s.due(m.steps.since+releaseTimeout):
		s.log(Line{Kind: keyLeft, Why: Why{Err: errNoAnswer}})
		m.steps.next(RemoveQueue, s.now)
	case op >= DeleteSession && op <= CheckSessionGone && s.marks.shuttingDown && s.passed(m.steps.since+deletionTimeoutAtShutdown):
		s.log(Line{Kind: stillDeleting, Name: m.path().description})
		s.vacate(m, Absent, None)
		return
	case op == DeleteSession:
		s.runDeletion(m, m.site(), &m.steps)
		return
	}
	s.run(&m.steps, Action{Site: m.site()})
}

func (s *State) logoutStepEnded(m *Member, e *Event) {
	next := func(op Op) { m.steps.next(op, s.now) }
	switch {
	case e.Op == ReleaseKey:
		if e.Err != nil {
			s.log(Line{Kind: keyLeft, Why: Why{Err: e.Err}})
		}
		next(RemoveQueue)
	case e.Err == ErrSessionWaits:
		s.deferDeletion(&m.steps)
	case e.Err != nil:
		if !s.retry(&m.steps, Tick, busyTimeout) {
			s.retry(&m.steps, retryDelay, 0)
			s.fail(e)
			// There may be layers that could not be seen.
			if s.phase == Dismantling && s.main.op == None {
				s.main.next(FailAllQueues, s.now)
			}
		}
		// The session may be under a queue that could not be seen.
		if e.Op == DeleteSession {
			m.steps.op, m.detached = CheckQueueUnused, Unknown
		}
	case e.Op == CheckQueueUnused && e.Yes:
		next(ReleaseKey)
	case e.Op == CheckQueueUnused:
		m.steps.op = RemoveQueue
	case e.Op == RemoveQueue:
		m.detached, m.steps.op = Yes, DeleteSession
	case e.Op == DeleteSession && e.Yes:
		m.path().description = e.Text
		next(CheckSessionGone)
	case e.Op == CheckSessionGone && !e.Yes:
		s.retry(&m.steps, Tick/2, 0)
	default:
		// A target that takes each login and then offers no swap must not fill the log.
		if e.Op == CheckSessionGone && s.phase == Dismantling && (s.login.pause == 0 || s.markedDown()) {
			s.log(Line{Kind: deleted, Name: m.path().description})
		}
		s.vacate(m, Absent, None)
	}
}
