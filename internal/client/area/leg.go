package area

import (
	"context"
	"errors"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"ramswap/internal/client/stamp"
	"ramswap/internal/kernel/dm"
	"ramswap/internal/kernel/md"
	"ramswap/internal/kernel/scsi"
	"ramswap/internal/kernel/srp"
	"ramswap/internal/kernel/sysfs"
	"ramswap/internal/kernel/systemd"
	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/size"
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
		Failing() bool
		Unanswered(since time.Time) bool
		Completed() uint64
		Writes() uint64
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
	// sweep and abort start those of srp.Link, and do not wait.
	sweep, abort func(*systemd.Journal)
	stamps       *stamp.Ledger
	// inherited is set if an earlier owner logged in. Version 0.2.0 left no stamps.
	inherited bool
	// keys is held while a key is changed, so that none is registered after the owner has released it.
	keys *sync.Mutex

	// Shared with other goroutines.
	place                       atomic.Pointer[place]
	askedAt                     atomic.Pointer[time.Time] // the target wants its memory back
	staying                     atomic.Pointer[stay]      // why it cannot have it
	unwanted, dropped, obstacle atomic.Pointer[fault.Error]
	claimed, stalled, reconnect atomic.Bool
	// broken is set in a stall once the connection may have been replaced, and formatted once mkswap is done.
	broken, aborting, formatted atomic.Bool
	fate                        atomic.Int32              // of the queue
	reconnectAt                 atomic.Pointer[time.Time] // no reconnect starts before it
	stalls, nudge               chan struct{}             // a stall has begun; a stamp is due
	cancel                      context.CancelFunc

	// The watch loop's own. provenAt is when the last heartbeat that was answered had been sent.
	lastSign, stalledAt, resumedAt, provenAt, sweptAt time.Time
	completed, writes                                 uint64
	lull                                              lull
	// flushed is set in a stall once the disk has handed all its I/O back, and aborted once it was made to.
	flushed, aborted bool
	// clogged is set from a drop in a stall until the kernel has given up the I/O that the disk still had.
	clogged bool
}

// openLeg opens all that the watch will need. The queue's session may be gone.
func (r *replica) openLeg(queue dm.Map, destination string) (*leg, error) {
	control, err := queue.Open()
	if err != nil {
		return nil, err
	}
	l := &leg{
		index: r.index, name: r.name, destination: destination, device: deviceOf(queue), queue: control,
		keys: r.owner.keys[r.id], stamps: r.owner.stampsOf(r.id), stalls: make(chan struct{}, 1), nudge: make(chan struct{}, 1),
	}
	l.stamps.Follow(queue.Instance)
	l.target, _ = netip.ParseAddrPort(destination) // a login by GID has none
	l.setPlace(fixedPlace(md.Outside))
	var errs [4]error
	l.found, errs[0] = control.State()
	l.backlog, errs[1] = queue.OpenBacklog()
	if session, disk, found := diskUnder(queue); found {
		if l.contact, errs[2] = openContact(session, disk); errs[2] == nil {
			l.link, l.sweep, l.abort, errs[3] = l.contact.link, l.startSweep, l.startAbort, disk.RetryNothing()
			l.contact.link.KeepTimeout(r.owner.snapshot().Slots[r.index].DiskTimeout)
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
	for l.aborting.Load() {
		time.Sleep(pollInterval)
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

// removed reports whether the session has gone, so that no reconnect can help.
func (l *leg) removed() bool {
	if l.link == nil {
		return true
	}
	_, err := l.link.Running()
	return err != nil
}
