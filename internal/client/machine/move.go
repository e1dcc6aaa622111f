package machine

// A queue gets a new table only while it is paused and its disk is proven, since a new table forgets a pause.

// move is one that a member is to make.
type move struct {
	// op is MoveQueue, onto other pieces, or LiftQueue, which puts an array between the swap and the disk.
	op     Op
	layout Layout
	// toSpare is for a path that the config no longer has.
	toSpare bool
	// paused is how the move has left the queue.
	paused bool
}

func (v move) wanted() bool { return v.op != None || v.toSpare }

// wantsMove is false once the stall has become a real one. The move is then asked for anew.
func (s *State) wantsMove(m *Member) bool {
	p := m.path()
	return m.move.wanted() && p.deliberate && p.brokenAt == 0 && s.now-p.stalledAt < 2*moveTimeout && m.whole()
}

func (s *State) beginMove(m *Member) {
	switch p := m.path(); {
	case !p.paused || p.sweepDue || !s.idle(Heartbeat, m.site()):
	case m.move.toSpare:
		s.takeOver(m)
	case m.steps.op == None:
		p.phase = PathMoving
		m.steps.next(m.move.op, s.now)
	}
}

func (s *State) movesQueue(site int) bool {
	op := s.running(MoveQueue, site)
	return op == MoveQueue || op == LiftQueue
}

// moving lasts until it is known again what the queue is, and what it lies on.
func (s *State) moving(m *Member) bool {
	p, spare := m.path(), m.takingOver()
	return s.movesQueue(m.site()) || p.phase == PathMoving && (m.steps.started || m.steps.op != m.move.op) ||
		spare != nil && (spare.steps.op == OpenQueue || spare.steps.op == MoveQueue && spare.steps.started)
}

// moveStepEnded goes by what the kernel has afterwards, whatever the move has said.
func (s *State) moveStepEnded(m *Member, e *Event) {
	p := m.path()
	s.complain(e)
	switch {
	case e.Op == MoveQueue || e.Op == LiftQueue:
		if e.Err != nil {
			s.change.notBefore = s.now + changeRetry
		}
		m.steps.next(OpenQueue, s.now)
		return
	case e.Op == OpenSession && e.Err != nil: // it has gone, and is made anew
	case e.Err != nil:
		s.retry(&m.steps, Tick, 0)
		return
	case e.Op == OpenQueue:
		if e.QueueFacts.Layout != m.layout {
			p.retire()
			m.offer = Offer{}
		}
		s.takeQueue(m, e)
		if m.move.paused, s.hole = e.QueueFacts.Paused, m.layout.Hole; e.QueueFacts.UnderArray && !s.hasArray() {
			s.shape.Members = 1
			s.arrayChanged()
		}
	case e.Op == OpenSession:
		s.takeSession(m, e)
	default:
		m.place, e.Place = e.Place, nil
	}
	switch {
	case e.Op == OpenQueue && p.session == nil && m.detached == No:
		m.steps.next(OpenSession, s.now)
	case e.Op != OpenPlace && m.place == nil && s.hasArray():
		m.steps.next(OpenPlace, s.now)
	default:
		s.moved(m)
	}
}

func (s *State) moved(m *Member) {
	p, paused := m.path(), m.move.paused
	m.steps.next(None, s.now)
	if m.move = (move{}); !paused && p.session != nil {
		s.resumed(m)
		return
	}
	began := p.stalledAt
	s.stall(m, p.session == nil)
	p.deliberate, p.stalledAt, p.paused = true, began, paused
}
