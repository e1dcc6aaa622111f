package machine

import (
	"cmp"
	"math"
	"slices"
	"time"

	"ramswap/internal/client/config"
	"ramswap/internal/kernel/scsi"
	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/sabotage"
)

const (
	// A login succeeds before its disk has arrived, and also when there is none.
	diskTimeout = 15 * time.Second
	// twinWait is how long a host that our login has pushed out takes to reconnect, with room to spare.
	twinWait = 15 * time.Second
)

// beginLogin goes from nothing to a queue on a disk that we have claimed.
func (s *State) beginLogin(m *Member, first Op) {
	s.vacate(m, LoggingIn, first)
	m.active, m.err, m.unused, m.paths[0].phase = 0, nil, Yes, PathConnecting
}

// logInAgainIfDue brings back a mirror's missing member.
func (s *State) logInAgainIfDue(m *Member) {
	if s.phase == On && s.mirrored() && s.isMember(m) && !m.retiring && s.watch.health != Lost && !s.leaving.begun && s.mayLogIn() &&
		s.passed(m.backOff.nextTry) && !m.hasSpares() && s.keeper() == nil {
		s.beginLogin(m, LoadConfig)
	}
}

func (s *State) isMember(m *Member) bool { return slices.Contains(s.members(), m) }

// hurryMembers has the missing ones try again now.
func (s *State) hurryMembers() {
	for slot := range s.slots {
		m := &s.slots[slot]
		m.backOff.nextTry, m.search = 0, search{askedAt: s.now}
		for i := range m.paths {
			m.paths[i].backOff = backOff{}
		}
	}
}

// runConnectStep starts the next job of a first login, of a login for waiting pages, or of an adoption.
func (s *State) runConnectStep(m *Member) {
	p := m.path()
	a := Action{Site: m.site(), Handle: p.session}
	switch m.steps.op {
	case LoadConfig:
		s.findTarget(m)
		return
	case None:
		s.awaitTwin(m)
		return
	case CheckRoute, LogIn:
		a.Target, a.Number = m.target, s.sessions()
		if m.hasSpares() { // they have the other ways
			a.Way = p.way
		}
	case OpenSession:
		if p.retired != nil {
			return
		}
		a.Text, a.Layout = p.destination, m.layout
	case DeleteSession:
		a.Way = p.way
	case CreateQueue:
		a.Text, a.Layout = m.serial, m.layout
	case MoveQueue, LiftQueue:
		if a.Layout = m.layout; p.phase == PathMoving {
			a.Layout, a.Former = m.move.layout, p.session
		}
	case TuneDisk:
		a.Target = m.target
	case RegisterKey:
		a.Answer = scsi.NoAnswer
	case ReadStamps:
		a.Number = int64(m.instance)
	case Heartbeat:
		a.Beat = p.beat
	}
	s.run(&m.steps, a)
}

// findTarget lets a target that was replaced join under its old name. If the config is no help, the last login stands.
func (s *State) findTarget(m *Member) {
	// Reading the config can block on swap, and a stalled swap may be waiting for this login.
	fresh := s.configReadSince(m.steps.since)
	if !fresh && (s.settings.config == nil || !s.due(m.steps.since+workerTimeout)) || !s.due(m.steps.notBefore) || !s.membersNamed() {
		return
	}
	name := s.nameOf(m)
	s.takeTarget(m, name)
	switch why := s.sharesHost(m); {
	case m.target == nil && s.settings.badConfig != nil:
		s.connectFailed(m, Why{Err: s.settings.badConfig})
	case m.target == nil:
		s.connectFailed(m, Why{Err: errUndeclaredTarget, Wording: withName, Name: name})
	case why.IsSet():
		s.connectFailed(m, why)
	default:
		m.steps.next(CheckRoute, s.now)
	}
}

func (s *State) takeTarget(m *Member, name string) {
	if c := s.settings.config; c != nil {
		for i := range c.Holders {
			if c.Holders[i].Name == name {
				s.retarget(m, &c.Holders[i], c.Fingerprints[i])
			}
		}
	}
}

