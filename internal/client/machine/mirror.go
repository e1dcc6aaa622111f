package machine

import (
	"time"

	"ramswap/internal/plumbing/size"
)

const (
	settleInterval = 2 * time.Second
	// fillTimeout bounds the wait for md to begin a fill, since the workload may be held meanwhile.
	fillTimeout = 10 * time.Second
	// returnDelay gives a draining target time to free the disk before we knock again.
	returnDelay = 10 * time.Second
)

// mirror is what is known of the array.
type mirror struct {
	// settled says that it is frozen, and has only whole members, all of which may be read.
	settled  bool
	settleAt Time
	// changedAt is when a member last came, went or became whole.
	changedAt Time
}

func (s *State) arrayChanged() { s.mirror = mirror{changedAt: s.now} }

// noteStanding keeps the last one if md's cannot be read.
func (s *State) noteStanding(m *Member, standing Standing) {
	switch {
	case m.place == nil || m.phase != Filling && m.phase != Whole:
	case standing == MarkedFaulty || standing == NotInArray:
		m.phase = Faulty
	case standing == InSync && m.phase == Filling:
		m.phase, m.backOff, m.unwanted = Whole, backOff{}, Why{}
		// A short fill can end before it is seen to begin.
		if m.steps.op == StartFill || m.steps.op == CheckFill {
			s.fillBegun(m)
		}
		m.fillUnfinished = false
		s.arrayChanged()
	}
}

// tendMirror takes members into the array and out of it.
func (s *State) tendMirror() {
	if s.phase != On || !s.mirrored() && !s.hasArray() || s.watch.doom.IsSet() || !s.allKnown() {
		return
	}
	for i := range s.members() {
		if m := s.members()[i]; m.phase == Claimed {
			s.beginWatch(m, Outside)
			m.formatted = true
		}
	}
	// To change the array, md may stop all I/O until the last has ended. No rescue frees a task that waits there.
	if s.watch.health != Sound {
		return
	}
	awaited := false
	for _, m := range s.members() {
		s.tendPlace(m)
		awaited = awaited || m.askedAt != 0 && s.isLast(m)
	}
	if s.hasArray() && !s.mirror.settled && s.passed(s.mirror.settleAt) {
		s.start(Action{Op: SettleArray, Number: int64(s.count), Yes: awaited})
	}
}

func (s *State) tendPlace(m *Member) {
	switch op := m.steps.op; {
	case m.phase == Dropped && op == None && m.reading.Busy == No:
		m.steps.next(RemoveMember, s.now)
	case m.phase != Outside || m.unwanted.IsSet():
	case m.layout.Hole != s.hole || s.keeper() != nil:
		m.unwanted = Why{Err: errLeftForResize}
	case m.size < s.shape.Size:
		// The claim is given up, so that the target may resize the disk.
		m.phase, m.path().keyDue = TooSmall, false
		m.steps.next(ReleaseKey, s.now)
	case s.mirror.settled && s.idle(AddSpare, m.site()) && !s.change.reshapes():
		m.phase, m.unused = Filling, No
		m.steps.next(AddSpare, s.now)
		s.arrayChanged()
	}
	switch op := m.steps.op; {
	case !m.watched() || op == None || m.stalled():
	case (op == StartFill || op == CheckFill) && !m.steps.started && s.passed(m.steps.since+fillTimeout):
		s.joinFailed(m, Why{Err: errFillNotBegun, Wording: withName, Name: s.nameOf(m)})
	// Linux 6.12 stops all I/O to the array while it starts the thread that fills the spare, and with no memory
	// free that would wait for swap for ever. So a fill begins under the rescue.
	case op == StartFill && !s.hasRoom():
	default:
		s.run(&m.steps, Action{Site: m.site(), Size: s.fillSpeed()})
	}
}

// wantsRoom reports whether a fill is about to begin.
func (s *State) wantsRoom() bool {
	for i := range s.members() {
		if op := s.members()[i].steps.op; op == StartFill || op == CheckFill {
			return true
		}
	}
	return s.running(StartFill, 0) == StartFill
}

func (s *State) joinFailed(m *Member, why Why) {
	s.log(Line{Kind: failure, Why: why})
	m.unwanted = why
	m.steps.next(None, s.now)
}

func (s *State) fillBegun(m *Member) {
	if m.fillUnfinished {
		s.record.report.Counts.RestartedFills++
	}
	m.fillUnfinished = true
	s.log(Line{Kind: filling, Name: s.nameOf(m), Text: m.path().description})
	m.steps.next(None, s.now)
	s.arrayChanged()
}

func (s *State) mirrorStepEnded(m *Member, e *Event) {
	switch {
	case e.Op == OpenPlace:
		s.placeOpened(m, e)
	case e.Op == ReleaseKey:
		s.complain(e)
		m.steps.next(None, s.now)
	case e.Op == RemoveMember && e.Err != nil:
		if !s.retry(&m.steps, Tick, busyTimeout) {
			s.complain(e)
		}
	case e.Op == RemoveMember:
		s.memberRemoved(m)
	case e.Err != nil:
		s.joinFailed(m, Why{Err: e.Err})
	case e.Op == AddSpare:
		m.place, e.Place = e.Place, nil
		m.steps.next(StartFill, s.now)
	case e.Op == StartFill:
		m.steps.next(CheckFill, s.now)
	case e.Yes:
		s.fillBegun(m)
	default:
		s.retry(&m.steps, Tick/5, 0)
	}
}

// memberRemoved backs off, since a target that takes each login and then fails must not be filled over and over.
func (s *State) memberRemoved(m *Member) {
	s.backOff(&m.backOff, m.unwanted.Cause())
	if m.unwanted.Err == errCopyDrained {
		m.backOff.nextTry = s.now + returnDelay
	}
	s.reportMember(m)
	s.beginLogout(m)
	s.arrayChanged()
}

func (s *State) noteArray(e *Event, began Time) {
	s.complain(e)
	if began < s.mirror.changedAt {
		return
	}
	s.mirror.settleAt = s.now + settleInterval
	if e.Err != nil {
		return
	}
	s.mirror.settled = e.Array.Settled
	for i := range s.members() {
		m := s.members()[i]
		if m.phase == Filling && m.steps.op == None && !e.Array.Filling && !m.unwanted.IsSet() {
			m.unwanted = Why{Err: errFillCutShort}
		}
	}
}

// fillSpeed is 0 if the config does not say.
func (s *State) fillSpeed() size.Bytes {
	if c := s.settings.inForce; c != nil {
		return c.Area.FillSpeed
	}
	return 0
}
