package machine

import (
	"time"

	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/sabotage"
	"ramswap/internal/plumbing/size"
)

// gatherTimeout is how long a mirror's first target waits for logins that are under way. Those that make it
// need no filling, and their sizes count.
const gatherTimeout = 10 * time.Second

func (s *State) wait() {
	r := &s.record.report
	switch {
	case !s.recordRead() || !s.marks.known:
	case s.markedDown():
		s.enter(Restoring, RestoreHost)
		s.restore()
	case s.mayLogIn() && (s.marks.Wake || s.due(s.login.nextTry)):
		if r.Status != StatusWaiting || s.marks.Wake {
			s.login.pause = 0
			r.set(StatusWaiting, Why{Err: errLoggingIn})
		}
		s.enter(Connecting, SetMark)
		s.connect()
	case r.Drained && r.Status == StatusDraining:
		r.set(StatusWaiting, Why{Err: errDrained})
	}
}

// connect goes from nothing to the members that the swap starts with.
func (s *State) connect() {
	switch op := s.main.op; {
	case s.markedDown():
		s.giveUpTry()
	case op == SetMark && !s.marks.Wake && !s.main.started:
		s.main.next(LoadConfig, s.now)
		s.connect()
	case op == SetMark:
		// The command takes the mark's removal to mean that the record is about this try.
		if s.recorded() {
			s.run(&s.main, Action{Mark: WakeMark})
		}
	case op == LoadConfig:
		s.takeConfig()
	case op == PrepareHost:
		s.run(&s.main, Action{Config: s.settings.declared})
	default:
		s.gather()
	}
}

func (s *State) takeConfig() {
	switch c := &s.settings; {
	case !s.configReadSince(s.main.since):
	case c.badConfig != nil:
		s.upFailed(Why{Err: c.badConfig})
	case !c.config.Declared:
		s.upFailed(Why{Err: errUndeclaredSwap, Wording: withName, Name: s.options.Name})
	default:
		c.declared, c.inForce, c.reloadAt, c.forCommand = c.config, c.config, 0, false
		s.main.next(PrepareHost, s.now)
		s.connect()
	}
}

func (s *State) logInToAll() {
	area, r := &s.settings.declared.Area, &s.record.report
	s.count, s.firstClaimAt, s.shape, s.hole = 0, 0, Shape{Encrypted: area.Encrypt}, 0
	if area.Mirrored() {
		s.shape.Members = len(area.Targets)
	}
	for i := range r.Members {
		before := r.Members[i]
		r.Members[i] = MemberReport{}
		if i >= len(area.Targets) {
			continue
		}
		name, m := area.Targets[i].Name, &s.slots[0]
		if area.Stacked() {
			m = &s.slots[i+1]
		}
		switch {
		case before.Name != name:
			r.Members[i] = MemberReport{Name: name, Status: CopyMissing, Why: Why{Err: errLoggingIn}}
		case before.Status != CopyMissing:
			r.Members[i] = MemberReport{Name: name, Status: CopyMissing, Why: Why{Err: errLoggingIn}, Drained: before.Drained}
		default:
			r.Members[i] = before
		}
		s.list(m)
		s.takeTarget(m, name)
		s.beginLogin(m, CheckRoute)
	}
}

// gather waits for the first logins.
func (s *State) gather() {
	claimed, failed := 0, 0
	var telling *Member
	for i := range s.members() {
		switch m := s.members()[i]; {
		case m.phase == Claimed:
			claimed++
		case m.err != nil:
			if failed++; telling == nil || MoreTelling(m.err.Cause, telling.err.Cause) {
				telling = m
			}
		}
	}
	if claimed > 0 && s.firstClaimAt == 0 {
		s.firstClaimAt = s.now
	}
	switch {
	case failed == s.count && s.mirrored():
		s.upFailed(Why{Err: telling.err, Wording: noTargetOffers, Name: s.nameOf(telling)})
	case failed == s.count:
		s.upFailed(Why{Err: telling.err})
	case claimed+failed == s.count || claimed > 0 && s.passed(s.firstClaimAt+gatherTimeout):
		s.enter(Building, ApplySettings)
		s.build()
	}
}

// build goes from claimed disks to swapon.
func (s *State) build() {
	declared := s.settings.declared
	a := Action{Config: declared}
	switch op := s.main.op; {
	case op == SwapOn && s.main.started:
		return
	case s.markedDown():
		s.giveUpTry()
		return
	case s.watch.doom.IsSet():
		if s.watch.health == Lost {
			s.upFailed(s.watch.doom)
		}
		return
	case op == ApplySettings && !s.main.started && s.idle(op, 0):
		s.settings.applying = declared
	case op == RaiseLayers:
		if !s.rescue.joined {
			return
		}
		a.Size = s.shape.Size
		for slot := range s.slots {
			a.Members[slot] = s.slots[slot].whole()
		}
	case op == Format && !s.placesOpen():
		return
	case op == SwapOn:
		if !s.readyForPages() {
			return
		}
		a.Number = int64(declared.Area.Priority)
	}
	s.run(&s.main, a)
	s.hasPages = s.main.op == SwapOn && s.main.started
}

