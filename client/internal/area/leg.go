package area

import (
	"context"
	"errors"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"ramswap/internal/dm"
	"ramswap/internal/fault"
	"ramswap/internal/md"
	"ramswap/internal/scsi"
	"ramswap/internal/size"
	"ramswap/internal/srp"
	"ramswap/internal/sysfs"
	"ramswap/internal/systemd"
)

// These are a leg's seams with the kernel.
type (
	queueControl interface {
		State() (dm.State, error)
		Pause(diskNumber string) error
		Resume(diskNumber string) error
		Fail(diskNumber string) error
		Close()
	}
	linkControl interface {
		Running() (bool, error)
		Completed() uint64
		Reconnect() error
		StopReconnecting() error
	}
	backlog interface {
		Empty() bool
		Close()
	}
	place interface {
		Standing() md.Standing
		Close()
	}
)

// fixedPlace is that of a leg that no mirror has: the only one of its area, or one that has yet to join.
type fixedPlace md.Standing

func (p fixedPlace) Standing() md.Standing { return md.Standing(p) }
func (fixedPlace) Close()                  {}

// stay is an answer to a drain, and what status says of it.
type stay struct {
	answer scsi.Answer
	why    *fault.Error
}

// leg is one login's disk and queue, as the watcher sees them. A target that returns gets a new one.
type leg struct {
	index       int
	name        string // the target's
	destination string
	login       string // for the log
	device      device
	queue       queueControl
	backlog     backlog
	// found is the queue as it was when the leg was opened.
	found  dm.State
	target netip.AddrPort
	// Both are nil if the session was gone when the watch began.
	contact *contact
	link    linkControl
	// abort starts to end the I/O that the disk has. It is nil if the session was gone, and once it has been used.
	abort func(*systemd.Journal)
	// keys is held while a key is changed, so that none is registered after the owner has released it.
	keys *sync.Mutex

	// Shared with other goroutines.
	place                       atomic.Pointer[place]
	askedAt                     atomic.Pointer[time.Time] // the target wants its memory back
	staying                     atomic.Pointer[stay]      // why it cannot have it
	unwanted, dropped, obstacle atomic.Pointer[fault.Error]
	claimed, stalled, reconnect atomic.Bool
	reconnectAt                 atomic.Pointer[time.Time] // no reconnect starts before it
	stalls                      chan time.Time            // when each began
	cancel                      context.CancelFunc

	// The watch loop's own. provenAt is when the last heartbeat that was answered had been sent.
	lastSign, stalledAt, resumedAt, provenAt time.Time
	completed                                uint64
	// clogged is set from a drop in a stall until the kernel has given up the I/O that the disk still had.
	clogged bool
}

// openLeg opens all that the watch will need. The queue's session may be gone.
func openLeg(queue dm.Map, destination string, keys *sync.Mutex) (*leg, error) {
	control, err := dm.Open(queue.Name)
	if err != nil {
		return nil, err
	}
	l := &leg{destination: destination, device: deviceOf(queue), queue: control, keys: keys}
	l.target, _ = netip.ParseAddrPort(destination) // a login by GID has none
	l.setPlace(fixedPlace(md.Outside))
	var errs [3]error
	l.found, errs[0] = control.State()
	l.backlog, errs[1] = queue.OpenBacklog()
	if session, disk, found := diskUnder(queue); found {
		if l.contact, errs[2] = openContact(session, disk); errs[2] == nil {
			l.link = l.contact.link
			l.abort = func(journal *systemd.Journal) { go l.resetHost(journal) }
		}
	}
	if err := errors.Join(errs[:]...); err != nil {
		l.close()
		return nil, err
	}
	return l, nil
}

// diskUnder returns the disk that a queue lies on, if that hangs off the queue's own session.
func diskUnder(queue dm.Map) (srp.Session, srp.Disk, bool) {
	session, _ := srp.Find(sysfs.Sys, srp.TagOf(queue.Name))
	for _, disk := range session.Disks() {
		if disk.Name == queue.Below {
			return session, disk, true
		}
	}
	return session, srp.Disk{}, false
}

func (l *leg) close() {
	if l.claimed.Store(false); l.cancel != nil {
		l.cancel()
	}
	l.contact.Close()
	l.queue.Close()
	l.backlog.Close()
	(*l.place.Load()).Close()
}

func (l *leg) setPlace(p place) { l.place.Store(&p) }

// enter has the leg's standing follow the array's word from now on.
func (l *leg) enter(array md.Array) error {
	watch, err := array.Member(l.device.Name).Watch()
	if err == nil {
		l.setPlace(watch)
	}
	return err
}

// standing overrules md, which may not have noticed yet that the queue of a dropped leg fails.
func (l *leg) standing() md.Standing {
	if l.dropped.Load() != nil {
		return md.Faulty
	}
	return (*l.place.Load()).Standing()
}

func (l *leg) whole() bool { return l.standing() == md.Whole }

func (l *leg) channels() int {
	if l.contact == nil {
		return 1
	}
	return l.contact.channels
}

func (l *leg) fits(array size.Bytes) bool { return l.device.Size >= array }

// sound counts finished I/O as a sign of life, since a heartbeat can wait long behind it.
func (l *leg) sound(now time.Time) bool {
	if l.link == nil {
		return false
	}
	if completed := l.link.Completed(); completed != l.completed {
		l.completed, l.lastSign = completed, now
	}
	running, _ := l.link.Running()
	queueState, _ := l.queue.State()
	return running && !queueState.Paused && now.Sub(l.lastSign) < silenceLimit
}

// removed reports whether the session has gone, so that no reconnect can help.
func (l *leg) removed() bool {
	if l.link == nil {
		return true
	}
	_, err := l.link.Running()
	return err != nil
}
