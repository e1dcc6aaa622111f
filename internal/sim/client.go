package sim

import (
	"slices"
	"time"

	"ramswap/internal/client/area"
	"ramswap/internal/client/machine"
	"ramswap/internal/client/supervise"
	"ramswap/internal/plumbing/size"
)

// client is the host that swaps, with all that outlasts an owner.
type client struct {
	w *World
	layout
	// swapName is that of the first config. The model has no other swap that a new name could belong to.
	swapName string
	disk     *target
	// rememberedSize is in the local disk's label.
	rememberedSize size.Bytes
	swapons        int
	staleDeletions int
	fillPace       time.Duration
	hazards        hazards
	// blocked has the workers that are stuck in the kernel.
	blocked [machine.Lanes]bool
	// impairedAt is when an owner last had to do without a worker, a call, or its life.
	impairedAt time.Duration

	unplugged, portRemoved, mapsHidden, configBroken, misapplied bool
	giveUpAfter                                                  time.Duration

	owner *owner
	// stopped keeps systemd from starting another.
	stopped bool
	boot
}

// boot is what a reboot takes away.
type boot struct {
	sessions [machine.Sites]*session
	// scaffold is a queue that has an array on it which is not in use yet.
	scaffold *queue
	queues   [machine.Slots]*queue
	array    *array
	hasHead  bool
	// tables counts the changes to the maps of live swap.
	tables uint64
	swap   *swap

	marks        machine.Marks
	marksVersion int64
	stopping     bool
	record       *area.Record
	stamps       [machine.Slots][]byte
	snapshot     *clientSnapshot

	joined, eased, held, released, drifted, lifted, protected bool

	// askedDown says that the admin has taken the swap off, and lossAskedAt when a loss was last allowed.
	askedDown   bool
	lossAskedAt time.Duration
	// unproven is a session that the kernel has reconnected while no owner could forestall it.
	unproven *session
	// forgetful says that the record may have missed a loss.
	forgetful bool
	// The kernel does not show a session's IP address. With both of these, an owner may take the config's for it.
	recordDeleted, wayDropped bool
}

func newClient(w *World, l layout) *client {
	c := &client{w: w, layout: l, fillPace: w.between(2*time.Millisecond, 3*time.Second), boot: boot{swap: &swap{paging: true}}}
	if c.swapName, c.disk = "a", newLocalDisk(w); l.members() > 1 {
		c.swapName = "safe"
	}
	w.after(0, c.page)
	return c
}

// owner is a ramswap@NAME process. It has the real loop, and the real jobs on a task for each lane.
type owner struct {
	*process
	c       *client
	loop    *supervise.Loop
	workers [machine.Lanes]*worker
	// alarm numbers the timer that is set, for alarmAt.
	alarm   uint64
	alarmAt time.Duration
	// handles counts its open files.
	handles int
	host    *clientHost
}

type worker struct {
	task   *task
	action machine.Action
	event  machine.Event
}

func (c *client) startOwner() {
	if c.owner != nil || c.stopped {
		return
	}
	w := c.w
	o := &owner{process: &process{w: w, hazards: &c.hazards}, c: c}
	o.host = &clientHost{client: c, owner: o}
	c.owner, c.impairedAt = o, w.now
	o.atDeath = append(o.atDeath, func() {
		c.owner = nil
		w.after(time.Second, c.startOwner)
	})
	options := machine.Options{Name: c.swapName, Seed: w.random.Uint64()}
	o.loop = supervise.NewLoop(options, o.host, o.hand)
	if w.tap != nil {
		o.loop.Tap = w.tap(options)
	}
	w.trace("an owner starts")
	o.handle(&machine.Event{})
}

func (o *owner) handle(event *machine.Event) {
	if o.dead {
		return
	}
	w := o.w
	survive(func() { o.loop.Handle(event) })
	if o.loop.State().Finished() {
		o.kill()
	}
	// A timer that is early only costs a step.
	if at := o.loop.State().WakeAt(); at < o.alarmAt || o.alarmAt <= w.now {
		o.alarm++
		o.alarmAt = at
		alarm := o.alarm
		w.after(at-w.now, func() {
			if alarm == o.alarm {
				o.handle(&machine.Event{})
			}
		})
	}
}

func (o *owner) hand(a *machine.Action) {
	switch lane := a.Op.Lane(a.Site); a.Op {
	case machine.Close:
		a.Handle.Close()
	case machine.Log:
		if o.w.Trace != nil {
			o.w.trace("owner: %s", a.Line.Words(o.c.swapName, "the swap"))
		}
	default:
		if o.workers[lane] == nil {
			o.workers[lane] = o.newWorker(lane)
		}
		o.workers[lane].action = *a
		o.w.after(0, o.workers[lane].task.resume)
	}
}