// retarget forgets the ways that were found under an older config.
func (s *State) retarget(m *Member, t *config.Target, fingerprint string) {
	if m.target != t {
		m.target, m.fingerprint, m.search = t, fingerprint, search{askedAt: s.now}
	}
}

// sharesHost repeats a check of the config's, since the other members may be from an earlier one.
func (s *State) sharesHost(m *Member) Why {
	for i := range s.members() {
		other := s.members()[i]
		if r := s.reportOf(other); m.target != nil && !m.target.IsLocal() && other != m && !other.retiring && other.watched() && other.phase != Dropped && r.Service == m.target.Service {
			return Why{Err: errSameHost, Wording: sameHost, Name: r.Name}
		}
	}
	return Why{}
}

func (s *State) connectFailed(m *Member, why Why) {
	if m.phase != LoggingIn {
		s.reattachFailed(m, why)
		return
	}
	r := s.reportOf(m)
	r.Drained = r.Drained || why.Cause() == fault.Drained
	r.Why = why
	if r.Drained && s.mirrored() && mayMeanDrained(why.Cause()) {
		r.Why = Why{Err: errCopyDrained}
	}
	m.err = why.Err
	s.backOff(&m.backOff, why.Cause())
	s.beginLogout(m)
}

// mayMeanDrained is also true of a refusal, since a drained client and an undeclared one get the same.
func mayMeanDrained(cause fault.Cause) bool {
	return cause == fault.Drained || cause == fault.ACLMismatch || cause == fault.NoDisk
}

// sessionStepEnded takes the steps from a target to an open session, which all logins share. It reports whether
// the session is open.
func (s *State) sessionStepEnded(m *Member, e *Event) bool {
	p := m.path()
	switch {
	case e.Op == OpenSession && e.Err != nil && e.Err.Cause == fault.NoDisk && s.retry(&m.steps, Tick/2, diskTimeout):
		// Under scsi_mod.scan=manual a login looks for no disk.
		if !p.scanned && s.passed(m.steps.since+diskTimeout/5) {
			p.scanned = s.start(Action{Op: ScanForDisk, Site: m.site()})
		}
	case e.Err != nil:
		s.connectFailed(m, Why{Err: e.Err})
	case e.Op == CheckRoute:
		// A local obstacle has gone, and is no longer the reason.
		if r := &s.record.report; r.Status == StatusWaiting && isLocal(r.Why.Cause()) && !s.mirrored() {
			r.Why = Why{Err: errLoggingIn}
		}
		m.steps.next(LogIn, s.now)
	case e.Op == LogIn:
		p.destination, p.way, p.scanned = e.DiskFacts.Destination, e.DiskFacts.Way, false
		m.steps.next(OpenSession, s.now)
	default:
		s.takeSession(m, e)
		s.reportOf(m).DiskTimeout = e.DiskFacts.Timeout
		return true
	}
	return false
}

