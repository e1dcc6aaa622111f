package sim

import (
	"slices"
	"time"

	"ramswap/internal/client/config"
	"ramswap/internal/client/host"
	"ramswap/internal/client/machine"
	"ramswap/internal/client/stamp"
	"ramswap/internal/plumbing/address"
	"ramswap/internal/plumbing/fault"
)

// This file has the part of clientHost that finds, makes and removes sessions, queues and members.

// queue finds none while the maps are hidden.
// Lab: "guesses: the map is renamed and hidden". A map can be out of sight while swap is on it.
func (h *clientHost) queue(slot int) *queue {
	if h.mapsHidden {
		return nil
	}
	return h.queues[slot]
}

func (h *clientHost) session(slot int) *session {
	if s := h.sessions[slot]; s != nil && !s.deleting {
		return s
	}
	return nil
}

func (h *clientHost) Ports() []address.GUID { return []address.GUID{clientPort} }

func (h *clientHost) CheckRoute(*config.Target) error {
	err := h.call()
	if h.portRemoved {
		return fault.New(fault.NoRDMAPort, "this host has no RDMA port")
	} else if h.unplugged {
		return fault.New(fault.PortDown, "the port is down")
	}
	return err
}

func (h *clientHost) InterruptLogin(slot int) { h.interrupted[slot] = true }

func (h *clientHost) LogIn(slot int, declared *config.Target, _ int) (string, error) {
	if err := h.CheckRoute(declared); err != nil {
		return "", err
	}
	w, t := h.w, h.w.targets[declared.Name[0]-'a']
	end := w.now + w.between(10*time.Millisecond, 600*time.Millisecond)
	if t.unplugged || t.off {
		end = w.now + h.silentPeer()
	}
	h.interrupted[slot] = false
	w.running.until(func() bool { return w.now >= end || h.interrupted[slot] })
	switch {
	case h.interrupted[slot] || t.unplugged || t.off || h.unplugged || h.portRemoved:
		return "", fault.New(fault.Unreachable, "the target does not answer")
	case slices.ContainsFunc(h.sessions[:], func(s *session) bool { return s != nil && s.target == t }):
		return "", fault.New(fault.SessionExists, "this port already has a session")
	case !t.takesLogins():
		return "", fault.New(fault.PortNotEnabled, "the target's port is not enabled")
	case !t.admitted:
		return "", fault.New(fault.ACLMismatch, "the target has no disk for this port")
	case h.sessions[slot] != nil:
		w.violate("slot %d got a second session", slot)
	}
	// Lab: "add of a login line". The disk arrives after the login has returned, or not at all.
	s := &session{c: h.client, target: t, state: machine.LinkRunning, epoch: t.epoch, handMade: t.handMade}
	if t.shown {
		s.lun, s.serial, s.size, s.diskAt = t.disk.label.LUN, t.disk.serial, t.disk.size, w.now+w.between(0, 400*time.Millisecond)
	}
	h.sessions[slot] = s
	return declared.Logins(1)[0].Destination(), h.call()
}

func (h *clientHost) ScanForDisk(int) error { return h.call() }

func (h *clientHost) OpenSession(slot int, destination string) (host.Session, machine.DiskFacts, string, error) {
	err := h.call()
	s := h.session(slot)
	if s == nil || s.lun == 0 || h.w.now < s.diskAt {
		err = fault.New(fault.NoDisk, "the target took the login but offers no disk")
	}
	if err != nil {
		return nil, machine.DiskFacts{}, "", err
	}
	return &openSession{h.open(), s, slot}, machine.DiskFacts{ByIP: h.byIP, Channels: 2, Timeout: 30}, destination, nil
}

func (h *clientHost) SessionUnused(slot int) error {
	err := h.call()
	if s := h.session(slot); s != nil && slices.ContainsFunc(h.queues[:], func(q *queue) bool { return q != nil && q.session == s }) {
		return fault.New(fault.DiskInUse, "the remote port stays, as a map lies on its disk")
	}
	return err
}

// Lab: "upkeep: restarts". The write returns at once, and the port is free for a new login only later.
func (h *clientHost) DeleteSession(slot int) (string, error) {
	err := h.call()
	s := h.session(slot)
	if err != nil || s == nil {
		return "", err
	}
	h.w.checkDeletion(s)
	s.deleting = true
	s.remove()
	h.w.after(h.w.between(10*time.Millisecond, 2*time.Second), func() {
		if h.sessions[slot] == s {
			h.sessions[slot] = nil
		}
	})
	return "port-" + s.target.name, nil
}

