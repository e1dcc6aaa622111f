package machine

import (
	"cmp"
	"time"

	"ramswap/internal/client/config"
	"ramswap/internal/kernel/scsi"
	"ramswap/internal/plumbing/address"
	"ramswap/internal/plumbing/sabotage"
)

const (
	// silenceLimit is well under the 20 s at which the kernel would reconnect by itself, with no rescue.
	silenceLimit = 8 * time.Second
	// channelSilenceLimit is the same for one channel, while others answer.
	channelSilenceLimit = 14 * time.Second
	// abortDelay leaves a sweep, which takes 3 s, the time to show a dead connection for what it is.
	abortDelay = 3*time.Second + Tick
)

// PathPhase is where one session stands.
type PathPhase uint8

// The phases of a path.
const (
	PathClosed PathPhase = iota
	PathConnecting
	PathLive
	// PathStalled has its queue paused, until the disk has passed the proof.
	PathStalled
	// PathReattaching is a stall in which the session has gone, and a new one is made.
	PathReattaching
	// PathMoving is a stall in which the queue gets a new table.
	PathMoving
	// PathFailed has its queue failed.
	PathFailed
	// The rest, and the first two, are a spare's.
	PathStandby
	PathTakingOver
	PathLeaving
)

// Path is one session to a member's disk.
type Path struct {
	phase PathPhase
	// retired is an earlier session that a job may still have.
	session, retired Handle
	way              config.Way
	localPort        address.GUID
	// queryUntil is when the path query of an interrupted reconnect is sure to have stopped using the session.
	queryUntil Time
	// left is the way of a session that may be still to delete.
	left config.Way
	spare
	destination, description string
	byIP, scanned            bool
	channels                 int
	// These say how an earlier owner has left the queue.
	foundPaused, foundFailing bool

	link LinkReading
	// completed is the last count that was read, and readAt when. lastSign is when the target last gave one.
	completed        uint64
	readAt, lastSign Time
	lull             lull
	// provenAt is when the last heartbeat that was answered had been sent.
	provenAt, resumedAt Time
	// fastRetryAt follows a failure in the fast lane.
	fastRetryAt Time
	// mayReconnect says that the kernel may have leave to reconnect.
	mayReconnect bool
	// clogged is set from a failure of the queue until the kernel has given up the I/O that the disk still had.
	clogged bool
	stall

	beat Beat
	// askAt is when the bit is next read, and beatAt when the last heartbeat began.
	askAt, beatAt Time
	wasClosing    bool
	stamped       Fact
	// stampedWrites is the count of writes that the last stamp is behind, and probed that of the I/O at the last probe.
	stampedWrites, stampingWrites, probed uint64
	// registered is what our key says, if keyKnown is set. The target drops the keys when it maps a disk again.
	registered       scsi.Answer
	keyKnown, keyDue bool
}

// stall is what one stall of a path has come to.
type stall struct {
	stalledAt Time
	// brokenAt is when the connection was last seen to be down or being replaced. It is 0 if it has only been silent.
	brokenAt Time
	// flushed says that the disk has handed all its I/O back, and aborted that it was made to.
	paused, flushed, aborted bool
	// deliberate is set if nothing is wrong, and the queue is paused for a move.
	deliberate bool
	// proofAt is when the heartbeat was sent that lets the queue resume.
	proofAt Time
	// sweptAt is when the last sweep was asked for or began, and sweptCount the I/O that had finished by then.
	sweepDue   bool
	sweptAt    Time
	sweptCount uint64
	reconnect  reconnect
}

func (p *Path) retire() {
	if p.session != nil {
		p.session, p.retired, p.link, p.mayReconnect = nil, p.session, LinkReading{}, false
	}
}

// reset keeps only what the kernel or a job may still be using.
func (p *Path) reset() {
	p.retire()
	*p = Path{retired: p.retired, queryUntil: p.queryUntil, left: cmp.Or(p.way, p.left)}
}

func (s *State) closeRetiredSession(site int) {
	p := s.pathAt(site)
	if p.retired != nil && s.idle(CreateQueue, site) && s.idle(Heartbeat, site) && s.idle(SweepChannels, site) && s.idle(AbortConnection, site) && !s.fencesOff(site) {
		s.close(&p.retired)
	}
}

func (s *State) beginWatch(m *Member, phase MemberPhase) {
	p := m.path()
	m.phase, p.phase, p.lastSign, p.readAt = phase, PathLive, s.now, s.now
	p.keyKnown, p.stamped = false, Unknown
}

// noteLink counts finished I/O as a sign of life, since a heartbeat can wait long behind it.
func (s *State) noteLink(m *Member, link *LinkReading) {
	p := m.path()
	if p.session == nil {
		return
	}
	p.link = *link
	switch {
	case link.Counted && link.Completed != p.completed:
		p.completed = link.Completed
		if p.phase == PathLive || p.phase == PathFailed {
			p.lastSign = s.now
			p.lull.answered(s.now)
		}
	case m.reading.Busy == No:
		p.lull.length = 0
	case p.phase == PathLive || p.phase == PathFailed:
		p.lull.length += s.now - p.readAt
	}
	p.readAt = s.now
	if link.State != LinkRunning && (p.phase == PathStalled || p.clogged) {
		p.brokenAt, p.proofAt = s.now, 0
		p.flushed = p.flushed || link.State == LinkFailingFast
	}
}

