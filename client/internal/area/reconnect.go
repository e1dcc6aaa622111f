package area

import (
	"context"
	"time"

	"ramswap/internal/rdma"
	"ramswap/internal/sabotage"
	"ramswap/internal/srp"
)

// A reconnect that cannot resolve the target's IP address takes back a channel's send buffers, yet keeps the
// finished sends that ib_srp has not looked at. The next one frees those buffers again, which can be a kernel BUG.
// So our reconnect waits for the next hop, and a sweep leaves no such send for the SCSI error handler's.

const (
	lookInterval = 2 * pollInterval
	// lookPatience lets a reconnect start if a look at the next hop is stuck behind a task that waits for swap.
	lookPatience = 15 * time.Second
)

func (w *watcher) postponeReconnect(now time.Time) {
	if later := now.Add(lookPatience); w.target.IsValid() {
		w.reconnectAt.Store(&later)
	}
}

func (w *watcher) mayReconnect(now time.Time) bool {
	at := w.reconnectAt.Load()
	return at == nil || !now.Before(*at)
}

// prepareReconnects does, at each stall, the work that may block.
func (w *watcher) prepareReconnects(ctx context.Context) {
	for !sabotage.NoRescue {
		select {
		case <-ctx.Done():
			return
		case began := <-w.stalls:
			// An older stall had its sweep from an earlier owner, and a second would keep the error handler waiting.
			if time.Since(began) < 2*srp.SweepTime {
				go w.sweep(ctx)
			}
		}
		if err := w.awaitNextHop(ctx); err != nil {
			w.journal.Printf("reconnecting without knowing whether %s can be reached: %v", w.target.Addr(), err)
		}
		w.reconnectAt.Store(nil)
	}
}

// sweep ignores the answers, since the regular heartbeat brings the same.
func (w *watcher) sweep(ctx context.Context) {
	if err := w.contact.link.Sweep(func() { _, _ = w.contact.Heartbeat() }); err != nil && ctx.Err() == nil {
		w.journal.Printf("sending a command down each channel: %v", err)
	}
}

func (w *watcher) awaitNextHop(ctx context.Context) error {
	if !w.target.IsValid() {
		return nil
	}
	answers, err := false, rdma.ProbeNextHop(w.target.Addr())
	for err == nil && !answers && ctx.Err() == nil && w.verdict().state == Stalled {
		w.postponeReconnect(time.Now())
		time.Sleep(lookInterval)
		answers, err = rdma.NextHopAnswers(w.target.Addr())
	}
	return err
}
