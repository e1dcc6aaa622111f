package area

import (
	"context"
	"errors"
	"time"

	"ramswap/internal/client/stamp"
	"ramswap/internal/kernel/scsi"
	"ramswap/internal/plumbing/sabotage"
)

// heard is how a heartbeat went. One with no error has also proven the disk.
type heard struct {
	from   *leg
	sentAt time.Time
	err    error
	// fenced says that no write of an earlier connection can land any more.
	fenced bool
}

var errWritesUnderWay = errors.New("the disk still has I/O")

// pulse is what a leg's heartbeats remember.
type pulse struct {
	registered uint64
	wasClosing bool
	// stamped is the count of writes that the last stamp is behind, and probed that of the I/O at the last probe.
	stamped, probed uint64
	askAt           time.Time
}

// beat keeps one heartbeat outstanding. It can block for as long as the swap does.
func (l *leg) beat(ctx context.Context, answers chan<- heard) {
	for p := (pulse{}); ; {
		answer := heard{from: l, sentAt: time.Now()}
		ask := l.stalled.Load() || !answer.sentAt.Before(p.askAt)
		var closing bool
		if ask {
			closing, answer.err = l.contact.Heartbeat()
			p.askAt = time.Now().Add(heartbeatInterval)
		}
		if answer.err == nil {
			answer.fenced, answer.err = l.prove(&p)
		}
		select {
		case answers <- answer:
		case <-ctx.Done():
			return
		}
		if ask && answer.err == nil {
			// The target also sets the bit for a moment whenever it checks that a disk is unused.
			if closing && p.wasClosing {
				l.askedAt.CompareAndSwap(nil, &answer.sentAt)
			} else {
				l.askedAt.Store(nil)
			}
			p.wasClosing, p.registered = closing, l.keepKey(p.registered)
		}
		pause := time.Until(p.askAt)
		if l.stalled.Load() {
			pause = heartbeatInterval / 4
		}
		select {
		case <-ctx.Done():
			return
		case <-l.nudge:
		case <-time.After(pause):
		}
	}
}

// prove checks the disk's stamps. Outside a stall it also puts a new one behind the pages that have been written.
func (l *leg) prove(p *pulse) (fenced bool, err error) {
	link, stalled := l.contact.link, l.stalled.Load()
	if fenced = stalled && l.broken.Load(); fenced {
		if !link.Idle() {
			return false, errWritesUnderWay
		}
		if err := l.contact.ResetLUN(); err != nil {
			return false, err
		}
	}
	writes, completed := link.Writes(), link.Completed()
	switch begun := l.stamps.Begun(); {
	case sabotage.FixedLUN || !begun && stalled && (l.inherited || !fenced):
	case !begun && stalled:
		err = stamp.ErrNone
	case !begun && l.formatted.Load() && l.whole(): // until then mkswap or the fill would overwrite the stamps
		err = l.stamps.Begin(l.contact)
	case !begun:
	case stalled || writes == p.stamped:
		err = l.stamps.Prove(l.contact)
	default:
		if err = l.stamps.Raise(l.contact); err == nil {
			p.stamped = writes
		}
	}
	if !stalled && (completed != p.probed || !l.backlog.Empty()) {
		p.probed = completed
		link.Probe(func() { _, _ = l.contact.Heartbeat() })
	}
	return fenced, err
}

// sleep reports whether it slept to the end.
func sleep(ctx context.Context, pause time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(pause):
		return true
	}
}

// keepKey registers if the key should be another, or may be gone: the target drops the keys when it maps a disk again.
// It returns the key that the target has, or 0.
func (l *leg) keepKey(registered uint64) uint64 {
	l.keys.Lock()
	defer l.keys.Unlock()
	answer := scsi.NoAnswer
	if staying := l.staying.Load(); staying != nil {
		answer = staying.answer
	}
	wanted := answer.Key(l.contact.key)
	if reconnected := l.reconnect.Swap(false); wanted == registered && !reconnected {
		return registered
	}
	if !l.claimed.Load() || l.contact.Register(wanted) != nil {
		return 0
	}
	return wanted
}
