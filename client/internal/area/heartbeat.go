package area

import (
	"context"
	"time"

	"ramswap/internal/scsi"
)

// beat keeps one heartbeat outstanding. It can block for as long as the swap does.
func (w *watcher) beat(ctx context.Context, answers chan<- error) {
	var registered uint64
	for wasClosing := false; ; {
		closing, err := w.contact.Heartbeat()
		select {
		case answers <- err:
		case <-ctx.Done():
			return
		}
		if err == nil {
			// The target also sets the bit for a moment whenever it checks that a disk is unused.
			w.asked.Store(closing && wasClosing)
			wasClosing, registered = closing, w.keepKey(registered)
		}
		if w.verdict().state == Stalled {
			time.Sleep(heartbeatInterval / 4)
		} else {
			time.Sleep(heartbeatInterval)
		}
	}
}

// keepKey registers if the key should be another, or may be gone: the target drops the keys when it maps a disk again.
// It returns the key that the target has, or 0.
func (w *watcher) keepKey(registered uint64) uint64 {
	w.keys.Lock()
	defer w.keys.Unlock()
	wanted := w.contact.key
	if w.staying.Load() != nil {
		wanted = scsi.StayingKey(wanted)
	}
	if reconnected := w.reconnect.Swap(false); wanted == registered && !reconnected {
		return registered
	}
	if !w.hasPages.Load() || w.contact.Register(wanted) != nil {
		return 0
	}
	return wanted
}