// stallIfDue is for a live path.
func (s *State) stallIfDue(m *Member) {
	switch p := m.path(); {
	case p.link.State > LinkRunning || m.reading.Paused == Yes:
		s.stall(m, true)
	case s.now-p.lastSign >= silenceLimit || p.link.OldestProbe != 0 && s.now-p.link.OldestProbe >= channelSilenceLimit:
		s.stall(m, false)
		// A spare makes a stall cheap, so it comes sooner, and no rescue need be begun early.
	case s.standby(m, 0) >= 0:
		if s.now-p.lastSign >= max(failoverSilence, 3*p.lull.usual) {
			s.stall(m, false)
		}
	case p.lull.tooLong() && s.hasPages && s.memoryRead() && s.rescue.short():
		s.stall(m, false)
	}
}

// stall begins one. The path is broken if its connection may have been replaced, and not merely be silent.
func (s *State) stall(m *Member, broken bool) {
	p := m.path()
	p.phase, p.stall = PathStalled, stall{stalledAt: s.now, paused: sabotage.NoRescue}
	p.keyKnown, p.askAt, p.flushed = false, 0, p.link.State == LinkFailingFast
	if broken {
		p.brokenAt = s.now
	}
	p.reconnect.askedAt = s.now
	s.wantSweep(p)
	s.noteStall()
}

// pause comes after the limits are eased: the queue has no bound, so a unit at its memory limit would put all its
// pages there and be killed. With memory short it also comes after the release, or reclaim would fill the queue.
// A disk that is known to be wrong waits for neither.
func (s *State) pause(m *Member) {
	if p := m.path(); !p.paused && (m.ruin != nil || s.readyToPause()) {
		s.runFast(m, PauseQueue, m.queue)
	}
}

func (s *State) runFast(m *Member, op Op, handle Handle) {
	if s.passed(m.path().fastRetryAt) {
		s.start(Action{Op: op, Site: m.site(), Handle: handle})
	}
}

func (s *State) wantSweep(p *Path) { p.sweepDue, p.sweptAt = true, s.now }

// flush gets the I/O that a stalled or dropped member's disk still has back into its queue. A reconnect would
// send that I/O to a disk that nobody has proven, and tasks wait for it.
func (s *State) flush(m *Member) {
	p := m.path()
	if p.session == nil || m.local || sabotage.NoRescue {
		return
	}
	if p.sweepDue && (p.paused || p.phase == PathFailed) &&
		s.start(Action{Op: SweepChannels, Site: m.site(), Handle: p.session, Number: s.reportOf(m).DiskTimeout}) {
		p.sweepDue, p.sweptAt, p.sweptCount = false, s.now, p.completed
	}
	delay := abortDelay
	if p.phase == PathStalled && !p.deliberate && s.standby(m, p.stalledAt) >= 0 {
		delay = failoverAbortDelay
	}
	switch {
	case p.link.State != LinkRunning || p.flushed || p.aborted || !s.passed(p.sweptAt+delay) || p.proofAt != 0 && p.deliberate:
	case p.sweepDue && !s.passed(p.sweptAt+2*abortDelay):
	case p.completed != p.sweptCount && !p.sweepDue:
		s.wantSweep(p) // the last one has not seen the sends of this I/O
	case s.start(Action{Op: AbortConnection, Site: m.site(), Handle: p.session}):
		s.log(Line{Kind: aborting, Name: s.nameOf(m)})
		p.aborted, p.brokenAt, p.proofAt = true, s.now, 0
		if !p.byIP {
			p.queryUntil = never
		}
	}
}

// resumeIfProven first takes away the kernel's leave to reconnect, which no live path may have.
func (s *State) resumeIfProven(m *Member) {
	switch p := m.path(); {
	case p.proofAt == 0 || m.ruin != nil || s.watch.doom.IsSet():
	case p.mayReconnect:
		s.runFast(m, StopReconnecting, p.session)
	// A sweep lifts the bound on the disk's commands, so no new I/O may come until it has ended.
	case !s.idle(SweepChannels, m.site()):
	case s.wantsMove(m):
		s.beginMove(m)
	default:
		s.runFast(m, ResumeQueue, m.queue)
	}
}

func (s *State) resumed(m *Member) {
	p := m.path()
	if p.brokenAt == 0 && !p.deliberate {
		p.lull.length = s.now - p.lastSign
		p.lull.answered(s.now) // the link was only slow
	}
	if p.lull.length, p.lastSign, p.provenAt = 0, s.now, p.proofAt; !p.deliberate {
		p.resumedAt = s.now
	}
	m.move = move{}
	p.phase, p.stall, m.reading.Paused = PathLive, stall{}, No
	p.keyKnown = false // the connection may have broken again since the key was renewed
}

func (s *State) notePath(m *Member, e *Event, began Time) {
	p := m.path()
	s.complain(e)
	if e.FastErr != nil {
		p.fastRetryAt, p.proofAt = s.now+Tick, 0
		return
	}
	// The swap can be found off in the very step that has switched its queue.
	if !m.watched() && e.Op.Lane(e.Site) == Fast {
		return
	}
	switch e.Op {
	case PauseQueue:
		p.paused = true
	case ResumeQueue:
		if !p.deliberate || p.brokenAt != 0 {
			s.log(Line{Kind: answersAgain, Name: s.nameOf(m), Length: s.now - p.stalledAt})
		}
		s.resumed(m)
	case FailQueue:
		s.queueFailed(m)
	case AbortConnection:
		p.abortEnded(s.now)
		if p.brokenAt != 0 {
			p.brokenAt = s.now
		}
		// Nothing else may ever end the I/O of a channel that is dead.
		if e.Err != nil && p.aborted {
			p.aborted = false
			s.wantSweep(p)
		}
	default:
		s.noteReconnect(m, e, began)
	}
}

func (p *Path) abortEnded(now Time) {
	if p.queryUntil == never {
		p.queryUntil = now + QueryGrace
	}
}
