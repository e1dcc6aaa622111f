package machine

import (
	"time"

	"ramswap/internal/plumbing/sabotage"
)

// A reconnect that cannot resolve the target's IP address takes back a channel's send buffers, yet keeps the
// finished sends that ib_srp has not looked at. The next one frees those buffers again, which can be a kernel BUG.
// So our reconnect waits for the next hop, and a sweep leaves no such send for the SCSI error handler's.

const (
	nextHopInterval = 2 * Tick
	// nextHopTimeout lets a reconnect start if a look at the next hop is stuck behind a task that waits for swap.
	nextHopTimeout = 15 * time.Second
	mendInterval   = 2 * time.Second
	// From the 12th failure the kernel waits a second longer each time, for up to 100 s.
	// By the 18th, no try is under way this soon after a failure.
	longWaitFrom, shortWait = 18, 4 * time.Second
)

// reconnect is how far one stall's has come.
type reconnect struct {
	// askedAt is when the next hop was last found silent, and answeredAt when it answered.
	askedAt, answeredAt Time
	probed              bool
	// mendedAt is when the last look at the Soft-RoCE port began.
	mendedAt Time
	started  bool
	failures int
	hurryAt  Time
}

// prepareReconnect does the work that may block. A reconnect from a broken port would take over a minute to fail,
// and the mending would wait for it.
func (s *State) prepareReconnect(m *Member) {
	p := m.path()
	switch r, address := &p.reconnect, s.reportOf(m).Target; {
	case !p.byIP || sabotage.NoRescue:
	case p.brokenAt != 0 && (r.mendedAt < r.answeredAt || s.passed(max(r.mendedAt, p.stalledAt)+mendInterval)):
		s.start(Action{Op: MendPort, Site: m.site()})
	case r.answeredAt == 0 && address != "" && (!r.probed || s.passed(r.askedAt+nextHopInterval)):
		s.start(Action{Op: AskNextHop, Site: m.site(), Text: address, Yes: !r.probed})
	}
}

func (p *Path) routeIsClear(now Time) bool {
	r := &p.reconnect
	return !p.byIP || r.answeredAt != 0 && r.mendedAt >= r.answeredAt || now-r.askedAt >= nextHopTimeout
}

// reconnectIfDue lets the kernel try until it succeeds, and keeps the tries close together.
func (s *State) reconnectIfDue(m *Member) {
	p := m.path()
	r := &p.reconnect
	if failures := p.link.FailedReconnects; r.started && failures != r.failures && p.link.State != LinkUnknown {
		r.failures, r.hurryAt = failures, 0
		if failures >= longWaitFrom {
			r.hurryAt = s.now + shortWait
		}
	}
	switch {
	// A member that is about to be dropped gets none.
	case !p.paused || !p.flushed || p.proofAt != 0 || s.hasStandIn(m, 0) || s.failingOver(m) || sabotage.NoRescue || !s.passed(p.fastRetryAt):
	case !r.started && p.routeIsClear(s.now) && s.readyToReconnect():
		if s.start(Action{Op: StartReconnecting, Site: m.site(), Handle: p.session}) {
			p.mayReconnect = true
		}
	case r.hurryAt != 0 && s.passed(r.hurryAt) && p.link.State == LinkFailingFast:
		s.start(Action{Op: StartReconnecting, Site: m.site(), Handle: p.session, Yes: true})
	}
}

func (s *State) noteReconnect(m *Member, e *Event, began Time) {
	p := m.path()
	switch r := &p.reconnect; {
	case e.Op == StartReconnecting:
		r.started, r.hurryAt = true, 0
	case e.Op == StopReconnecting:
		p.mayReconnect, r.started = false, false
	case began < p.stalledAt:
	case e.Op == MendPort:
		r.mendedAt = began
	case e.Op == AskNextHop:
		r.probed, r.askedAt = true, s.now
		if e.Yes || e.Err != nil {
			r.answeredAt = s.now
		}
	}
}
