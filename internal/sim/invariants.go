package sim

import (
	"slices"
	"time"

	"ramswap/internal/client/machine"
	"ramswap/internal/client/stamp"
	"ramswap/internal/target/plan"
)

// The model calls these as things happen. That a page comes back as it was written is checked in swapIn.

// carriers lists the queues that hold every page of the swap, and have not been failed.
func (c *client) carriers() (queues []*queue) {
	if c.array == nil {
		if q := c.top(); q != nil && !q.failing {
			queues = append(queues, q)
		}
		return queues
	}
	for _, m := range c.array.members {
		if m.inSync && !m.queue.failing {
			queues = append(queues, m.queue)
		}
	}
	return queues
}

func (c *client) carries(q *queue) bool { return c.swap.on && slices.Contains(c.carriers(), q) }

// ledger is what the next owner would know of a queue's stamps.
func (c *client) ledger(q *queue) *stamp.Ledger {
	l := stamp.New(c.stamps[slices.Index(c.queues[:], q)], func([]byte) {})
	l.Follow(q.instance)
	return l
}

func (c *client) stamped(q *queue) bool { return c.ledger(q).Begun() }

func (w *World) checkOurs(q *queue) {
	if t := q.session.target; q.session.handMade {
		w.violate("a disk that is not ours is used")
	} else if q.intact() && !t.local && !q.every((*disk).inUse) && !t.forced && !t.forgetful && t.records["remapped.json"] == nil && t.boundTo == t.device {
		w.violate("a disk that does not have our key is used")
	}
}

func (w *World) checkFormat() {
	if w.client.swap.on {
		w.violate("live swap was formatted")
	}
	for _, q := range w.client.carriers() {
		w.checkOurs(q)
	}
}

func (w *World) checkSwapOn() {
	c := w.client
	if !c.joined || !c.protected {
		w.violate("the swap came on with no reserve, or with the essential units unprotected")
	}
	for _, q := range c.carriers() {
		if !c.stamped(q) {
			w.violate("the swap came on with a disk that has no stamps")
		}
	}
}

func (w *World) checkSwapOff() {
	if c := w.client; !c.lifted && !c.impaired() {
		w.violate("a swapoff ran under the units' memory limits")
	}
}

// checkFailing allows the last whole member to go only if its pages are gone, cannot be proven, or were given up.
func (w *World) checkFailing(q *queue) {
	c := w.client
	asked := c.lossAskedAt != 0 || c.stopping
	if !c.carries(q) || !q.intact() || !q.shown() && q.session.target.forced || asked || !c.stamped(q) || q.session.target.local && q.session.state == machine.LinkRemoved {
		return
	}
	if len(c.carriers()) == 1 {
		w.violate("the last whole copy was given up, and nobody had asked for that")
	}
}

// checkTakingAway comes before a target changes a disk or its export.
func (w *World) checkTakingAway(t *target, change plan.Change) {
	piece := t.in(change.Piece.Place)
	for _, q := range w.client.queues {
		if q != nil && q.serial == t.lending && (change.Kind != plan.FreePiece || piece != nil && q.liesOn(piece.label.LUN)) && w.client.carries(q) && !t.forced && !t.forgetful && q.damagedAt == 0 {
			w.violate("%s took away a disk that is in use", t.name)
		}
	}
}

// Lab: "each target crashes". A path query that outlives its session crashes the kernel.
func (w *World) checkDeletion(s *session) {
	if w.now < s.queryUntil && !w.client.impaired() {
		w.violate("a session was deleted under its path query")
	}
	for _, q := range w.client.queues {
		if q != nil && q.session == s && w.client.carries(q) {
			w.violate("a session was deleted under live swap")
		}
	}
}

// Lab: "outage: one unit at its limit". A unit would put all its pages into a paused queue, and be killed.
func (w *World) checkPause(q *queue) {
	diskFailed := q.session.target.local && (q.session.target.failing || q.session.state == machine.LinkRemoved)
	if c := w.client; c.swap.on && !c.eased && !c.impaired() && q.intact() && q.shown() && !diskFailed {
		w.violate("a queue was paused before the memory limits were eased")
	}
}

func (w *World) checkHole(q *queue) {
	for _, in := range w.client.swap.parts {
		if in.on && in.from < pagesIn(q.layout.Hole) {
			w.violate("an area that is on has lost its pieces")
		}
	}
}

func (w *World) checkResume(q *queue) {
	if q.failing && w.client.swap.on {
		w.violate("a queue that has missed writes was resumed")
	}
	// Lab: "outage: right after a short stall".
	if q.session != nil && q.session.unbounded {
		w.violate("a queue was resumed with no bound on its disk's commands")
	}
}

// Lab: "control: no rescue freezes". With no memory free, what allocates waits for the swap that it is bringing back.
func (w *World) checkMemory(what string) {
	c := w.client
	if c.swap.on && c.swap.shortAt != 0 && w.now-c.swap.shortAt > 5*time.Second && !c.released && !c.impaired() && len(c.carriers()) > 0 {
		w.violate("%s with no memory free", what)
	}
}

func (w *World) checkReconnect(s *session) {
	for _, q := range w.client.queues {
		if q == nil || q.session != s || !w.client.carries(q) {
			continue
		}
		w.checkMemory("a reconnect began")
		if !q.paused {
			w.violate("a reconnect began under a queue that is not paused")
		}
	}
}

