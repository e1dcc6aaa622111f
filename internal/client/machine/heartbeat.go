package machine

import (
	"time"

	"ramswap/internal/client/stamp"
	"ramswap/internal/plumbing/sabotage"
	"ramswap/internal/plumbing/size"
)

const heartbeatInterval = 2 * time.Second

// sendHeartbeat keeps one outstanding. Outside a stall it also puts a stamp behind the pages that have been written.
func (s *State) sendHeartbeat(m *Member) {
	p := m.path()
	if p.session == nil || m.ruin != nil || m.steps.op == ReleaseKey || !s.idle(Heartbeat, m.site()) {
		return
	}
	a := Action{Op: Heartbeat, Site: m.site(), Handle: p.session, Size: s.sizeToRemember(m)}
	stalled, ask := p.phase == PathStalled, s.passed(p.askAt)
	switch {
	case p.stamped == Unknown:
		if ask {
			s.start(Action{Op: ReadStamps, Site: m.site(), Number: int64(m.instance)})
		}
		return
	case p.keyDue:
		if s.start(Action{Op: RegisterKey, Site: m.site(), Handle: p.session, Answer: m.answer()}) {
			p.keyDue, p.keyKnown, p.registered = false, true, m.answer()
		}
		return
		// A local disk is left in peace between heartbeats, and a broken path while a spare is taking over.
	case (stalled || m.local) && !ask, stalled && p.brokenAt != 0 && s.failingOver(m):
		return
	case stalled:
		a.Beat = Beat{Ask: true, Fence: p.brokenAt != 0 && p.paused}
		if a.Beat.Fence || p.stamped == Yes {
			a.Beat.Proof = proofAfterABreak(m)
		}
	default:
		a.Beat = Beat{Ask: ask, Proof: proofWhileLive(m), Probe: p.completed != p.probed || m.reading.Busy != No}
		// A local disk has no connection that a rollback of this host would break.
		a.Beat.ProveFirst = m.local && a.Beat.Proof == RaiseStamp
		stamping := a.Beat.Proof == BeginStamps || a.Beat.Proof == RaiseStamp
		if !ask && (!stamping || !s.due(p.beatAt+Tick)) {
			return
		}
	}
	if sabotage.FixedLUN {
		a.Beat.Proof = NoProof
	}
	if a.Beat.Writes = m.finishedWrites(); s.start(a) {
		p.beat, p.beatAt, p.stampingWrites, p.probed = a.Beat, s.now, p.link.Writes, p.completed
	}
}

func (m *Member) finishedWrites() uint64 {
	if !m.reading.Counted {
		return stamp.Uncounted
	}
	return m.reading.Writes
}

func proofWhileLive(m *Member) Proof {
	switch p := m.path(); {
	case p.stamped == Yes && (!p.link.Counted || p.link.Writes != p.stampedWrites):
		return RaiseStamp
	case p.stamped == Yes && m.local:
		return ProveStamps
	case p.stamped == Yes:
		return SendPulse
	case m.formatted && m.whole() && !sabotage.FixedLUN: // until then mkswap or the fill would overwrite the stamps
		return BeginStamps
	}
	return NoProof
}

// proofAfterABreak fails a disk that has no stamps, unless an earlier version may have left it so.
func proofAfterABreak(m *Member) Proof {
	if m.path().stamped != Yes && m.inherited || sabotage.Without(sabotage.Proof) {
		return NoProof
	}
	return ProveStamps
}

func (s *State) noteHeartbeat(m *Member, e *Event, began Time) {
	p := m.path()
	// A job that began before the session was retired says nothing of the next one.
	if p.retired != nil {
		return
	}
	if e.DiskFacts.Stamped != Unknown {
		p.stamped = e.DiskFacts.Stamped
	}
	if p.phase != PathLive && p.phase != PathStalled {
		return
	}
	switch {
	case e.Ruin != nil:
		if p.phase == PathLive {
			s.stall(m, true)
		}
		s.ruined(m, e.Ruin)
	case e.Op == RegisterKey:
		p.keyKnown = p.keyKnown && e.Err == nil
	case e.Op == ReadStamps && e.Err != nil:
		s.complain(e)
		p.askAt = s.now + Tick
	case e.Op == Heartbeat:
		s.heard(m, e, began)
	}
}

func (s *State) heard(m *Member, e *Event, sentAt Time) {
	p := m.path()
	switch {
	case p.phase == PathStalled:
		p.askAt = s.now + heartbeatInterval/4
	case m.local:
		p.askAt = sentAt + heartbeatInterval - Tick/2 // its stamps go only with these, so a slow one must not put off the next
	case p.beat.Ask:
		p.askAt = s.now + heartbeatInterval - Tick/2 // so that the next one goes out with a tick
	}
	if e.Err != nil {
		return
	}
	if p.beat.Proof == RaiseStamp {
		p.stampedWrites = p.stampingWrites
	}
	if p.beat.Ask {
		s.noteOffer(m, e.DiskFacts.Offer)
		s.noteBit(m, e.DiskFacts.Closing, sentAt)
	}
	switch {
	case p.phase == PathLive:
		if p.beat.Ask || p.beat.Proof != NoProof {
			p.lastSign, p.provenAt, p.lull.length = s.now, sentAt, 0
		}
	// The answer may have come over a connection that has been replaced since.
	case sentAt < p.stalledAt || p.brokenAt != 0 && (sentAt < p.brokenAt || !p.beat.Fence):
		if p.link.State == LinkRunning && p.paused {
			p.askAt = s.now
		}
	case p.link.State == LinkRunning && p.link.OldestProbe == 0 && s.idle(AbortConnection, m.site()):
		p.proofAt = sentAt
	}
}

// noteBit takes two heartbeats in a row for a drain. The target also sets the bit for a moment whenever it checks
// that a disk is unused.
func (s *State) noteBit(m *Member, closing bool, sentAt Time) {
	p := m.path()
	if !closing || !p.wasClosing {
		m.askedAt = 0
	} else if m.askedAt == 0 {
		m.askedAt = sentAt
	}
	p.wasClosing = closing
	s.noteFullness(m)
	claimed := m.phase != TooSmall && !m.unwanted.IsSet()
	p.keyDue = claimed && (!p.keyKnown || p.registered != m.answer())
}

// sizeToRemember is for a local disk, which founds the swap alone if the targets are away at the next boot.
func (s *State) sizeToRemember(m *Member) size.Bytes {
	for _, other := range s.members() {
		if m.local && other.whole() && !other.local && s.phase == On {
			return s.shape.Size - s.hole
		}
	}
	return 0
}
