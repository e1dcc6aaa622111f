package machine

import (
	"ramswap/internal/client/config"
	"ramswap/internal/kernel/srp"
	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/size"
)

// MemberPhase is where one member stands.
type MemberPhase uint8

// The phases from Outside to Dropped are watched.
const (
	// Absent has no queue and no session.
	Absent MemberPhase = iota
	// Opening has the queue of an earlier owner, and nothing else is known of it yet.
	Opening
	LoggingIn
	// Claimed has a queue on a disk that has our key.
	Claimed
	// Outside waits to be added to the mirror.
	Outside
	// TooSmall stays outside, and has given up its claim.
	TooSmall
	Filling
	// Whole holds every page.
	Whole
	// Faulty has been taken out by md.
	Faulty
	// Dropped has had its queue failed, for good. So a disk that has missed a write is never read.
	Dropped
	LoggingOut
)

// Kind says what holds a member's pages.
type Kind uint8

// A remote member is reached over its paths. A local one has none, so it never stalls and needs no proof.
const (
	Remote Kind = iota
	Local
)

// QueryGrace is twice a login's, as in a stall the kernel's workers are at their slowest.
const QueryGrace = 2 * srp.PathQueryTime

// MostPaths is how many sessions one queue can lie on.
const MostPaths = 1

// Member is one holder of the swap's pages: the only one, or one of a mirror's.
type Member struct {
	slot int
	id   string
	// target is as the config last had it, with its fingerprint.
	target      *config.Target
	fingerprint string
	backOff     backOff
	// err is why the last login has failed.
	err *fault.Error
	// queryUntil is when the path query of an interrupted reconnect is sure to have stopped using the session.
	queryUntil Time
	tenure
}

// tenure is what ends with a member's queue.
type tenure struct {
	phase MemberPhase
	kind  Kind
	steps sequence
	paths [MostPaths]Path

	queue, place Handle
	reading      QueueReading
	size         size.Bytes
	instance     uint64
	serial       string
	// unused says that neither swap nor a layer lies on the queue, and detached that the queue lies on no session.
	unused, detached Fact
	// inherited is set if an earlier owner logged in. Version 0.2.0 left no stamps.
	inherited bool
	// formatted is set once mkswap will not overwrite the stamps.
	formatted bool
	// unwanted is why the member is to be dropped, or has been, and ruin why its pages are known to be gone.
	unwanted Why
	ruin     *fault.Error
	// askedAt is when the target asked for its memory, and staying why it cannot have it.
	askedAt Time
	staying stay
}

// path returns the one that carries the member's I/O.
func (m *Member) path() *Path { return &m.paths[0] }

func (m *Member) watched() bool { return m.phase >= Outside && m.phase <= Dropped }

func (m *Member) whole() bool { return m.phase == Whole }

func (m *Member) stalled() bool {
	return m.kind == Remote && (m.path().phase == PathStalled || m.path().phase == PathReattaching)
}

// Handles returns the files that a slot's readings come from. Any may be nil.
func (s *State) Handles(slot int) (queue, session, place Handle) {
	m := &s.slots[slot]
	return m.queue, m.path().session, m.place
}

// vacate ends a member's tenure. The session is closed once no job has it.
func (s *State) vacate(m *Member, phase MemberPhase, first Op) {
	s.close(&m.queue)
	s.close(&m.place)
	s.retireSession(m)
	retired := m.path().retired
	m.tenure = tenure{phase: phase}
	m.path().retired = retired
	m.steps.next(first, s.now)
}

// tend takes a member's own sequence on.
func (s *State) tend(m *Member) {
	if m.phase == Absent && m.path().retired == nil && s.phase != On && s.idle(LogIn, m.slot) {
		return
	}
	s.closeRetiredSession(m)
	if s.running(LogIn, m.slot) == LogIn && (s.exiting || !m.steps.started || m.steps.op != LogIn) {
		s.emit(Action{Op: InterruptLogin, Slot: m.slot})
	}
	switch {
	case m.phase == Absent:
		s.logInAgainIfDue(m)
	case m.phase == LoggingIn || m.phase == Opening || m.path().phase == PathReattaching:
		s.runConnectStep(m)
	case m.phase == LoggingOut:
		s.runLogoutStep(m)
	}
}

func (s *State) memberStepEnded(m *Member, e *Event) {
	switch {
	case m.phase == Opening:
		s.openStepEnded(m, e)
	case m.phase == LoggingIn:
		s.loginStepEnded(m, e)
	case m.phase == LoggingOut:
		s.logoutStepEnded(m, e)
	case m.path().phase == PathReattaching:
		s.reattachStepEnded(m, e)
	default:
		s.mirrorStepEnded(m, e)
	}
}

// allKnown reports whether each member of an earlier owner has been opened. Until then none counts as missing.
func (s *State) allKnown() bool { return !s.anyIs(Opening) }

func (s *State) anyIs(phase MemberPhase) bool {
	for slot := range s.slots {
		if s.slots[slot].phase == phase {
			return true
		}
	}
	return false
}

// isLast reports whether the pages would go with a member.
func (s *State) isLast(m *Member) bool {
	for slot := range s.slots {
		if other := &s.slots[slot]; other != m && other.whole() {
			return false
		}
	}
	return m.whole()
}

func (s *State) noteReadings(r *Readings) {
	s.marks.noteVersion(r.MarksVersion, s.now)
	for slot := range s.slots {
		m, reading := &s.slots[slot], &r.Slots[slot]
		if m.phase == Absent {
			continue
		}
		m.reading = reading.Queue
		m.path().clogged = m.path().clogged && m.reading.Busy != No
		s.noteLink(m, &reading.Link)
		s.noteStanding(m, reading.Standing)
	}
}
