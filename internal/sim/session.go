package sim

import (
	"errors"
	"slices"
	"time"

	"ramswap/internal/client/machine"
	"ramswap/internal/kernel/scsi"
	"ramswap/internal/plumbing/size"
)

var errTransport = errors.New("SCSI host status 0xf")

var errConflict = errors.New("SCSI status 0x18")

// found is a disk that a scan has found, which is there from at.
type found struct {
	lun, lending uint64
	place        scsi.Piece
	size         size.Bytes
	at           time.Duration
}

// session is an ib_srp login, with its disks.
type session struct {
	c        *client
	target   *target
	cable    int
	disks    []found
	handMade bool

	state machine.LinkState
	// connection numbers the present one, which lives for as long as the target's epoch is the same.
	connection, epoch uint64
	// doomed says that a send has met the dead connection, and deadChannel that only an idle channel has died.
	doomed, silent, deadChannel bool
	probeAt                     time.Duration
	mayReconnect, connecting    bool
	failures                    int
	deleting                    bool
	// stale says that the connection has died, and no reconnect has replaced its queue pair.
	stale bool
	// unbounded says that a sweep has lifted the bound on the disk's commands.
	unbounded bool
	// queryUntil is when the path query of an interrupted reconnect ends.
	queryUntil time.Duration

	// below has the I/O that the disk has and has not ended.
	below             []*request
	completed, writes uint64
	// stragglers counts the I/O that a queue has passed on, and that the disk has not got yet.
	stragglers int
}

func (s *session) reachable() bool { return s.c.reaches(s.target, s.cable) }

func (s *session) alive() bool {
	return s.state == machine.LinkRunning && !s.connecting && !s.silent && s.reachable() && s.epoch == s.target.epoch
}

// scan finds the disks that are new, and forgets those that have gone and are not in use.
// Lab: "add of a login line". A disk arrives after the login has returned, or not at all.
func (s *session) scan() {
	s.disks = slices.DeleteFunc(slices.Clone(s.disks), func(f found) bool { return s.mapped(f.lun) == nil && !s.holds(f.lun) })
	for _, d := range s.target.disks() {
		if d.shown && !slices.ContainsFunc(s.disks, func(f found) bool { return f.lun == d.label.LUN }) {
			s.disks = append(s.disks, found{d.label.LUN, s.target.lending, d.place, d.size, s.c.w.now + s.c.w.between(0, 400*time.Millisecond)})
		}
	}
}

func (s *session) holds(lun uint64) bool {
	return slices.ContainsFunc(s.c.queues[:], func(q *queue) bool { return q != nil && q.session == s && q.liesOn(lun) })
}

// arrived returns nil unless all the pieces have.
func (s *session) arrived(places []scsi.Piece) (disks []found) {
	for _, place := range places {
		i := slices.IndexFunc(s.disks, func(f found) bool { return f.place == place && f.at <= s.c.w.now })
		if i < 0 {
			return nil
		}
		disks = append(disks, s.disks[i])
	}
	return disks
}

// mapped returns the disk at a LUN, or nil.
// Lab: "the main job". The target answers any other LUN with the fence's error.
func (s *session) mapped(lun uint64) *disk {
	if d := s.target.at(lun); d != nil && d.shown {
		return d
	}
	return nil
}

// sentInVain notes that something was sent over a connection that does not work.
// Lab: "outage: the client's cable". A dead connection shows only in a send, and some seconds after it.
// Lab: "pulls under paging". Or it never does, and only a timeout has the error handler reconnect.
func (s *session) sentInVain() {
	w, connection := s.c.w, s.connection
	if s.doomed || s.state != machine.LinkRunning || s.connecting {
		return
	}
	s.doomed, s.silent = true, w.oneIn(3)
	if !s.silent {
		w.after(w.between(time.Second, 9*time.Second), func() {
			if s.connection == connection && !s.alive() {
				s.fail()
			} else if s.connection == connection {
				s.doomed = false
			}
		})
		return
	}
	w.after(20*time.Second, func() {
		if len(s.below) > 0 {
			w.after(10*time.Second, func() { s.timeOut(connection) })
		} else {
			s.timeOut(connection)
		}
	})
}

