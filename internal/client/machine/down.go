package machine

// beginDismantling is for swap that is known to be off. It ends the watch, and with it all I/O.
func (s *State) beginDismantling() {
	s.hasPages = false
	s.stopWatching()
	for slot := range s.slots {
		m := &s.slots[slot]
		if m.phase != LoggingOut && (m.phase != Absent || s.hasLeftovers(slot)) {
			// Its logout is not permitted until the layers have gone.
			s.vacate(m, LoggingOut, CheckQueueUnused)
		}
		s.dismissLeftovers(m)
	}
	s.enter(Dismantling, FailAllQueues)
}

// dismantle removes what lay under the swap, from the top down.
func (s *State) dismantle() {
	switch s.main.op {
	case FailAllQueues:
		// A move would undo the failure.
		moving := false
		for site := range Sites {
			moving = moving || s.movesQueue(site)
		}
		if !moving {
			s.run(&s.main, Action{})
		}
	case RemoveLayers:
		if s.idle(AddSpare, 0) && !s.preparesLift() {
			s.run(&s.main, Action{})
		}
	case LeaveProfile:
		s.run(&s.main, Action{})
	default:
		if !s.anyIs(LoggingOut) && !s.anySpareLeft() {
			s.trouble = nil
			s.enter(Waiting, None)
			s.wait()
			return
		}
	}
	s.surveyIfDue()
}

func (s *State) dismantleStepEnded(e *Event) {
	switch {
	case e.Err != nil && e.Op != LeaveProfile:
		if !s.retry(&s.main, Tick, busyTimeout) {
			s.retry(&s.main, retryDelay, 0)
			s.fail(e)
		}
	case e.Op == FailAllQueues:
		s.main.next(RemoveLayers, s.now)
	case e.Op == RemoveLayers:
		for slot := range s.slots {
			s.slots[slot].unused = Yes
		}
		// The host's other swap may be in use for long.
		if s.main.next(LeaveProfile, s.now); s.marks.shuttingDown {
			s.main.next(None, s.now)
		}
	default:
		s.main.next(None, s.now)
	}
}

// restore puts the host back. At shutdown it leaves what is slow to undo.
func (s *State) restore() {
	switch {
	case s.record.report.Status == StatusDown && !s.main.started:
		s.enter(Down, None)
	case !s.rescue.inLedger && s.idle(SurveySwap, 0):
		s.run(&s.main, Action{Yes: s.marks.shuttingDown})
	}
}

func (s *State) restoreStepEnded(e *Event) {
	if e.Err != nil {
		s.fail(e)
		s.retry(&s.main, retryDelay, 0)
		return
	}
	c, r := &s.settings, &s.record.report
	c.vetoed, c.vetoAt, c.limitsBack = false, 0, true
	switch {
	case s.marks.shuttingDown:
		r.set(StatusDown, Why{Err: errDownForShutdown})
	case r.Why.Cause() == errSomeoneSwappedOff.Cause:
		r.set(StatusDown, Why{Err: errSomeoneSwappedOff, Wording: upMends})
	default:
		r.set(StatusDown, Why{Err: errTakenDown})
	}
	s.enter(Down, None)
}
