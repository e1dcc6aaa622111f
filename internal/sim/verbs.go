package sim

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"ramswap/internal/client/machine"
	"ramswap/internal/plumbing/fault"
)

// targetVerbs are followed by a target's name.
var targetVerbs = map[string]func(*target){
	"pull":  func(t *target) { t.unplugged = true },
	"plug":  func(t *target) { t.unplugged = false; t.w.client.plugged() },
	"crash": (*target).crash,
	// A reboot drains first.
	"reboot":   (*target).reboot,
	"snapshot": func(t *target) { t.takeSnapshot() },
	"roll-back": func(t *target) {
		if t.snapshot != nil && t.snapshot.records != nil && !t.off && t.w.rollbackIsSeen(t) {
			t.rollBack()
		}
	},
	"drain":          func(t *target) { t.drain(false) },
	"drain-by-force": func(t *target) { t.drain(true) },
	"resume":         (*target).resume,
	"shrink":         func(t *target) { t.declare(usualSize / 2) },
	"grow":           func(t *target) { t.declare(usualSize) },
	"enlarge":        func(t *target) { t.declare(largerSize) },
	"apply-by-force": (*target).applyByForce,
	"pull-first":     func(t *target) { t.setCable(0, true) },
	"plug-first":     func(t *target) { t.setCable(0, false) },
	"pull-second":    func(t *target) { t.setCable(1, true) },
	"plug-second":    func(t *target) { t.setCable(1, false) },
	"remove-copy":    func(t *target) { t.w.client.rearrange(func(l *layout) { l.copies &^= bitOf(t) }) },
	"move": func(t *target) {
		if c := t.w.client; c.has(t) {
			c.rearrange(func(l *layout) { l.copies = l.copies&^bitOf(t) | t.w.spareTarget() })
		}
	},
	"remove-device": func(t *target) { t.device = 0; t.closeConnections() },
	"add-device": func(t *target) {
		if t.device == 0 {
			t.device = t.w.serial()
		}
	},
	"delay-writes":   func(t *target) { t.delaying = true },
	"land-writes":    (*target).landLateWrites,
	"export-by-hand": func(t *target) { t.handMade = true },
	"slow-down":      func(t *target) { t.hazards.slow = true },
	"fail-calls-on":  func(t *target) { t.hazards.failOneIn = 6 },
	"mend":           func(t *target) { t.hazards, t.handMade = hazards{}, false },
	"kill-channel": func(t *target) {
		t.w.client.eachSession(t, func(s *session) { s.deadChannel = true })
	},
	"mark-faulty": func(t *target) {
		if a := t.w.client.array; a != nil {
			for _, m := range a.members {
				if m.queue.session.target == t && len(t.w.client.carriers()) > 1 {
					a.markFaulty(m)
				}
			}
		}
	},
}

