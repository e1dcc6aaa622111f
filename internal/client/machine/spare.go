package machine

import (
	"cmp"
	"net/netip"
	"slices"
	"time"

	"ramswap/internal/kernel/scsi"
	"ramswap/internal/plumbing/fault"
)

// A member's queue lies on one path. Each other way to its disk has a spare session that stands by.

const (
	// standbyFor is how long a spare counts as working after it was last asked and answered.
	standbyFor = heartbeatInterval + 6*Tick
	// These space out the searches for ways: in a stall, while a path that has worked is missing, and otherwise.
	searchInStall, searchForMissing, searchForMore = time.Second, 4 * time.Second, 30 * time.Second
	longestRefusedPause                            = 10 * time.Minute
)

// spare is what a path has while no queue lies on it.
type spare struct {
	steps   sequence
	backOff backOff
	// layout is the one that the session was opened with.
	layout Layout
	// err is why the path is missing, and worked says that it has been there.
	err          *fault.Error
	worked       bool
	refusedPause time.Duration
}

// search is the last one for a member's ways.
type search struct {
	Ways
	// One that had begun by askedAt may have had an older config.
	askedAt, endedAt Time
}

func (m *Member) hasSpares() bool {
	for i := range m.paths {
		if i != m.active && m.paths[i].phase != PathClosed {
			return true
		}
	}
	return false
}

func (s *State) anySpareLeft() bool {
	for slot := range s.slots {
		if s.slots[slot].hasSpares() {
			return true
		}
	}
	return false
}

// dismiss has a spare log out. Its way is kept, so that it comes back.
func (s *State) dismiss(p *Path) {
	if p.phase == PathClosed || p.phase == PathLeaving {
		return
	}
	p.phase = PathLeaving
	// The kernel's own reconnect must find no finished send; see reconnect.go.
	if p.steps.next(SweepChannels, s.now); p.session == nil || !p.byIP || p.link.State != LinkRunning {
		p.retire()
		p.steps.next(DeleteSession, s.now)
	}
}

// dismissLeftovers is for the spares of an earlier owner. Nothing is known of them, and new ones are soon made.
func (s *State) dismissLeftovers(m *Member) {
	for i := range m.paths {
		if p := &m.paths[i]; i != m.active && s.survey.Sessions[SiteOf(m.slot, i)] && p.phase == PathClosed {
			p.phase = PathConnecting
			s.dismiss(p)
		}
	}
}

// activate notes which path the queue of an earlier owner lies on. The one that was assumed may have a session too.
func (s *State) activate(m *Member, path int) {
	if former := m.path(); path != m.active {
		former.phase = PathConnecting
		s.dismiss(former)
		m.active = path
		m.path().reset()
	}
}

// wantsSpares is true only of a whole member, as no other has stamps by which a spare could prove the disk.
func (s *State) wantsSpares(m *Member) bool {
	return m.whole() && !m.local && m.ruin == nil && s.phase == On && !s.watch.doom.IsSet()
}

func (s *State) tendSpares(m *Member) {
	wanted := s.wantsSpares(m)
	if wanted && m.target != nil {
		s.searchIfDue(m)
	}
	for i := range m.paths {
		p, site := &m.paths[i], SiteOf(m.slot, i)
		if i == m.active || p.phase == PathClosed && p.retired == nil && !p.way.IsSet() {
			continue
		}
		s.closeRetiredSession(site)
		allowed := wanted && m.target != nil && m.target.Allows(p.way)
		if !allowed && p.phase != PathTakingOver {
			if s.dismiss(p); p.phase == PathClosed {
				p.reset()
			}
		}
		switch p.phase {
		case PathClosed:
			if allowed && s.mayAddPath(m, p) {
				p.phase = PathConnecting
				p.steps.next(LogIn, s.now)
			}
		case PathStandby:
			s.watchSpare(m, p)
		}
		if s.running(LogIn, site) == LogIn && (s.exiting || p.phase != PathConnecting) {
			s.emit(Action{Op: InterruptLogin, Site: site})
		}
		s.runSpareStep(m, site)
	}
}

// mayAddPath waits for the rescue in a stall, since a login allocates.
func (s *State) mayAddPath(m *Member, p *Path) bool {
	for i := range m.paths {
		// An earlier owner's spare may have the same way.
		if m.paths[i].phase == PathLeaving && !m.paths[i].way.IsSet() {
			return false
		}
	}
	return slices.Contains(m.search.Usable[:], p.way) && p.way != m.path().way && s.passed(p.backOff.nextTry) && !m.move.wanted() &&
		(s.watch.health == Sound && s.mayLogIn() || s.watch.health == Stalled && s.readyToReconnect())
}

