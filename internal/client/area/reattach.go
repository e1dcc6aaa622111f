package area

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"ramswap/internal/kernel/dm"
	"ramswap/internal/kernel/md"
	"ramswap/internal/kernel/rdma"
	"ramswap/internal/kernel/scsi"
	"ramswap/internal/kernel/systemd"
	"ramswap/internal/plumbing/fault"
)

// A leg's queue is either failed or moved to another session, and never both, as a move would undo the failure.
const (
	queueAsFound int32 = iota
	queueFailed
	queueMoved
)

// mendPort makes anew a Soft-RoCE port that can no longer connect. That removes its sessions.
func mendPort(journal *systemd.Journal) error {
	remade, err := rdma.MendSoftRoCE()
	for _, name := range remade {
		journal.Printf("the Soft-RoCE port on %s could no longer connect, and was made anew", name)
	}
	return err
}

// reattach gives a stalled leg whose session has gone with its port a new one, to the same disk.
func (r *replica) reattach(ctx context.Context) error {
	old := r.leg
	if !old.removed() {
		if !old.broken.Load() {
			return nil
		}
		return mendPort(r.owner.journal)
	}
	queue, err := r.queue()
	if _, _, moved := diskUnder(queue); err == nil && !moved && r.backOff.due() {
		if err = r.logInAndMove(ctx, queue); err != nil {
			// The programs are waiting, so the tries stay close together.
			r.backOff = backOff{nextTry: time.Now().Add(mendInterval)}
		} else {
			queue, err = r.queue()
		}
	}
	if _, _, moved := diskUnder(queue); err != nil || !moved {
		return err
	}
	return r.takeOver(queue)
}

func (r *replica) queue() (dm.Map, error) {
	stack, err := findStack(r.owner.name)
	queue, found := stack.Queues[r.id]
	if err == nil && !found {
		err = errWentAway(r.id)
	}
	return queue, err
}

func (r *replica) logInAndMove(ctx context.Context, queue dm.Map) error {
	o, old := r.owner, r.leg
	if _, err := deleteSession(ctx, r.id); err != nil {
		return err
	}
	if err := r.readConfig(); err != nil {
		return err
	}
	session, disk, way, err := r.logInToDisk(ctx)
	if err != nil {
		return fmt.Errorf("logging in again, for the pages that wait: %w", err)
	}
	contact, err := openContact(session, disk)
	if err != nil {
		return err
	}
	defer contact.Close()
	if err := within(ctx, func() error { return r.proveSame(queue, contact) }); err != nil {
		if ruin(err) != nil {
			announce(r.crew.watcher.answers, heard{from: old, sentAt: time.Now(), err: err})
		}
		return err
	}
	o.tune(ctx, session, disk, way.Login.Tuning)
	if !old.fate.CompareAndSwap(queueAsFound, queueMoved) {
		return nil
	}
	o.exiting.RLock()
	defer o.exiting.RUnlock()
	if err := onceOpenable(func() error {
		return withMap(queue.Open, func(c dm.Control) error { return c.Move(disk.Number, queue.Size) })
	}); err != nil {
		old.fate.Store(queueAsFound)
		return err
	}
	o.journal.Printf("logged in to %s again from port %s as %s, and the disk holds what was last written", r.name, way.From, session)
	return nil
}

// proveSame holds a new session's disk to all that a reconnect's is held to.
func (r *replica) proveSame(queue dm.Map, c *contact) error {
	serial, err := c.Serial()
	switch {
	case err != nil:
		return err
	case serial != queue.Serial && r.target.Fingerprint() == r.owner.snapshot().Slots[r.index].Fingerprint:
		return scsi.ErrNoSuchLUN
	case serial != queue.Serial:
		return fault.New(fault.NotApplied, "the config of %s now leads to another disk than the one with the pages", r.name).
			WithFix("put the config back as it was at swapon")
	}
	if err := c.ResetLUN(); err != nil {
		return err
	}
	if !r.leg.stamps.Begun() && r.leg.inherited {
		return nil
	}
	return r.leg.stamps.Prove(c)
}

// takeOver has the watcher follow a queue that has moved.
func (r *replica) takeOver(queue dm.Map) error {
	old, c := r.leg, r.crew
	fresh, err := r.openLeg(queue, old.destination)
	if err != nil {
		return err
	}
	if fresh.setPlace(fixedPlace(md.Whole)); len(c.replicas) > 1 {
		err = fresh.enter(c.array)
	}
	if err != nil || fresh.contact == nil {
		fresh.close()
		return errors.Join(err, errWentAway(r.id))
	}
	if !old.fate.CompareAndSwap(queueAsFound, queueMoved) && old.fate.Load() == queueFailed {
		fresh.close()
		return nil
	}
	fresh.inherited, fresh.resumedAt, fresh.lastSign = old.inherited, time.Now(), time.Now()
	fresh.formatted.Store(true)
	fresh.claimed.Store(true)
	c.watcher.changeRoster(func(legs []*leg) []*leg {
		legs[slices.Index(legs, old)] = fresh
		return legs
	})
	c.watcher.listen(fresh)
	old.close()
	r.leg = fresh
	return nil
}
