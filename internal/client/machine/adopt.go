package machine

import "ramswap/internal/client/config"

// adopt takes over the live swap of an earlier owner. It waits for neither the config nor the record.
func (s *State) adopt() {
	survey := &s.survey
	s.first, s.count, s.size = 1, max(min(survey.Members, config.MostCopies), 1), survey.Size
	if survey.Queues[0] && survey.Members == 0 {
		s.first = 0
	}
	found := false
	for i := range s.members() {
		found = found || survey.Queues[s.first+i]
	}
	if !found {
		s.noteTrouble(SurveySwap, errNoQueue)
		return
	}
	s.stopWatching()
	for i := range s.members() {
		if m := &s.members()[i]; survey.Queues[m.slot] {
			s.vacate(m, Opening, OpenQueue)
			m.inherited, m.formatted = true, true
		} else {
			s.beginLogout(m)
		}
	}
	s.hasPages, s.watch.health, s.watch.adoptedAt = true, Sound, s.now
	s.enter(On, None)
}

// openStepEnded takes up where the earlier owner has left a member.
func (s *State) openStepEnded(m *Member, e *Event) {
	p := m.path()
	switch {
	// A member that is not in the array was leaving, or its claim may be unfinished.
	case e.Op == OpenPlace && e.Err == nil && e.Place == nil:
		m.unwanted = Why{Err: errDroppedBefore}
		s.opened(m, Outside)
	case e.Err != nil:
		s.fail(e)
		s.retireSession(m)
		m.steps.next(OpenQueue, s.now)
		s.retry(&m.steps, Tick, 0)
	case e.Op == OpenQueue:
		s.takeQueue(m, e)
		p.foundPaused, p.foundFailing = e.QueueFacts.Paused, e.QueueFacts.Failing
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
	if m.steps.next(OpenPlace, s.now); !s.mirrored() {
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