func (s *session) endConnection() {
	s.connection, s.doomed, s.silent, s.deadChannel, s.probeAt = s.c.w.serial(), false, false, false, 0
}

// fail is an error on the connection.
// Lab: "outage: the target's cable". The port is blocked for a second, and then hands its I/O back.
func (s *session) fail() {
	if s.state != machine.LinkRunning || s.connecting {
		return
	}
	s.endConnection()
	s.state, s.stale = machine.LinkBlocked, true
	s.c.w.after(time.Second, func() {
		if s.state == machine.LinkBlocked {
			s.failFast()
		}
	})
}

func (s *session) failFast() {
	s.state = machine.LinkFailingFast
	s.handBack(len(s.below))
	s.c.w.after(time.Second, s.reconnect)
}

func (s *session) handBack(count int) {
	failed := s.below[:count]
	s.below = s.below[count:]
	for _, r := range failed {
		r.queue.bounce(r)
	}
}

// timeOut is the error handler's reconnect.
// Lab: "control: no rescue freezes". It runs whatever reconnect_delay says. What had timed out fails, and what waited
// behind that is sent on.
func (s *session) timeOut(connection uint64) {
	if s.connection == connection && s.state == machine.LinkRunning && !s.connecting {
		s.c.w.checkOwnReconnect(s)
		s.handBack(min(len(s.below), 1))
		s.connect()
	}
}

func (s *session) reconnect() {
	if s.mayReconnect && s.state == machine.LinkFailingFast && !s.connecting {
		s.c.w.checkReconnect(s)
		s.connect()
	}
}

// connect logs in again, and looks at neither the LUN nor the serial.
func (s *session) connect() {
	w, t := s.c.w, s.target
	s.endConnection()
	s.connecting, s.stale = true, false
	length := w.between(50*time.Millisecond, 500*time.Millisecond)
	if !s.reachable() || t.off {
		length = s.c.silentPeer()
	}
	w.after(length, func() {
		switch s.connecting = false; {
		case s.state == machine.LinkRemoved:
		case s.reachable() && t.takesLogins() && t.admitted:
			w.trace("kernel: reconnected to %s", t.name)
			s.state, s.epoch, s.failures, t.strays[s.cable] = machine.LinkRunning, t.epoch, 0, nil
			s.sendAgain()
		default:
			s.failures++
			s.failFast()
		}
	})
}

// abort is a reset whose reconnect is interrupted.
// Lab: "outage: an idle channel". That hands the I/O back, even if the reconnect gets through first.
func (s *session) abort() error {
	if s.state == machine.LinkRemoved || s.connecting {
		return errors.New("resource temporarily unavailable")
	}
	s.endConnection()
	if s.c.w.oneIn(10) && s.state == machine.LinkRunning {
		s.handBack(len(s.below))
		s.connect()
	} else {
		s.stale = true // nothing shows whether it got as far as a new queue pair
		s.failFast()
	}
	return nil
}

// remove is the end of the SCSI host.
// Lab: "port: removed and added". The queue stays, and keeps the I/O.
func (s *session) remove() {
	s.endConnection()
	s.state = machine.LinkRemoved
	s.handBack(len(s.below))
}

// pass is how a queue hands I/O down. On a busy host, it can wait in the plug of a task that was preempted.
// Lab: "two paths from one port". The disk's counters do not show such a request, but a suspend of the queue waits for it.
func (s *session) pass(r *request) {
	w := s.c.w
	if !s.c.hazards.preempting || w.oneIn(2) {
		s.submit(r)
		return
	}
	s.stragglers++
	w.after(w.between(0, time.Second), func() {
		s.stragglers--
		s.submit(r)
	})
}

