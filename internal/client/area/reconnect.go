package area

import (
	"context"
	"time"

	"ramswap/internal/kernel/rdma"
	"ramswap/internal/kernel/srp"
	"ramswap/internal/kernel/systemd"
	"ramswap/internal/plumbing/sabotage"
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
		case <-l.stalls:
		}
		if err := l.awaitNextHop(ctx); err != nil {
			journal.Printf("reconnecting without knowing whether %s can be reached: %v", l.target.Addr(), err)
		}
		// A reconnect from a broken port would take over a minute to fail, and the mending would wait for it.
		if l.stalled.Load() && l.broken.Load() {
			_ = mendPort(journal) // the replica tries too, and logs a failure
		}
		l.reconnectAt.Store(nil)
	}
}

// startSweep ignores the answers, since the regular heartbeat brings the same.
func (l *leg) startSweep(journal *systemd.Journal) {
	go func() {
		if err := l.contact.link.Sweep(func() { _, _ = l.contact.Heartbeat() }); err != nil && !l.removed() {
			journal.Printf("sending a command down each channel: %v", err)
		}
	}()
}

func (l *leg) startAbort(journal *systemd.Journal) {
	l.aborting.Store(true)
	go func() {
		defer l.aborting.Store(false)
		if err := l.contact.link.Abort(l.contact.ResetHost); err != nil {
			journal.Printf("the connection to %s was not reset, so paging waits for the kernel's timeout: %v", l.name, err)
		}
		if !l.target.IsValid() {
			time.Sleep(srp.PathQueryTime) // the interrupted reconnect may still use its session
		}
	}()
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