func (s *State) searchIfDue(m *Member) {
	// Until the active way is known, a spare could take the same.
	if active := m.path(); !active.way.IsSet() && active.session != nil && !s.recallWay(m) {
		return
	}
	present, interval := 0, searchForMore
	for i := range m.paths {
		switch p := &m.paths[i]; {
		case i == m.active && m.target.Allows(p.way) || p.phase == PathStandby:
			present++
		case p.worked || i == m.active:
			interval = searchForMissing
		}
	}
	if m.stalled() {
		interval = searchInStall
	}
	if m.search.endedAt == 0 || present < min(m.search.Pairs, MostPaths) && s.passed(m.search.endedAt+interval) {
		s.start(Action{Op: FindPaths, Site: m.site(), Target: m.target})
	}
}

// recallWay takes the address of an earlier owner's login from its record or, failing that, from a config that has only one.
func (s *State) recallWay(m *Member) bool {
	p, r := m.path(), s.reportOf(m)
	text := cmp.Or(r.Paths[m.active].Target, r.Target)
	if text != "" && p.byIP && p.destination == "" {
		p.destination = text
		p.way.Address, _ = netip.ParseAddrPort(text) // a record that makes no sense leaves it unknown
	}
	if !p.way.IsSet() && s.record.read && len(m.target.Addresses) == 1 {
		p.way.Address = m.target.Addresses[0]
	}
	return p.way.IsSet() || s.record.read
}

// noteWays gives each new way a path, if one is free.
func (s *State) noteWays(m *Member, e *Event, began Time) {
	if began <= m.search.askedAt {
		return
	}
	m.search = search{Ways: e.Ways, endedAt: s.now}
	for _, way := range e.Ways.Usable {
		known, free := !way.IsSet() || !s.wantsSpares(m), (*Path)(nil)
		for i := range m.paths {
			p := &m.paths[i]
			known = known || p.way == way
			// A path that has worked gives its place up only if there is no other.
			if i != m.active && p.phase == PathClosed && !slices.Contains(e.Ways.Usable[:MostPaths], p.way) && free == nil ||
				i != m.active && p.phase == PathClosed && !p.way.IsSet() && (free == nil || free.way.IsSet()) {
				free = p
			}
		}
		if !known && free != nil {
			free.reset()
			free.way = way
		}
	}
}

func (s *State) watchSpare(m *Member, p *Path) {
	switch {
	case p.link.State > LinkRunning || s.now-p.lastSign >= silenceLimit:
		s.spareFailed(m, p, errPathSilent)
	case p.layout != m.layout:
		s.dismiss(p)
	case p.steps.op == None && (s.passed(p.askAt) || m.stalled() && s.passed(p.beatAt+heartbeatInterval/4)):
		p.beat, p.beatAt, p.askAt = Beat{Ask: true}, s.now, s.now+heartbeatInterval-Tick/2
		p.steps.next(Heartbeat, s.now)
	}
}

func (s *State) runSpareStep(m *Member, site int) {
	p := s.pathAt(site)
	a := Action{Site: site, Handle: p.session, Target: m.target, Way: p.way, Layout: p.layout, Beat: p.beat, Text: p.destination}
	switch op := p.steps.op; {
	case op == None, op == OpenSession && p.retired != nil:
		return
	case op == LogIn:
		a.Number = s.sessions()
	case op == Heartbeat && p.phase == PathTakingOver && m.path().deliberate:
		a.Former = m.path().session
	case p.phase == PathLeaving && s.marks.shuttingDown && s.passed(p.steps.since+deletionTimeoutAtShutdown):
		p.reset()
		return
	case op == DeleteSession:
		s.runDeletion(m, site, &p.steps)
		return
	}
	s.run(&p.steps, a)
}

func (s *State) spareFailed(m *Member, p *Path, err *fault.Error) {
	if p.err == nil || *p.err != *err {
		s.log(Line{Kind: pathLost, Name: s.nameOf(m), Text: p.destination, Why: Why{Err: err}})
	}
	p.err = err
	s.backOff(&p.backOff, err.Cause)
	// The target logs each refusal, and a pair of ports that it has never admitted is most likely not meant to be used.
	if !p.worked && (err.Cause == fault.ACLMismatch || err.Cause == fault.PathsDiffer) {
		p.refusedPause = min(max(2*p.refusedPause, time.Second), longestRefusedPause)
		p.backOff.nextTry = s.now + p.refusedPause
	}
	s.dismiss(p)
}