func (s *session) submit(r *request) {
	if s.state == machine.LinkFailingFast || s.state == machine.LinkRemoved || s.target.failing {
		r.queue.bounce(r)
		return
	}
	s.below = append(s.below, r)
	s.send(r)
}

func (s *session) sendAgain() {
	for _, r := range s.below {
		s.send(r)
	}
}

// send gives the request a fresh tag, which ends whatever was under way of it.
func (s *session) send(r *request) {
	w, t, connection := s.c.w, s.target, s.connection
	tag := w.serial()
	r.tag = tag
	arrives := func() bool {
		current := r.tag == tag && s.connection == connection
		if current && !s.alive() {
			s.sentInVain()
		}
		return current && s.alive()
	}
	w.after(w.between(100*time.Microsecond, 20*time.Millisecond), func() {
		d, lun, index, data := s.mapped(r.lun), r.lun, r.index, r.data
		if !arrives() {
			if r.tag == tag && r.write && t.cut[s.cable] && s.connection == connection {
				s.stray(r.queue, lun, index, data)
			}
			return
		}
		if r.write && d != nil && !d.takesWritesFrom(s.cable) {
			w.violate("the target refused a write of the path that the queue lies on")
		}
		if d != nil && !r.write {
			d.reads++
		}
		serve := func() {
			if r.write && d != nil && d.label.LUN == lun {
				d.pages[index] = data
				s.c.noteWrite(s, index != 0 || d.place.Number != 1)
			} else if d != nil {
				data = d.pages[index]
			}
			w.after(w.between(100*time.Microsecond, 5*time.Millisecond), func() {
				if arrives() {
					s.answer(r, data, d != nil)
				}
			})
		}
		// Lab: "a write that comes late". The target runs it even after the connection has gone.
		if r.write && t.delaying {
			t.late = append(t.late, serve)
			w.after(30*time.Second, func() {
				if r.tag == tag && t.delaying && slices.Contains(s.below, r) {
					s.fail()
				}
			})
		} else {
			serve()
		}
	})
}

// stray keeps a write that has met a pulled cable, and lands it once the cable is back.
// Lab: "a write on the dead path comes late". No reset stops it, but a new login over that cable does.
// A card can send it again only while its session exists. To try the fence harder, it also lasts as long as its queue.
func (s *session) stray(q *queue, lun uint64, index int, data content) {
	t, epoch := s.target, s.epoch
	t.strays[s.cable] = append(t.strays[s.cable], func() {
		lasts := slices.Contains(s.c.sessions[:], s) || slices.Contains(s.c.queues[:], q)
		if d := s.mapped(lun); d != nil && lasts && t.epoch == epoch && d.takesWritesFrom(s.cable) {
			d.pages[index] = data
		}
	})
}

func (s *session) answer(r *request, data content, good bool) {
	for i, other := range s.below {
		if other == r {
			s.below = append(s.below[:i:i], s.below[i+1:]...)
		}
	}
	if !good {
		r.queue.bounce(r)
		return
	}
	s.completed++
	if r.write {
		s.writes++
	}
	r.data = data
	r.queue.end(r, true)
}

// command sends one past the queue, and waits for its answer.
func (s *session) command(p *process, lun uint64, run func(*disk)) error {
	if err := p.call(); err != nil {
		return err
	}
	t := p.w.running
	t.until(func() bool { return !s.connecting && s.state != machine.LinkBlocked || s.state == machine.LinkRemoved })
	connection := s.connection
	passes := func() bool {
		t.until(func() bool {
			if s.connection == connection && !s.alive() {
				s.sentInVain()
			}
			return s.alive() || s.connection != connection || s.state != machine.LinkRunning
		})
		return s.alive() && s.connection == connection
	}
	if !passes() || s.target.failing {
		return errTransport
	}
	d := s.mapped(lun)
	if s.handMade {
		d = &disk{}
	}
	if d != nil {
		d.commands++
		run(d)
	}
	switch p.delay(); {
	case !passes():
		return errTransport
	case d == nil:
		return scsi.ErrNoSuchLUN
	}
	return nil
}