// checkOwnReconnect is for one that the kernel begins after a timeout. Only an owner that is at work can forestall it.
func (w *World) checkOwnReconnect(s *session) {
	c := w.client
	for _, q := range c.queues {
		switch {
		case q == nil || q.session != s || !c.swap.on || c.array != nil && c.array.find(q) == nil || q.failing && len(s.below) == 0 || q.paused && len(s.below) == 0:
		case !c.impaired():
			w.violate("the kernel reconnected by itself, and will send I/O to a disk that nobody has proven")
		case q.damagedAt != 0 && s.target.lending == q.serial:
			w.outOfScope = true
		default:
			c.unproven = s
		}
	}
}

// rollbackIsSeen is false if the target's snapshot is newer than both the last stamp and the last pulse.
func (w *World) rollbackIsSeen(t *target) bool {
	c := w.client
	for _, q := range c.queues {
		if q == nil || q.serial != t.snapshot.lending {
			continue
		}
		if q.session == c.unproven && q.session.connecting {
			return false
		}
		first := t.snapshot.at(q.extents[0].lun)
		same := q.every(func(d *disk) bool {
			old := t.snapshot.at(d.label.LUN)
			return old != nil && slices.Equal(d.pages[1:], old.pages[1:]) && d.pages[0].version == old.pages[0].version
		})
		if l := c.ledger(q); !same && first != nil && (!l.Begun() || l.ProveAfterABreak(stampsOf{&first.pages[0]}, q.writes) == nil) {
			return false
		}
	}
	return true
}

type stampsOf struct{ header *content }

func (s stampsOf) WriteSector(byte, []byte) error { return errBusy }
func (s stampsOf) ReadStart(sectors []byte) error {
	s.header.readStamps(sectors)
	return nil
}

// checkRecovery ends each story: once the faults have stopped, the swap comes back, and goes without a trace.
func (w *World) checkRecovery() {
	c := w.client
	w.heal()
	for deadline := w.now + 5*time.Minute; ; {
		w.followAdvice()
		if w.runUntil(3*time.Second, w.healthy) {
			break
		}
		if w.now > deadline {
			w.violate("the swap has not come back: %s", c.describe())
		}
	}
	if c.swap.lost > 0 && !c.forgetful && c.record != nil && c.record.LastLoss == nil {
		w.violate("pages were lost, and status does not say so")
	}
	lost := c.swap.lost
	w.wait(3 * time.Second)
	for _, q := range c.queues {
		if q != nil && q.unstampedAt != 0 && w.now-q.unstampedAt > 3*machine.Tick && (!q.session.target.local || w.now-q.unstampedAt > 3*time.Second) {
			w.violate("no stamp has followed a write to %s at %.3f", q.session.target.name, q.unstampedAt.Seconds())
		}
	}
	c.down(false)
	if !w.runUntil(time.Minute, func() bool { return c.state() == machine.StatusDown }) {
		w.violate("down has not ended: %s", c.describe())
	}
	w.wait(4 * time.Second)
	switch {
	case w.over():
	case c.swap.lost > lost:
		w.violate("a swap that was called healthy has lost pages")
	case c.swap.on || c.hasHead || c.array != nil || c.queues != [machine.Slots]*queue{} || c.sessions != [machine.Sites]*session{} || c.scaffold != nil:
		w.violate("down has left devices behind")
	case c.joined || c.held || c.eased || c.released || c.lifted || c.protected:
		w.violate("down has left the host changed")
	case c.owner.handles != 0:
		w.violate("the owner has %d files open that it does not need", c.owner.handles)
	case slices.ContainsFunc(w.targets, func(t *target) bool { return c.has(t) && t.inUse() }):
		w.violate("down has left a key behind")
	}
}

// healthy asks the model as well as the record.
func (w *World) healthy() bool {
	c := w.client
	if c.state() != machine.StatusActive || c.record.Why.Cause != "" || !c.swap.on || c.swap.leaving > 0 || c.held || c.eased || c.lifted || !c.joined {
		return false
	}
	carriers := c.carriers()
	return !slices.ContainsFunc(w.targets, (*target).runsACommand) && len(carriers) == c.members() && w.hasItsSizeAndPaths() && c.owner != nil && c.owner.loop.State().Phase() == machine.On && !c.marks.Wake && !c.marks.Shutdown &&
		!slices.ContainsFunc(carriers, func(q *queue) bool {
			s := q.session
			claimed := q.every(func(d *disk) bool {
				return d.shown && !d.closing && (s.target.local || onlyClaims(d.keys[s.cable]))
			})
			return q.paused || !s.alive() || s.mayReconnect || s.deadChannel || !claimed || !c.has(s.target) || !c.stamped(q) ||
				!s.target.local && q.size-q.layout.Hole != s.target.lent()
		})
}

// hasItsSizeAndPaths reports whether each change of the configs has ended.
func (w *World) hasItsSizeAndPaths() bool {
	c, smallest := w.client, largerSize
	for _, t := range w.targets {
		var ways uint8
		c.eachSession(t, func(s *session) { ways |= 1 << s.cable })
		if !c.has(t) && ways == 0 {
			continue
		}
		guessed := c.byIP && c.recordDeleted && c.wayDropped && ways != 0
		if ways != c.ways && !guessed || !c.has(t) || t.lent() != t.declared {
			return false
		}
		smallest = min(smallest, t.declared)
	}
	return c.swap.length() == smallest
}
