package machine

import (
	"cmp"
	"net/netip"
	"time"

	"ramswap/internal/client/config"
	"ramswap/internal/plumbing/fault"
)

// To delete a session whose connection has died can crash the kernel, unless a reconnect has begun since.
// None can begin while its IP address does not answer. No new login could succeed then either, so the session stays.

// ErrSessionWaits is the result of a deletion that is put off.
var ErrSessionWaits = fault.New(fault.Unreachable, "the session stays until its address answers")

const deferredDeletionInterval = time.Second

// runDeletion waits for the rescue in a stall, since a reconnect allocates.
func (s *State) runDeletion(m *Member, site int, steps *sequence) {
	if s.phase == On && s.watch.health == Stalled && !s.readyToReconnect() {
		return
	}
	p := s.pathAt(site)
	s.run(steps, Action{Site: site, Way: cmp.Or(p.way, p.left), Target: s.awaitedTarget(m), Yes: p != m.path() && p.way.IsSet()})
}

// awaitedTarget is the one that the member is to log in to next, or nil if its sessions must go now.
func (s *State) awaitedTarget(m *Member) *config.Target {
	c := s.settings.config
	if c == nil || s.phase != On || s.marks.shuttingDown || s.watch.doom.IsSet() || m.retiring || !s.isMember(m) {
		return nil
	}
	for i := range c.Holders {
		if c.Holders[i].Name == s.nameOf(m) {
			return &c.Holders[i]
		}
	}
	return nil
}

func (s *State) deferDeletion(steps *sequence) {
	steps.next(DeleteSession, s.now)
	s.retry(steps, deferredDeletionInterval, 0)
}

// Awaited lists the addresses whose new login waits for a deletion: a spare's own, or else all that its target has.
func (a *Action) Awaited() []netip.AddrPort {
	switch {
	case a.Target == nil || !a.Target.Allows(a.Way):
		return nil
	case a.Yes:
		return []netip.AddrPort{a.Way.Address}
	}
	return a.Target.Addresses
}
