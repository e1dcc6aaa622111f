package machine

import (
	"cmp"

	"ramswap/internal/client/config"
	"ramswap/internal/kernel/scsi"
	"ramswap/internal/kernel/srp"
	"ramswap/internal/plumbing/address"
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

// QueryGrace is twice a login's, as in a stall the kernel's workers are at their slowest.
const QueryGrace = 2 * srp.PathQueryTime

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
	// retiring is set if the config no longer has the member.
	retiring bool
	// fillUnfinished is set from when a fill begins until one has ended whole.
	fillUnfinished bool
	// The queue lies on the active path. The others are spares.
	paths  [MostPaths]Path
	active int
	tenure
}

// tenure is what ends with a member's queue.
type tenure struct {
	phase MemberPhase
	steps sequence
	// local is set for a disk of this host's own. Its one path is the device, which can neither reconnect nor be reset.
	local  bool
	search search
	// layout has the pieces under the queue, and offer those that the target has.
	layout Layout
	offer  Offer
	resize resize
	move   move
	// usualSize is what a local disk remembers of the swap's.
	usualSize size.Bytes
	service   address.GUID
	// fullness is what the target is told of the disk's use, since fullnessAt.
	fullness   scsi.Fullness
	fullnessAt Time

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
	ruinedAt Time
	// askedAt is when the target asked for its memory, and staying why it cannot have it.
	askedAt Time
	staying stay
}

// path returns the one that carries the member's I/O.
func (m *Member) path() *Path { return &m.paths[m.active] }

func (m *Member) site() int { return SiteOf(m.slot, m.active) }

func (s *State) pathAt(site int) *Path { return &s.slots[SlotOf(site)].paths[PathOf(site)] }

func (m *Member) watched() bool { return m.phase >= Outside && m.phase <= Dropped }

func (m *Member) whole() bool { return m.phase == Whole }

func (m *Member) stalled() bool {
	phase := m.path().phase
	return phase == PathStalled || phase == PathReattaching || phase == PathMoving
}

// Handles returns the files that a slot's readings come from. Any may be nil.
func (s *State) Handles(slot int) (queue, place Handle, sessions [MostPaths]Handle) {
	m := &s.slots[slot]
	for i := range m.paths {
		sessions[i] = m.paths[i].session
	}
	return m.queue, m.place, sessions
}

// vacate ends a member's tenure. The session is closed once no job has it.
func (s *State) vacate(m *Member, phase MemberPhase, first Op) {
	s.close(&m.queue)
	s.close(&m.place)
	if m.path().reset(); phase == Absent {
		m.path().left = config.Way{}
	}
	for i := range m.paths {
		if p := &m.paths[i]; i != m.active {
			s.dismiss(p)
			p.way, p.left = config.Way{}, cmp.Or(p.way, p.left)
		}
	}
	m.tenure = tenure{phase: phase}
	m.steps.next(first, s.now)
}

// tend takes a member's own sequence on.
func (s *State) tend(m *Member) {
	s.tendSpares(m)
	if m.phase == Absent && m.path().retired == nil && s.phase != On && s.idle(LogIn, m.site()) {
		return
	}
	s.closeRetiredSession(m.site())
	if s.running(LogIn, m.site()) == LogIn && (s.exiting || !m.steps.started || m.steps.op != LogIn) {
		s.emit(Action{Op: InterruptLogin, Site: m.site()})
	}
	switch {
	case m.phase == Absent:
		s.logInAgainIfDue(m)
	case m.phase == LoggingIn || m.phase == Opening || m.path().phase == PathReattaching || m.path().phase == PathMoving:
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
	case m.path().phase == PathMoving:
		s.moveStepEnded(m, e)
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
		s.noteLink(m, &reading.Links[m.active])
		for i := range m.paths {
			if p := &m.paths[i]; i != m.active && p.session != nil {
				p.link = reading.Links[i]
			}
		}
		s.noteStanding(m, reading.Standing)
	}
}