func (s *State) loginStepEnded(m *Member, e *Event) {
	p := m.path()
	next := func(op Op) { m.steps.next(op, s.now) }
	switch {
	case e.Op == CheckRoute || e.Op == LogIn || e.Op == OpenSession:
		if s.sessionStepEnded(m, e) {
			if m.layout, m.usualSize = e.DiskFacts.Layout, e.DiskFacts.Size; s.phase == On {
				m.layout.Hole = s.hole
			}
			next(Identify)
		}
	case e.Op == TuneDisk:
		s.complain(e)
		next(RegisterKey)
	case e.Ruin != nil:
		s.connectFailed(m, Why{Err: errDiskWentAway})
	case e.Err != nil:
		s.connectFailed(m, Why{Err: e.Err})
	case e.Op == Identify && e.DiskFacts.LeftInUse:
		m.serial = e.DiskFacts.Serial
		s.log(Line{Kind: awaitingTwin})
		next(None)
	case e.Op == Identify:
		m.serial = e.DiskFacts.Serial
		next(CreateQueue)
	case e.Op == CreateQueue:
		next(OpenQueue)
	// The queue now pins a device number, which must still be that of the disk that was identified.
	case e.Op == OpenQueue && (!e.QueueFacts.Attached || p.link.State == LinkRemoved):
		s.connectFailed(m, Why{Err: errDiskWentAway})
	case e.Op == OpenQueue:
		s.takeQueue(m, e)
		next(TuneDisk)

	// We register and then read the bit. The target sets the bit and then reads the keys, so the two cannot cross.
	case e.Op == RegisterKey:
		next(CheckKeys)
	case e.Op == CheckKeys:
		p.beat = Beat{Ask: true}
		next(Heartbeat)
	case e.DiskFacts.Closing && !sabotage.Without(sabotage.Handshake):
		s.connectFailed(m, Why{Err: errDrained})
	case !p.beat.Fence:
		// A write of the disk's last swapon must not land on the next one's pages.
		p.beat = Beat{Fence: true}
		next(Heartbeat)
	default:
		s.claimed(m)
	}
}

func (s *State) claimed(m *Member) {
	m.phase = Claimed
	m.steps.next(None, s.now)
	r := s.reportOf(m)
	r.Target, r.Fingerprint, r.Service = m.path().destination, m.fingerprint, m.target.Service
	r.Drained, r.Why, r.Local, r.Login = false, Why{Err: errLoggingIn}, m.local, m.target
}

// awaitTwin comes before a disk is taken that still has our key, under stamps that we do not know. Either this host
// has crashed, or a clone of it has pages there. A clone reconnects, and so pushes our session out.
func (s *State) awaitTwin(m *Member) {
	switch link := m.path().link.State; {
	case link == LinkUnknown:
	case link == LinkRemoved:
		s.connectFailed(m, Why{Err: errDiskWentAway})
	case link != LinkRunning:
		s.connectFailed(m, Why{Err: errTwin})
	case s.passed(m.steps.since + twinWait):
		m.steps.next(CreateQueue, s.now)
	}
}

func (s *State) takeQueue(m *Member, e *Event) {
	s.close(&m.queue)
	facts := &e.QueueFacts
	m.queue, e.Queue = e.Queue, nil
	m.serial, m.size, m.instance, m.detached, m.reading = facts.Serial, facts.Size, facts.Instance, Known(!facts.Attached), QueueReading{}
	m.layout, m.local = facts.Layout, facts.Local
}

func (s *State) takeSession(m *Member, e *Event) {
	m.path().take(e)
	m.service = e.DiskFacts.Service
}

func (p *Path) take(e *Event) {
	facts := &e.DiskFacts
	p.session, e.Session = e.Session, nil
	p.byIP, p.channels, p.localPort, p.description, p.link = facts.ByIP, facts.Channels, facts.LocalPort, e.Text, LinkReading{}
	// Each session counts its own writes, and those of the one before may have no stamp behind them.
	p.stampedWrites = math.MaxUint64
	// The kernel does not show the address of a login by IP.
	if facts.Way.IsSet() {
		p.way, p.destination = facts.Way, cmp.Or(p.destination, facts.Destination)
	}
}

// MoreTelling reports whether a login that failed for one cause got further than for another.
// An uncabled spare port is not why a login failed.
func MoreTelling(cause, other fault.Cause) bool { return vagueness(cause) < vagueness(other) }

func vagueness(cause fault.Cause) int {
	for rank, vague := range [...]fault.Cause{fault.PKeyMismatch, fault.Unreachable, fault.PathLookupFailed, fault.NoManager, fault.PortDown, fault.NoRoute} {
		if cause == vague {
			return rank
		}
	}
	return -1
}

// sessions is how many the host's cards must have room for.
func (s *State) sessions() int64 {
	if c := s.settings.config; c != nil {
		return int64(len(c.Host.Targets))
	}
	return int64(s.count)
}