// noteSpare takes the results of the jobs that were under way when a path became a spare.
func (s *State) noteSpare(m *Member, e *Event) {
	if e.Op == AbortConnection {
		m.paths[PathOf(e.Site)].abortEnded(s.now)
	}
}

func (s *State) spareStepEnded(m *Member, path int, e *Event) {
	p := &m.paths[path]
	next := func(op Op) { p.steps.next(op, s.now) }
	if e.Op == LogIn {
		p.destination, p.localPort = e.DiskFacts.Destination, e.DiskFacts.LocalPort
	}
	switch {
	case p.phase == PathLeaving:
		s.spareLeaves(p, e)
	case p.phase == PathTakingOver:
		s.takeoverStepEnded(m, path, e)
	case e.Op == OpenSession && e.Err != nil && e.Err.Cause == fault.NoDisk && s.retry(&p.steps, Tick/2, diskTimeout):
		if !p.scanned && s.passed(p.steps.since+diskTimeout/5) {
			p.scanned = s.start(Action{Op: ScanForDisk, Site: e.Site})
		}
	case e.Ruin != nil:
		s.spareFailed(m, p, errPathRefused)
	case e.Err != nil && p.phase == PathStandby: // its silence will tell
		next(None)
	case e.Err != nil && e.Op != TuneDisk:
		s.spareFailed(m, p, e.Err)
	case e.Op == LogIn:
		p.layout, p.scanned = m.layout, false
		next(OpenSession)
	case e.Op == OpenSession:
		p.take(e)
		next(ReadSerial)
	case e.Op == ReadSerial && !scsi.SameLending(e.DiskFacts.Serial, m.serial):
		s.spareFailed(m, p, errPathsDiffer)
	case e.Op == ReadSerial:
		next(TuneDisk)
	case e.Op == TuneDisk:
		s.complain(e)
		next(PrepareMove)
	case e.Op == PrepareMove:
		s.log(Line{Kind: pathJoined, Name: s.nameOf(m), Text: p.description})
		p.phase, p.err, p.worked, p.backOff = PathStandby, nil, true, backOff{}
		p.lastSign, p.provenAt, p.askAt = s.now, 0, 0
		next(None)
	default:
		p.lastSign, p.provenAt = s.now, p.beatAt
		next(None)
	}
}

func (s *State) spareLeaves(p *Path, e *Event) {
	switch {
	case e.Op == SweepChannels:
		p.retire()
		p.steps.next(DeleteSession, s.now)
	case e.Err == ErrSessionWaits:
		s.deferDeletion(&p.steps)
	case e.Err != nil:
		if !s.retry(&p.steps, retryDelay, busyTimeout) {
			s.complain(e)
		}
	case e.Op == DeleteSession && e.Yes:
		p.steps.next(CheckSessionGone, s.now)
	case e.Op == CheckSessionGone && !e.Yes:
		s.retry(&p.steps, Tick, 0)
	default:
		// Its counters must not be taken for those of the next session.
		closed := *p
		p.reset()
		p.way, p.spare, p.destination, p.localPort = closed.way, closed.spare, closed.destination, closed.localPort
		p.steps.next(None, s.now)
	}
}

// reportPaths lists those that work, have worked, or have been tried.
func (s *State) reportPaths(m *Member) {
	r := s.reportOf(m)
	for i := range m.paths {
		p := &m.paths[i]
		line := PathReport{Target: p.destination, LocalPort: p.localPort}
		switch {
		case m.local || !m.watched() || m.phase == Dropped:
		case i == m.active:
			if line.Status, line.Target = PathActive, cmp.Or(p.destination, r.Paths[i].Target, r.Target); m.stalled() && (!p.deliberate || p.brokenAt != 0) {
				line.Status = StatusStalled
			}
		case p.phase == PathStandby || p.phase == PathTakingOver:
			line.Status = PathStandsBy
		case p.err != nil && p.way.IsSet():
			line.Status, line.Why = CopyMissing, Why{Err: p.err}
		case p.worked && p.way.IsSet():
			line.Status, line.Why = CopyMissing, Why{Err: errLoggingIn}
		}
		if r.Paths[i] = line; line.Status == "" {
			r.Paths[i] = PathReport{}
		}
	}
}