var clientVerbs = map[string]func(*client){
	"both-paths":       func(c *client) { c.rearrange(func(l *layout) { l.ways = 3 }) },
	"first-path":       func(c *client) { c.keepOnlyWay(0) },
	"second-path":      func(c *client) { c.keepOnlyWay(1) },
	"add-copy":         func(c *client) { c.rearrange(func(l *layout) { l.copies |= c.w.spareTarget() }) },
	"add-disk":         func(c *client) { c.rearrange(func(l *layout) { l.hasDisk = true }) },
	"remove-disk":      func(c *client) { c.rearrange(func(l *layout) { l.hasDisk = false }) },
	"fail-disk":        func(c *client) { c.disk.failing = true },
	"pull-disk":        func(c *client) { c.disk.off = true; c.eachSession(c.disk, (*session).remove) },
	"mend-disk":        func(c *client) { c.disk.off, c.disk.failing = false, false },
	"pull-client":      func(c *client) { c.unplugged = true },
	"plug-client":      func(c *client) { c.unplugged = false; c.plugged() },
	"remove-port":      (*client).removePort,
	"add-port":         func(c *client) { c.portRemoved = false },
	"crash-client":     (*client).reboot,
	"shut-down":        (*client).shutDown,
	"snapshot-client":  (*client).takeSnapshot,
	"roll-back-client": (*client).rollBack,

	"kill-owner":    (*client).killOwner,
	"restart-owner": (*client).restartOwner,
	"stop-owner":    func(c *client) { c.stopped = true; c.restartOwner() },
	"start-owner":   func(c *client) { c.stopped = false; c.startOwner() },
	// Version 0.2.0 left no stamps.
	"upgrade": func(c *client) {
		if !c.damaged() {
			c.killOwner()
			c.stamps = [machine.Slots][]byte{}
		}
	},
	"fail-calls":    func(c *client) { c.hazards.failOneIn, c.forgetful, c.misapplied = 6, true, true },
	"slow-client":   func(c *client) { c.hazards.slow, c.forgetful = true, true },
	"preempt-tasks": func(c *client) { c.hazards.preempting = true },
	"mend-client":   (*client).mend,

	"down":          func(c *client) { c.down(false) },
	"down-by-force": func(c *client) { c.down(true) },
	"up":            (*client).up,
	"apply":         (*client).apply,
	"swapoff":       func(c *client) { c.swapOffByHand(pages) },
	"swapoff-first": func(c *client) { c.swapOffByHand(1) },
	"stray-mark":    func(c *client) { c.setMarks(func(m *machine.Marks) { m.Shutdown = true }) },
	"break-config":  func(c *client) { c.configBroken, c.misapplied = true, true },
	"delete-record": func(c *client) { c.record, c.forgetful, c.recordDeleted = nil, true, true; c.marksVersion++ },
	"hide-maps":     func(c *client) { c.mapsHidden, c.forgetful = true, true },
	"set-sysctls":   func(c *client) { c.drifted = true },

	"fill-memory": func(c *client) { c.swap.shortAt = c.w.now },
	"free-memory": func(c *client) { c.swap.shortAt = 0 },
	"idle":        func(c *client) { c.swap.paging = false },
	"page":        func(c *client) { c.swap.paging = true },
}

// workers names each lane by one of its operations. Those of a member take its target's name after a colon.
var workers = map[string]machine.Op{
	"swap": machine.SurveySwap, "marks": machine.ReadMarks, "systemd": machine.AskStopping, "config": machine.LoadConfig,
	"record": machine.SaveRecord, "victims": machine.ListVictims, "upkeep": machine.PinFiles, "rescue": machine.ScanUnits,
	"array": machine.SettleArray, "devices": machine.LogIn, "commands": machine.Heartbeat, "sweep": machine.SweepChannels,
	"abort": machine.AbortConnection, "ways": machine.FindPaths, "route": machine.AskNextHop,
}

func (c *client) block(name string) bool {
	lane, member, _ := strings.Cut(name, ":")
	op, known := workers[lane]
	slot := 0
	if member != "" && (c.encrypted || c.members() > 1) {
		slot = 1 + int(member[0]-'a')
	}
	if known = known && slot < machine.Slots; known {
		c.blocked[op.Lane(slot)], c.forgetful = true, true
	}
	return known
}

func (c *client) mend() {
	if c.hazards != (hazards{}) || c.blocked != [machine.Lanes]bool{} || c.mapsHidden {
		c.impairedAt = c.w.now
	}
	c.hazards, c.blocked, c.configBroken, c.mapsHidden = hazards{}, [machine.Lanes]bool{}, false, false
}

func (c *client) damaged() bool {
	for _, q := range c.queues {
		if q != nil && q.damagedAt != 0 && q.session.target.lending == q.serial {
			return true
		}
	}
	return false
}

// restartOwner is systemd's way, which kills after 10 s.
func (c *client) restartOwner() {
	if o := c.owner; o != nil {
		c.impairedAt = c.w.now
		o.handle(&machine.Event{Op: machine.Exit})
		c.w.after(10*time.Second, o.kill)
	}
}

func (c *client) state() string {
	if c.record == nil {
		return ""
	}
	return c.record.State
}

func (c *client) describe() string {
	if c.record == nil {
		return "there is no record"
	}
	return fmt.Sprintf("it is %s (%s), with the copies %s", c.record.State, c.record.Why, c.copyStates())
}

func (c *client) copyStates() string {
	var states []string
	for _, part := range c.record.Copies() {
		states = append(states, part.State)
	}
	return strings.Join(states, " ")
}

func (c *client) apply() { c.setMarks(func(m *machine.Marks) { m.Wake = true }) }

