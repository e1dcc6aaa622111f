package machine

// adopt takes over the live swap of an earlier owner. It waits for neither the config nor the record.
func (s *State) adopt() {
	survey := &s.survey
	// With no array, a further queue is that of a member which was about to join.
	carries := func(slot int) bool {
		return survey.Queues[slot] && (survey.Members > 0 || slot == 0 || slot == 1 && !survey.Queues[0])
	}
	found := false
	for slot := range s.slots {
		found = found || carries(slot)
	}
	if !found {
		s.noteTrouble(SurveySwap, errNoQueue)
		return
	}
	s.stopWatching()
	s.count, s.shape, s.hole = 0, survey.Shape, 0
	for slot := range s.slots {
		m := &s.slots[slot]
		if carries(slot) && s.hasPlaceFor(slot) {
			s.list(m)
			s.vacate(m, Opening, OpenQueue)
			m.inherited, m.formatted = true, true
		} else if slot > 0 && s.hasArray() || s.hasLeftovers(slot) {
			s.beginLogout(m)
		}
		s.dismissLeftovers(m)
	}
	s.hasPages, s.watch.health, s.watch.adoptedAt = true, Sound, s.now
	s.enter(On, None)
}

func (s *State) hasLeftovers(slot int) bool {
	for path := range MostPaths {
		if s.survey.Sessions[SiteOf(slot, path)] {
			return true
		}
	}
	return s.survey.Queues[slot]
}

// openStepEnded takes up where the earlier owner has left a member.
func (s *State) openStepEnded(m *Member, e *Event) {
	switch {
	// A member that is not in the array was leaving, or its claim may be unfinished.
	case e.Op == OpenPlace && e.Err == nil && e.Place == nil:
		m.unwanted = Why{Err: errDroppedBefore}
		s.opened(m, Outside)
	case e.Err != nil:
		s.fail(e)
		m.path().retire()
		m.steps.next(OpenQueue, s.now)
		s.retry(&m.steps, Tick, 0)
	case e.Op == OpenQueue:
		s.takeQueue(m, e)
		if e.QueueFacts.Attached {
			s.activate(m, e.QueueFacts.Path)
		}
		s.hole = max(s.hole, m.layout.Hole)
		m.path().foundPaused, m.path().foundFailing = e.QueueFacts.Paused, e.QueueFacts.Failing
		if m.steps.next(OpenSession, s.now); m.detached == Yes {
			s.openPlace(m)
		}
	case e.Op == OpenSession:
		s.takeSession(m, e)
		s.openPlace(m)
	default:
		m.place, e.Place = e.Place, nil
		if e.Yes {
			s.opened(m, Whole)
		} else {
			s.opened(m, Filling)
		}
	}
}

func (s *State) openPlace(m *Member) {
	if m.steps.next(OpenPlace, s.now); !s.hasArray() {
		s.opened(m, Whole)
	}
}

func (s *State) opened(m *Member, phase MemberPhase) {
	p := m.path()
	m.steps.next(None, s.now)
	s.beginWatch(m, phase)
	p.mayReconnect = true // the earlier owner may have been killed before it stopped that
	switch {
	case p.foundFailing:
		m.phase, m.unwanted = Dropped, Why{Err: errDroppedBefore}
		s.watch.foundFailed = true
		p.phase, p.clogged = PathFailed, true
		s.wantSweep(p)
	case p.foundPaused || p.session == nil:
		s.watch.stallInherited = s.watch.health != Stalled || s.watch.stallInherited
		s.stall(m, true)
	}
}
