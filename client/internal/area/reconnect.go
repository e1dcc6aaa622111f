package area

import (
	"context"
	"time"

	"ramswap/internal/rdma"
	"ramswap/internal/sabotage"
	"ramswap/internal/srp"
	"ramswap/internal/systemd"
)

// A reconnect that cannot resolve the target's IP address takes back a channel's send buffers, yet keeps the
// finished sends that ib_srp has not looked at. The next one frees those buffers again, which can be a kernel BUG.
// So our reconnect waits for the next hop, and a sweep leaves no such send for the SCSI error handler's.

const (
	lookInterval = 2 * pollInterval
	// lookPatience lets a reconnect start if a look at the next hop is stuck behind a task that waits for swap.
	lookPatience = 15 * time.Second
)

func (l *leg) postponeReconnect(now time.Time) {
	if later := now.Add(lookPatience); l.target.IsValid() {
		l.reconnectAt.Store(&later)
	}
}

func (l *leg) mayReconnect(now time.Time) bool {
	at := l.reconnectAt.Load()
	return at == nil || !now.Before(*at)
}

// prepareReconnects does, at each stall, the work that may block.
func (l *leg) prepareReconnects(ctx context.Context, journal *systemd.Journal) {
	for !sabotage.NoRescue {
		select {
		case <-ctx.Done():
			return
		case began := <-l.stalls:
			// An older stall had its sweep from an earlier owner, and a second would keep the error handler waiting.
			if time.Since(began) < 2*srp.SweepTime {
				go l.sweep(ctx, journal)
			}
		}
		if err := l.awaitNextHop(ctx); err != nil {
			journal.Printf("reconnecting without knowing whether %s can be reached: %v", l.target.Addr(), err)
		}
		l.reconnectAt.Store(nil)
	}
}

// sweep ignores the answers, since the regular heartbeat brings the same.
func (l *leg) sweep(ctx context.Context, journal *systemd.Journal) {
	if err := l.contact.link.Sweep(func() { _, _ = l.contact.Heartbeat() }); err != nil && ctx.Err() == nil {
		journal.Printf("sending a command down each channel: %v", err)
	}
}

func (l *leg) resetHost(journal *systemd.Journal) {
	if err := l.contact.link.Abort(l.contact.ResetHost); err != nil {
		journal.Printf("the connection to %s was not reset, so paging waits for the kernel's timeout: %v", l.name, err)
	}
}

func (l *leg) awaitNextHop(ctx context.Context) error {
	if !l.target.IsValid() {
		return nil
	}
	answers, err := false, rdma.ProbeNextHop(l.target.Addr())
	for err == nil && !answers && ctx.Err() == nil && l.stalled.Load() {
		l.postponeReconnect(time.Now())
		time.Sleep(lookInterval)
		answers, err = rdma.NextHopAnswers(l.target.Addr())
	}
	return err
}
