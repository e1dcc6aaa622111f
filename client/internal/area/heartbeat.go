package area

import (
	"context"
	"time"

	"ramswap/internal/scsi"
)

// heard is how a heartbeat went.
type heard struct {
	from   *leg
	sentAt time.Time
	err    error
}

// beat keeps one heartbeat outstanding. It can block for as long as the swap does.
func (l *leg) beat(ctx context.Context, answers chan<- heard) {
	var registered uint64
	for wasClosing := false; ; {
		sentAt := time.Now()
		closing, err := l.contact.Heartbeat()
		select {
		case answers <- heard{l, sentAt, err}:
		case <-ctx.Done():
			return
		}
		if err == nil {
			// The target also sets the bit for a moment whenever it checks that a disk is unused.
			if closing && wasClosing {
				l.askedAt.CompareAndSwap(nil, &sentAt)
			} else {
				l.askedAt.Store(nil)
			}
			wasClosing, registered = closing, l.keepKey(registered)
		}
		pause := heartbeatInterval
		if l.stalled.Load() {
			pause /= 4
		}
		if !sleep(ctx, pause) {
			return
		}
	}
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