// pathStates are those of the first copy.
func (c *client) pathStates() string {
	var states []string
	for _, part := range c.record.Copies()[:min(len(c.record.Copies()), 1)] {
		for _, path := range part.Paths {
			states = append(states, path.State)
		}
	}
	return strings.Join(strings.Fields(strings.Join(states, " ")), " ")
}

func (c *client) up() {
	c.setMarks(func(m *machine.Marks) { m.Down, m.Wake, m.ForceHeld = false, true, false })
}

// down holds the mark that allows a loss for as long as the command waits.
func (c *client) down(force bool) {
	c.askedDown = true
	c.setMarks(func(m *machine.Marks) { m.Down, m.ForceHeld = true, m.ForceHeld || force })
	if force {
		c.lossAskedAt = c.w.now
		c.w.after(30*time.Second, func() { c.marks.ForceHeld = false })
	}
}

func (c *client) swapOffByHand(below int) {
	s := c.swap
	if !s.on || !c.fits() {
		return
	}
	c.askedDown = true
	s.leaving++
	instance := s.instance
	var goOn func()
	goOn = func() {
		if c.swap != s || s.instance != instance || c.swapOff(below) {
			s.leaving--
		} else {
			c.w.after(machine.Tick, goOn)
		}
	}
	goOn()
}

// shutDown goes on to the next boot.
func (c *client) shutDown() {
	c.stopping, c.stopped = true, false
	c.startOwner()
	c.w.wait(c.w.between(0, 5*time.Second))
	c.setMarks(func(m *machine.Marks) { m.Shutdown, m.ShutdownHeld = true, true })
	// The teardown unit has 90 s.
	hindered := c.hazards != (hazards{}) || c.blocked != [machine.Lanes]bool{} || c.mapsHidden
	if !c.w.runUntil(90*time.Second, func() bool { return c.state() == machine.StatusDown && !c.swap.on }) && !hindered {
		c.w.violate("the shutdown has not ended: %s", c.describe())
	}
	c.reboot()
}

// heal ends every fault.
func (w *World) heal() {
	c := w.client
	c.mend()
	clientVerbs["mend-disk"](c)
	c.unplugged, c.portRemoved, c.stopped, c.swap.shortAt, c.swap.paging, c.marks.ForceHeld = false, false, false, 0, true, false
	for _, t := range w.targets {
		if len(t.config.Clients) == 0 {
			t.declare(t.declared)
		}
		for _, verb := range []string{"mend", "plug", "plug-first", "plug-second", "add-device", "land-writes"} {
			targetVerbs[verb](t)
		}
	}
	c.startOwner()
}

// followAdvice does what status tells an admin to.
func (w *World) followAdvice() {
	c := w.client
	for _, t := range w.targets {
		if t.records["drain.json"] != nil && !strings.HasPrefix(string(t.records["drain.json"]), `{"all":false`) {
			t.resume()
		}
	}
	// With no record, an owner cannot tell a target that has restarted from a config that has changed.
	if c.forgetful && c.state() == machine.StatusStalled && c.record.Slots[0].Fingerprint == "" && !slices.ContainsFunc(c.carriers(), (*queue).intact) {
		c.down(true)
		return
	}
	if c.forgetful && c.state() == machine.StatusStalled && slices.ContainsFunc(c.carriers(), func(q *queue) bool { return !c.has(q.session.target) }) {
		c.putConfigBack()
	}
	// A config that could not be read when it was applied is not in force.
	if c.misapplied && !c.marks.Wake {
		c.misapplied = false
		c.apply()
	}
	// A link that breaks while a login waits for a clone is taken for one.
	if c.askedDown && c.marks.Down || c.record != nil && c.suspectsAClone() {
		c.up()
	}
}

// putConfigBack declares the targets that the queues lie on.
func (c *client) putConfigBack() {
	c.rearrange(func(l *layout) {
		l.copies = 0
		for _, q := range c.queues {
			if q != nil && !q.session.target.local {
				l.copies |= bitOf(q.session.target)
			}
		}
	})
}

func (c *client) suspectsAClone() bool {
	suspects := c.record.Why.Cause == string(fault.Twin)
	for _, part := range c.record.Copies() {
		suspects = suspects || part.Why.Cause == string(fault.Twin)
	}
	return suspects
}
