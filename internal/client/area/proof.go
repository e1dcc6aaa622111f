package area

import (
	"context"
	"errors"
	"time"

	"ramswap/internal/client/stamp"
	"ramswap/internal/kernel/scsi"
	"ramswap/internal/kernel/srp"
	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/sabotage"
)

const (
	restartThem = "restart the programs that died of SIGBUS; fresh swap follows by itself"
	// twinPatience is how long a host that our login has pushed out takes to reconnect, with room to spare.
	twinPatience = 15 * time.Second
)

var (
	errDiskGone   = fault.New(fault.DiskGone, "the target restarted, or took the disk away").WithFix(restartThem)
	errRolledBack = fault.New(fault.DiskChanged, "the disk lacks what this host last wrote, as after a rollback of the target to a snapshot").
			WithFix(restartThem)
	errOverwritten = fault.New(fault.DiskChanged, "the disk has writes that this host does not know, as after a rollback of this host "+
		"to a snapshot, or from a clone of it").WithFix(restartThem)
	errUnproven = fault.New(fault.DiskChanged, "the link broke before the disk was first stamped, so nothing proves what it holds").
			WithFix(restartThem)
	errTwin = fault.New(fault.Twin, "another running host logs in under this one's port and initiator_ext, and has pages on the disk").
		WithFix("give this host a port of its own, as a clone needs a new MAC or GUID, and a client of its own on the target; then run `ramswap-client up`")
)

// ruin says why a disk's pages are gone, if that is what a heartbeat has shown. No other error proves anything.
func ruin(err error) *fault.Error {
	switch {
	case errors.Is(err, scsi.ErrNoSuchLUN):
		return errDiskGone
	case errors.Is(err, stamp.ErrOlder):
		return errRolledBack
	case errors.Is(err, stamp.ErrForeign):
		return errOverwritten
	case errors.Is(err, stamp.ErrNone):
		return errUnproven
	}
	return nil
}

// stampsOf returns the ledger of a copy ID.
func (o *owner) stampsOf(id string) *stamp.Ledger {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	if o.stamps[id] == nil {
		o.stamps[id] = stamp.Open(state.Path(id + stampSuffix))
	}
	return o.stamps[id]
}

// awaitTwin comes before a disk is taken that still has our key, under stamps that we do not know. Either this host
// has crashed, or a clone of it has pages there. A clone reconnects, and so pushes our session out.
func (o *owner) awaitTwin(ctx context.Context, id string, session srp.Session, c *contact) error {
	err := within(ctx, func() error {
		if foreign, err := o.stampsOf(id).Foreign(c); !foreign {
			return err
		}
		if used, err := c.hasOurKey(); !used {
			return err
		}
		o.journal.Printf("the disk was left in use under this host's name; waiting %s to see that no clone of this host is using it", twinPatience)
		for start := time.Now(); time.Since(start) < twinPatience && session.Running() && ctx.Err() == nil; {
			time.Sleep(pollInterval)
		}
		if !session.Running() {
			return errTwin
		}
		return nil
	})
	if err == nil {
		return ctx.Err()
	}
	return err
}

// stampAll returns once the freshly formatted disks can be proven.
func (w *watcher) stampAll(ctx context.Context, legs []*leg) error {
	for _, l := range legs {
		l.formatted.Store(true)
		announce(l.nudge, struct{}{})
	}
	for _, l := range legs {
		for !l.stamps.Begun() && l.whole() && w.verdict().state != Lost && !sabotage.FixedLUN {
			if !sleep(ctx, pollInterval/5) {
				return ctx.Err()
			}
		}
	}
	return nil
}
