package machine

import (
	"time"

	"ramswap/internal/kernel/scsi"
	"ramswap/internal/plumbing/fault"
)

// reattachInterval is short, as programs are waiting.
const reattachInterval = 2 * time.Second

// beginReattach gives a whole member whose session has gone with its port a new one, to the same disk.
func (s *State) beginReattach(m *Member) {
	m.path().retire()
	m.path().phase, m.detached = PathReattaching, Unknown
	m.steps.next(OpenQueue, s.now)
}

func (s *State) reattachFailed(m *Member, why Why) {
	if why.Err != m.err && (m.err == nil || *why.Err != *m.err) {
		s.log(Line{Kind: reattachFailed, Why: why})
	}
	m.err = why.Err
	s.beginReattach(m)
	s.retry(&m.steps, reattachInterval, 0)
	if s.standby(m, 0) >= 0 {
		m.path().phase = PathStalled
		m.steps.next(None, s.now)
	}
}

// reattachStepEnded holds the new session's disk to all that a reconnect's is held to.
func (s *State) reattachStepEnded(m *Member, e *Event) {
	p := m.path()
	next := func(op Op) { m.steps.next(op, s.now) }
	switch {
	// An earlier try has moved the queue after all.
	case e.Op == OpenSession && m.detached == No && e.Err == nil:
		s.takeSession(m, e)
		next(None)
		s.stall(m, true)
	case e.Op == CheckRoute || e.Op == LogIn || e.Op == OpenSession && m.detached == Yes:
		if s.sessionStepEnded(m, e) {
			next(Identify)
		}
	case e.Op == TuneDisk:
		s.complain(e)
		next(MoveQueue)
	case e.Ruin != nil:
		s.ruined(m, e.Ruin)
	case e.Err != nil:
		s.reattachFailed(m, Why{Err: e.Err})
	case e.Op == Identify && !scsi.SameLending(e.DiskFacts.Serial, m.serial):
		s.foundAnotherDisk(m)
	case e.Op == OpenQueue:
		s.takeQueue(m, e)
		if next(DeleteSession); m.detached == No {
			next(OpenSession)
		}
	case e.Op == DeleteSession && e.Yes:
		next(CheckSessionGone)
	case e.Op == CheckSessionGone && !e.Yes:
		s.retry(&m.steps, Tick/2, 0)
	case e.Op == DeleteSession || e.Op == CheckSessionGone:
		next(LoadConfig)
	case e.Op == Identify:
		next(ReadStamps)
	case e.Op == ReadStamps:
		p.beat = Beat{Fence: true, Proof: proofAfterABreak(m), Writes: m.finishedWrites()}
		next(Heartbeat)
	case e.Op == Heartbeat:
		next(TuneDisk)
	case e.Op == MoveQueue:
		s.log(Line{Kind: reattached, Name: s.nameOf(m), Text: p.description})
		m.err, m.detached, m.reading = nil, No, QueueReading{}
		next(None)
		s.resumed(m)
	}
}

// foundAnotherDisk takes that for a restart of the target only if the login is known to be the same as before.
func (s *State) foundAnotherDisk(m *Member) {
	switch s.reportOf(m).Fingerprint {
	case m.fingerprint:
		s.ruined(m, ErrDiskGone)
	case "":
		s.reattachFailed(m, Why{Err: errUnknownDisk, Wording: withName, Name: s.nameOf(m)})
	default:
		s.reattachFailed(m, Why{Err: errAnotherDisk, Wording: withName, Name: s.nameOf(m)})
	}
}

// ruined notes that a member's pages are gone. The watch then drops it, or gives the swap up.
func (s *State) ruined(m *Member, why *fault.Error) {
	m.ruin, m.ruinedAt = why, s.now
	m.steps.next(None, s.now)
	m.path().phase = PathStalled
}