func (h *clientHost) SessionGone(slot int) bool {
	h.owner.delay()
	return h.sessions[slot] == nil
}

func (h *clientHost) FindQueue(slot int) (machine.QueueFacts, bool, error) {
	err := h.call()
	q := h.queue(slot)
	if q == nil {
		return machine.QueueFacts{}, false, err
	}
	return machine.QueueFacts{
		Attached: q.session == h.session(slot), Paused: q.paused, Failing: q.failing, Serial: serialText(q.serial), Size: q.size, Instance: q.instance,
	}, true, err
}

func (h *clientHost) OpenQueue(slot int) (host.Queue, machine.QueueFacts, error) {
	facts, found, err := h.FindQueue(slot)
	if err == nil && !found {
		err = errNotFound
	}
	if err != nil {
		return nil, facts, err
	}
	return &openQueue{h.open(), h.queues[slot]}, facts, nil
}

func (h *clientHost) claimed(q *queue) bool {
	return h.array.find(q) != nil || h.array == nil && q == h.top() && (h.hasHead || h.swap.on)
}

func (h *clientHost) QueueClaimed(slot int) (bool, error) {
	err := h.call()
	if q := h.queue(slot); q != nil {
		return h.claimed(q), err
	}
	return false, errNotFound
}

func (h *clientHost) RemoveQueue(slot int) error {
	err := h.call()
	q := h.queue(slot)
	if err != nil || q == nil {
		return err
	}
	h.fail(q)
	if err := h.call(); err != nil || h.claimed(q) || q.inFlight > 0 {
		return errBusy
	}
	h.queues[slot] = nil
	return nil
}

func (c *client) fail(q *queue) {
	c.w.checkFailing(q)
	q.set(true, true)
}

func (h *clientHost) Stamps(slot int) (*stamp.Ledger, error) {
	if h.ledgers[slot] == nil {
		if err := h.call(); err != nil {
			return nil, err
		}
		h.ledgers[slot] = stamp.New(h.stamps[slot], func(raw []byte) { h.stamps[slot] = raw })
	}
	return h.ledgers[slot], nil
}

func (h *clientHost) AskNextHop(destination string, first bool) (bool, error) {
	err := h.call()
	t := h.w.targets[destination[len("192.0.2.")]-'1']
	return err == nil && !first && !h.unplugged && !t.unplugged && !t.off, err
}

func (h *clientHost) MendPort() error { return h.call() }

func (h *clientHost) member(slot int) (*member, error) {
	err := h.call()
	if h.queue(slot) == nil || h.array == nil {
		return nil, errNotFound
	}
	return h.array.find(h.queues[slot]), err
}

func (h *clientHost) OpenPlace(slot int) (host.Place, error) {
	m, err := h.member(slot)
	if m == nil || err != nil {
		return nil, err
	}
	return &openPlace{h.open(), m}, nil
}

func (h *clientHost) SettleArray() (machine.ArrayFacts, error) {
	err := h.call()
	a := h.array
	if err != nil || a == nil {
		return machine.ArrayFacts{}, errNotFound
	}
	facts := machine.ArrayFacts{Filling: a.filling != nil, Settled: true}
	for _, m := range a.members {
		facts.Settled, m.writeMostly = facts.Settled && m.inSync, m.writeMostly && !m.inSync
	}
	a.frozen = a.frozen || facts.Settled
	return facts, h.call()
}

func (h *clientHost) AddSpare(slot int) error {
	m, err := h.member(slot)
	switch {
	case err != nil:
		return err
	case m != nil || h.queues[slot].size < h.array.size:
		return errBusy
	}
	h.w.checkOurs(h.queues[slot])
	// Freezing the array interrupts any fill.
	h.array.frozen, h.array.filling = true, nil
	h.array.members = append(h.array.members, &member{queue: h.queues[slot], writeMostly: true})
	return nil
}

func (h *clientHost) StartFill() error {
	return h.do(func() {
		if h.array != nil {
			h.w.checkMemory("a fill began")
			h.array.startFill()
		}
	})
}

func (h *clientHost) FillBegun(slot int) (bool, error) {
	m, err := h.member(slot)
	return m != nil && m.placed, err
}

// Lab: "mdadm". A member can be taken out once its I/O has ended.
func (h *clientHost) RemoveMember(slot int) error {
	m, err := h.member(slot)
	if m == nil || err != nil {
		return err
	}
	if !h.array.markFaulty(m) || m.queue.inFlight > 0 {
		return errBusy
	}
	h.array.members = slices.DeleteFunc(slices.Clone(h.array.members), func(other *member) bool { return other == m })
	return nil
}