func (o *owner) newWorker(lane machine.Lane) *worker {
	k := &worker{}
	report := func() { o.handle(&k.event) }
	k.task = o.spawn(func(t *task) {
		for {
			supervise.RunJob(o.host, o.c.swapName, &k.action, &k.event)
			if k.event.Err != nil {
				o.w.trace("owner: job %d for site %d: %v", k.action.Op, k.action.Site, k.event.Err)
			}
			o.w.after(0, report)
			t.park()
		}
	})
	k.task.blocked = &o.c.blocked[lane]
	return k
}

func (c *client) killOwner() {
	if c.owner != nil {
		c.owner.kill()
	}
}

// impaired reports whether the owner has lately been kept from doing its work in time.
func (c *client) impaired() bool {
	return c.owner == nil || c.hazards.failOneIn > 0 || c.hazards.slow || c.blocked != [machine.Lanes]bool{} || c.w.now-c.impairedAt < 35*time.Second
}

// silentPeer is how long a connect takes to fail if nothing answers.
// Lab: "manager: a login is interrupted while it is silent". That can be over a minute.
func (c *client) silentPeer() time.Duration {
	if c.w.oneIn(8) {
		return 75 * time.Second
	}
	return c.w.between(time.Second, 4*time.Second)
}

func (c *client) eachSession(t *target, do func(*session)) {
	for _, s := range c.sessions {
		if s != nil && (t == nil && !s.target.local || s.target == t) {
			do(s)
		}
	}
}

func (c *client) disconnected(t *target) {
	c.eachSession(t, func(s *session) {
		if s.reachable() {
			s.fail()
		}
	})
}

// plugged has each connection that has outlasted the pull send again.
func (c *client) plugged() { c.eachSession(nil, (*session).sendAgain) }

func (c *client) noteDamage(t *target) {
	for _, q := range c.queues {
		if q != nil && (t == nil || q.session.target == t) && q.damagedAt == 0 {
			q.damagedAt = c.w.now
		}
	}
}

func (c *client) noteWrite(s *session, isPage bool) {
	if s.handMade {
		c.w.violate("a disk that is not ours was written to")
	}
	for _, q := range c.queues {
		if q != nil && q.session == s && q.unstampedAt == 0 && isPage {
			q.unstampedAt = c.w.now
		}
	}
}

func (c *client) removePort() {
	c.portRemoved = true
	c.eachSession(nil, (*session).remove)
	for site, s := range c.sessions {
		if s != nil && !s.target.local {
			c.sessions[site] = nil
		}
	}
}

func (c *client) setMarks(change func(*machine.Marks)) {
	change(&c.marks)
	c.marksVersion++
}

// reboot says goodbye to nobody. What was under way goes on in the old boot's devices, which nothing reaches.
func (c *client) reboot() {
	c.killOwner()
	end := func(s *session) { s.below, s.state = nil, machine.LinkRemoved }
	c.eachSession(nil, end)
	c.eachSession(c.disk, end)
	c.boot = boot{swap: &swap{paging: true}}
}

// clientSnapshot has what a rollback takes back, of a client that is at rest.
type clientSnapshot struct {
	swap   swap
	stamps [machine.Slots][]byte
	queues [machine.Slots]*queue
	tables uint64
}

func (c *client) atRest() bool {
	for _, q := range c.queues {
		if q != nil && (q.inFlight > 0 || q.paused || q.unstampedAt != 0 || !q.intact() || !c.stamped(q)) {
			return false
		}
	}
	// With only a local copy, nothing stalls the reads until its next heartbeat.
	return c.swap.on && c.swap.leaving == 0 && slices.ContainsFunc(c.carriers(), func(q *queue) bool { return !q.session.target.local })
}

func (c *client) takeSnapshot() {
	if c.atRest() {
		c.snapshot = &clientSnapshot{swap: *c.swap, stamps: c.stamps, queues: c.queues, tables: c.tables}
	}
}

// Lab: "rollback: of the client". The stamps under /run go back with it, and its connections are dead.
func (c *client) rollBack() {
	if s := c.snapshot; s != nil && c.atRest() && s.queues == c.queues && s.tables == c.tables && s.swap.instance == c.swap.instance {
		c.killOwner()
		c.swap.stored, c.stamps = s.swap.stored, s.stamps
		c.noteDamage(nil)
		c.eachSession(nil, func(s *session) { s.epoch = c.w.serial() })
	}
}

func (c *client) reaches(t *target, cable int) bool {
	return t.local || !c.unplugged && !t.unplugged && !t.cut[cable]
}