// watchFirstMembers comes before the layers are raised, since opening one may read from it.
func (s *State) watchFirstMembers() {
	length, usual, remote := size.Bytes(0), size.Bytes(0), false
	if s.hasArray() { // the config may have lost the small disk, and with it the mirror
		length = s.shrinkTo
	}
	for _, m := range s.members() {
		if m.phase == Claimed {
			s.beginWatch(m, Whole)
			m.unused, usual, remote = No, max(usual, m.usualSize), remote || !m.local
			if length == 0 || m.size < length {
				length = m.size
			}
		}
	}
	// A local disk is mostly far larger than the targets' copies, which must fit when they come.
	if !remote && usual > 0 {
		length = min(length, usual)
	}
	s.shape.Size, s.shape.End, s.watch.health = length, length, Sound
}

func (s *State) placesOpen() bool {
	open := true
	for i := range s.members() {
		if m := s.members()[i]; m.whole() && m.place == nil && s.mirrored() {
			if m.steps.op == None {
				m.steps.next(OpenPlace, s.now)
			}
			s.run(&m.steps, Action{Site: m.site()})
			open = false
		}
	}
	return open
}

func (s *State) placeOpened(m *Member, e *Event) {
	m.place, e.Place = e.Place, nil
	m.steps.next(None, s.now)
	if e.Err != nil {
		s.upFailedIfBuilding(e.Err)
	} else if m.place == nil {
		m.phase = Faulty
	}
}

// readyForPages reports whether each disk can be proven, a rescue would have memory to spend, and the record
// tells the next owner which target each queue is on.
func (s *State) readyForPages() bool {
	r := &s.record.report
	r.Fingerprint, r.Drained = s.settings.declared.Fingerprint, false
	ready := s.watch.health == Sound && s.rescue.settled
	for i := s.count - 1; i >= 0; i-- {
		if m := s.members()[i]; m.whole() {
			r.Target = m.path().destination
			ready = ready && (m.path().stamped == Yes || sabotage.FixedLUN)
		}
	}
	if ready {
		s.reportMembers()
	}
	return ready && s.recorded()
}

func (s *State) upStepEnded(e *Event) {
	next := func(op Op) { s.main.next(op, s.now) }
	switch {
	case e.Err != nil:
		s.upFailed(Why{Err: e.Err})
	case e.Op == SetMark:
		next(LoadConfig)
	case e.Op == PrepareHost:
		s.logInToAll()
		next(None)
	case e.Op == ApplySettings:
		next(PinFiles)
	case e.Op == PinFiles:
		s.watchFirstMembers()
		next(RaiseLayers)
	case e.Op == RaiseLayers:
		next(Format)
	case e.Op == Format:
		for i := range s.members() {
			s.members()[i].formatted = true
		}
		next(SwapOn)
	case e.Op == SwapOn:
		s.survey = Survey{Device: e.Text}
		s.swappedOn()
	}
}

func (s *State) swappedOn() {
	s.login, s.shrinkTo, s.surveyedAt = backOff{}, 0, 0
	// An apply during the login tells no owner.
	s.settings.reloadAt, s.settings.areasSeen = s.now, 0
	s.enter(On, None)
	line := Line{Kind: swappedOn}
	for i := range s.members() {
		if m := s.members()[i]; m.whole() {
			line.Sessions[i] = m.path().description
		}
	}
	s.log(line)
}

func (s *State) upFailedIfBuilding(err *fault.Error) {
	if s.phase == Building && !s.hasPages {
		s.upFailed(Why{Err: err})
	}
}

// upFailed ends a try.
func (s *State) upFailed(why Why) {
	r := &s.record.report
	if r.Drained && mayMeanDrained(why.Cause()) && why.Cause() != fault.Drained {
		why = Why{Err: errDrained}
	}
	r.set(StatusWaiting, why)
	s.backOff(&s.login, why.Cause())
	s.giveUpTry()
}

// giveUpTry fails the queues of a swap that has no pages yet, since mkswap may be waiting in one.
func (s *State) giveUpTry() {
	if s.watch.health != Unwatched && !s.hasPages {
		s.lose(Why{Err: errBrokeBeforeSwapon})
	}
	for slot := range s.slots {
		if m := &s.slots[slot]; m.phase == LoggingIn {
			s.beginLogout(m)
		}
	}
	s.enter(Checking, SurveySwap)
	s.runSurvey()
}
