package sim

import (
	"net/netip"
	"slices"
	"time"

	"ramswap/internal/client/config"
	"ramswap/internal/client/host"
	"ramswap/internal/client/machine"
	"ramswap/internal/client/stamp"
	"ramswap/internal/kernel/scsi"
	"ramswap/internal/kernel/srp"
	"ramswap/internal/plumbing/address"
	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/size"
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

func (h *clientHost) session(site int) *session {
	if s := h.sessions[site]; s != nil && !s.deleting {
		return s
	}
	return nil
}

func (h *clientHost) Ports() []address.GUID { return []address.GUID{clientPort} }

func (h *clientHost) targetOf(declared *config.Target) *target {
	if declared.IsLocal() {
		return h.disk
	}
	return h.w.target(declared.Name)
}

func (h *clientHost) FindWays(declared *config.Target) machine.Ways {
	h.owner.delay()
	t, ways, count := h.targetOf(declared), machine.Ways{}, 0
	for cable := range cables {
		if way := h.wayTo(t, cable); declared.Allows(way) {
			if ways.Pairs++; h.reaches(t, cable) && !t.off && !h.portRemoved {
				ways.Usable[count] = way
				count++
			}
		}
	}
	return ways
}

func (h *clientHost) CheckRoute(declared *config.Target) error {
	err := h.call()
	switch {
	case declared.IsLocal():
	case h.portRemoved:
		return fault.New(fault.NoRDMAPort, "this host has no RDMA port")
	case h.unplugged:
		return fault.New(fault.PortDown, "the port is down")
	}
	return err
}

func (h *clientHost) InterruptLogin(site int) { h.interrupted[site] = true }

func (h *clientHost) LogIn(site int, declared *config.Target, only config.Way, _ int) (facts machine.DiskFacts, err error) {
	if err = h.CheckRoute(declared); err != nil {
		return facts, err
	}
	h.interrupted[site], err = false, fault.New(fault.PortDown, "the path is not in the config")
	t := h.targetOf(declared)
	if t.local {
		return machine.DiskFacts{Destination: "/dev/sda1"}, h.logInBy(site, t, 0, false)
	}
	for cable := range cables {
		if way := h.wayTo(t, cable); err != nil && h.sessions[site] == nil && declared.Allows(way) && (!only.IsSet() || only == way) {
			facts = machine.DiskFacts{Destination: destinationOf(way), Way: way, LocalPort: clientPort}
			err = h.logInBy(site, t, cable, only.IsSet())
		} else if err != nil && cable == 0 && h.sessions[site] != nil {
			return facts, fault.New(fault.SessionExists, "this port already has a session")
		}
	}
	return facts, err
}

// Lab: "two paths from one port". Only a further login takes another lane.
func (h *clientHost) logInBy(site int, t *target, cable int, further bool) error {
	w := h.w
	end := w.now + w.between(10*time.Millisecond, 600*time.Millisecond)
	if !h.reaches(t, cable) || t.off {
		end = w.now + h.silentPeer()
	}
	w.running.until(func() bool { return w.now >= end || h.interrupted[site] })
	switch {
	case t.local && (t.off || t.failing):
		return fault.New(fault.NoDisk, "no device has the label")
	case h.interrupted[site] || !h.reaches(t, cable) || t.off || h.portRemoved && !t.local:
		return fault.New(fault.Unreachable, "the target does not answer")
	case slices.ContainsFunc(h.sessions[:], func(s *session) bool { return s != nil && s.target == t && (!further || s.cable == cable) }):
		return fault.New(fault.SessionExists, "this port already has a session")
	case !t.takesLogins():
		return fault.New(fault.PortNotEnabled, "the target's port is not enabled")
	case !t.admitted:
		return fault.New(fault.ACLMismatch, "the target has no disk for this port")
	}
	h.sessions[site] = &session{c: h.client, target: t, cable: cable, state: machine.LinkRunning, epoch: t.epoch, handMade: t.handMade}
	h.sessions[site].scan()
	t.strays[cable] = nil
	return h.call()
}

func (h *clientHost) ScanForDisk(int) error { return h.call() }

func (h *clientHost) OpenSession(site int, destination string, layout machine.Layout) (host.Session, machine.DiskFacts, string, error) {
	err := h.call()
	s := h.session(site)
	var disks []found
	if s != nil {
		if disks = s.arrived(layout.Pieces()); disks == nil && !slices.ContainsFunc(s.disks, func(f found) bool { return s.holds(f.lun) || f.at > h.w.now }) {
			var places []scsi.Piece
			for _, f := range s.disks {
				places = append(places, f.place)
			}
			layout = machine.Newest(places)
			disks = s.arrived(layout.Pieces())
		}
	}
	if disks == nil {
		err = fault.New(fault.NoDisk, "the target took the login but offers no disk")
	}
	if err != nil {
		return nil, machine.DiskFacts{}, "", err
	}
	facts := machine.DiskFacts{Layout: layout, Size: h.rememberedSize}
	if !s.target.local {
		facts = machine.DiskFacts{Layout: layout, ByIP: h.byIP, LocalPort: clientPort, Service: s.target.port, Channels: 2, Timeout: 30}
	}
	if !s.target.local && !h.byIP {
		facts.Way = h.wayTo(s.target, s.cable)
	}
	return &openSession{h.open(), s, machine.SlotOf(site), layout, disks}, facts, destination, nil
}

func (h *clientHost) SessionUnused(site int) error {
	err := h.call()
	if sc := h.scaffold; sc != nil && err == nil && !h.mapsHidden && !slices.ContainsFunc(h.queues[:], func(q *queue) bool { return q != nil && q.session == sc.session }) {
		h.scaffold = nil
	}
	if s := h.session(site); s != nil && slices.ContainsFunc(append(h.queues[:], h.scaffold), func(q *queue) bool { return q != nil && q.session == s }) {
		return fault.New(fault.DiskInUse, "the remote port stays, as a map lies on its disk")
	}
	return err
}

// Lab: "each cable, then both". By IP, only an address that answers lets a reconnect replace the queue pair.
func (h *clientHost) RenewSession(site int, own netip.AddrPort, awaited []netip.AddrPort) bool {
	s := h.session(site)
	if s == nil || !s.stale || s.target.local || s.state == machine.LinkRemoved {
		return true
	}
	answers := func(address netip.AddrPort) bool {
		yes, _ := h.AskNextHop(address.String(), false)
		return yes
	}
	guessed := h.recordDeleted && h.wayDropped // from the config, since the kernel does not show a session's IP address
	if own.IsValid() && own != h.wayTo(s.target, s.cable).Address && !guessed {
		h.w.violate("a session was taken for that of another address")
	}
	if h.byIP && !answers(own) {
		return !slices.Contains(awaited, own) || slices.ContainsFunc(awaited, func(other netip.AddrPort) bool { return other != own && answers(other) })
	}
	if !s.connecting {
		s.connect()
	}
	cutShortAt := h.w.now + srp.PathQueryTime
	h.w.after(srp.PathQueryTime, func() {})
	h.w.running.until(func() bool { return !s.connecting || h.w.now >= cutShortAt })
	return true
}

// Lab: "upkeep: restarts". The write returns at once, and the port is free for a new login only later.
func (h *clientHost) DeleteSession(site int) (string, error) {
	err := h.call()
	s := h.session(site)
	if err != nil || s == nil {
		return "", err
	}
	h.w.checkDeletion(s)
	if s.deleting = true; s.stale {
		h.staleDeletions++
	}
	s.remove()
	h.w.after(h.w.between(10*time.Millisecond, 2*time.Second), func() {
		if h.sessions[site] == s {
			h.sessions[site] = nil
		}
	})
	return "port-" + s.target.name, nil
}

func (h *clientHost) SessionGone(site int) bool {
	h.owner.delay()
	return h.sessions[site] == nil
}

func (h *clientHost) FindQueue(slot int) (machine.QueueFacts, bool, error) {
	err := h.call()
	q := h.queue(slot)
	if q == nil {
		return machine.QueueFacts{}, false, err
	}
	site := slices.Index(h.sessions[:], q.session)
	return machine.QueueFacts{
		Attached: site >= 0 && !q.session.deleting, Path: machine.PathOf(max(site, 0)), Layout: q.layout, Local: q.session.target.local, UnderArray: h.array != nil,
		Paused: q.paused, Failing: q.failing, Serial: serialText(q.serial), Size: q.size, Instance: q.instance,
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
	if h.claimed(q) {
		return errBusy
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
	for _, t := range h.w.targets {
		for cable := range cables {
			if destination == destinationOf(h.wayTo(t, cable)) {
				return err == nil && !first && h.reaches(t, cable) && !t.off, err
			}
		}
	}
	return false, errNotFound
}

func (h *clientHost) MendPort() error { return h.call() }

func (h *clientHost) member(slot int) (*member, error) {
	err := h.call()
	if h.queue(slot) == nil {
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

func (h *clientHost) SettleArray(copies int, _ bool) (machine.ArrayFacts, error) {
	err := h.call()
	a := h.array
	if err != nil || a == nil {
		return machine.ArrayFacts{}, errNotFound
	}
	facts := machine.ArrayFacts{Filling: a.filling != nil, Settled: true}
	anyRemote := slices.ContainsFunc(a.members, func(m *member) bool { return m.inSync && !m.queue.session.target.local })
	for _, m := range a.members {
		facts.Settled, m.writeMostly = facts.Settled && m.inSync, m.writeMostly && !m.inSync || m.queue.session.target.local && anyRemote
	}
	if a.frozen = a.frozen || facts.Settled; facts.Settled {
		a.copies = max(copies, len(a.members))
	}
	return facts, h.call()
}

func (h *clientHost) AddSpare(slot int, _ size.Bytes) error {
	m, err := h.member(slot)
	switch {
	case err != nil:
		return err
	case m != nil || h.array == nil || h.queues[slot].size < h.array.size:
		return errBusy
	}
	h.w.checkOurs(h.queues[slot])
	// Freezing the array interrupts any fill.
	h.array.frozen, h.array.filling = true, nil
	h.array.members = append(h.array.members, &member{queue: h.queues[slot], writeMostly: true})
	h.array.copies = max(h.array.copies, len(h.array.members))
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
