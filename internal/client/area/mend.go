package area

import (
	"context"
	"errors"
	"slices"
	"time"

	"ramswap/internal/client/config"
	"ramswap/internal/kernel/md"
	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/report"
)

const (
	mendInterval = 2 * time.Second
	// fillPatience bounds the wait for md to begin a fill, since the workload may be held meanwhile.
	fillPatience = 10 * time.Second
)

// keep replaces a session that has gone. It takes a mirror's copy out once the watcher has dropped it, and brings
// it back. Any step may block on swap.
func (r *replica) keep(ctx context.Context) {
	w := r.crew.watcher
	if r.err != nil {
		r.backOff.failed(r.err)
	}
	for tidy := false; ; {
		var err error
		switch l := r.leg; {
		case w.verdict().state == Lost:
		case l != nil && l.stalled.Load() && l.whole():
			err = r.reattach(ctx)
		case len(r.crew.replicas) == 1:
		case l == nil && !tidy:
			_, err = r.owner.disconnect(ctx, r.id)
			tidy = err == nil
		case l == nil:
			if hurry := r.hurry.Swap(false); (hurry || r.backOff.due()) && !r.owner.leaving.Load() && !MarkedDown(r.owner.name) {
				r.tryAgain(ctx)
				tidy = false
				continue
			}
		case !slices.Contains(w.legs(), l):
			l.formatted.Store(true)
			w.add(l, time.Now())
			continue
		case w.verdict().state == Stalled:
			// To change the array, md may stop all I/O until the last has ended. No rescue frees a task that waits there.
		case l.dropped.Load() != nil:
			if err = r.leave(); r.leg == nil {
				continue // a drain waits for the key to go
			}
		default:
			err = r.tendPlace(ctx)
		}
		if ctx.Err() == nil {
			r.owner.logChange(&r.lastError, err)
		}
		if !sleep(ctx, mendInterval) {
			return
		}
	}
}

func (r *replica) tryAgain(ctx context.Context) {
	err := r.readConfig()
	if err != nil {
		r.owner.edit(func(record *Record) { record.Slots[r.index].Why = report.NoteOf("", err) })
	} else {
		err = r.connect(ctx)
	}
	if err != nil {
		r.backOff.failed(err)
	}
}

// readConfig lets a target that was replaced join under its old name. If the config is no help, the last login stands.
func (r *replica) readConfig() error {
	_, c, err := config.Load()
	if target, declared := c.Find(r.name); declared {
		r.target, r.sessions = target, len(c.Targets)
		r.target.Copy = r.id
	} else if r.target.Name == "" && err != nil {
		return err
	} else if r.target.Name == "" {
		return fault.New(fault.NotApplied, "the config no longer has the target %s", r.name).WithFix("store it again with `ramswap-client add`")
	}
	// The config checks this too, but the other copies may be from an earlier one.
	record := r.owner.snapshot()
	for index, other := range record.Copies() {
		if index != r.index && other.State != Missing && other.Service == r.target.Service {
			return fault.New(fault.SameHost, "it is now on the host that has the copy of %s", other.Name).
				WithFix("run `ramswap-client down %[1]s`, then `ramswap-client up %[1]s`", r.owner.name)
		}
	}
	return nil
}

// leave takes a dropped leg out of the array, which must come before its port is deleted.
func (r *replica) leave() error {
	l, c := r.leg, r.crew
	if member := c.array.Member(l.device.Name); member.Standing() == md.Unknown {
		return errors.New("the array does not say whether it still has the copy on " + l.name)
	} else if member.Standing() != md.Outside {
		if !l.backlog.Empty() {
			return nil // as in a stall
		}
		c.changing.Lock()
		defer c.changing.Unlock()
		if err := patiently(member.Remove); err != nil {
			return err
		}
	}
	r.owner.publishVerdict(c.watcher) // while the leg can still say why it went
	c.watcher.forget(l)
	l.close()
	r.leg = nil
	// A target that takes each login and then fails must not be filled over and over.
	if r.backOff.failed(l.dropped.Load()); l.dropped.Load() == errCopyDrained {
		r.backOff.nextTry = time.Now().Add(returnDelay)
	}
	return nil
}

// tendPlace takes a leg one step from outside the array to whole.
func (r *replica) tendPlace(ctx context.Context) error {
	l, c := r.leg, r.crew
	c.changing.Lock()
	defer c.changing.Unlock()
	// First, as a spare becomes whole before the fill ends.
	filling := c.array.Filling()
	settled, err := c.array.Settle()
	switch standing := l.standing(); {
	case standing == md.Whole:
		r.backOff = backOff{}
		if !l.stamps.Begun() {
			announce(l.nudge, struct{}{})
		}
	case standing == md.Spare && !filling:
		l.unwanted.Store(errFillCutShort)
	case standing != md.Outside || l.unwanted.Load() != nil:
	case !l.fits(c.array.Size()):
		return r.standBy()
	case settled && err == nil:
		if err = r.join(ctx); err != nil {
			l.unwanted.Store(fault.From(err))
		}
	}
	return err
}

// standBy gives up the claim on a disk that is too small, so that the target may resize it.
func (r *replica) standBy() error {
	l := r.leg
	if !l.claimed.Swap(false) {
		return nil
	}
	l.obstacle.Store(fault.New(fault.UnequalDisks, "its disk has %s, and the swap was made with %s before it came", l.device.Size, r.crew.array.Size()).
		WithFix("make the disk larger with `ramswap-target set` there; else the swap is made anew at the smaller size once its pages fit in memory with ease"))
	return l.contact.releaseSoon(l.keys, l.stamps)
}

// join runs under the rescue. Linux 6.12 stops all I/O to the array while it starts the thread that fills the spare,
// and with no memory free that would wait for swap for ever.
func (r *replica) join(ctx context.Context) error {
	l, array, w := r.leg, r.crew.array, r.crew.watcher
	if err := array.Add(l.device.Device); err != nil {
		return err
	}
	if err := l.enter(array); err != nil {
		return err
	}
	w.wantsRoom.Store(true)
	defer w.wantsRoom.Store(false)
	ctx, cancel := context.WithTimeout(ctx, fillPatience)
	defer cancel()
	for started := false; sleep(ctx, pollInterval/5) && l.dropped.Load() == nil; {
		if !started && w.hasRoom.Load() {
			if err := array.StartFill(); err != nil {
				return err
			}
			started = true
		}
		if begun, err := array.Member(l.device.Name).FillBegun(); begun || err != nil {
			r.owner.journal.Printf("filling the copy on %s: %s", l.name, l.login)
			return err
		}
	}
	return errors.New("md did not begin to fill the copy on " + l.name)
}
