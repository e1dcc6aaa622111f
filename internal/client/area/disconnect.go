package area

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"ramswap/internal/kernel/dm"
	"ramswap/internal/kernel/srp"
	"ramswap/internal/kernel/sysfs"
)

const (
	releasePatience = 5 * time.Second
	// A deletion waits behind any reconnect that is under way. A shutdown need not see that out.
	deletionPatienceAtShutdown = 10 * time.Second
)

// failQueue is for a queue that nobody watches. I/O would wait in it for ever, and keep it open.
func failQueue(queue dm.Map) error {
	return withMap(queue.Open, func(c dm.Control) error {
		queueState, err := c.State()
		if err != nil {
			return nil // it has no table, and so no I/O
		}
		return c.Fail(queueState.DiskNumber)
	})
}

var errStillDeleting = errors.New("is still being deleted")

// disconnect removes the queue and the session of a copy that nothing lies on. It names the port that it deleted.
func (o *owner) disconnect(ctx context.Context, id string) (deleted string, err error) {
	stack, err := findStack(o.name)
	if err != nil {
		return "", err
	}
	if queue, found := stack.Queues[id]; found {
		if err := awaitUnclaimed(queue.Path, queue.Claimed); err != nil {
			return "", err
		}
		if err := failQueue(queue); err != nil {
			return "", err
		}
		if session, disk, ours := diskUnder(queue); ours && session.Running() {
			if err := o.releaseKey(queue, session, disk); err != nil {
				o.journal.Printf("the target may still take this disk to be in use: %v", err)
			}
		}
		if err := patiently(func() error { return withMap(queue.Open, dm.Control.Remove) }); err != nil {
			return "", err
		}
	}
	return deleteSession(ctx, id)
}

// deleteSession asks the disk itself whether anything lies on it, whatever was found of the maps.
func deleteSession(ctx context.Context, id string) (deleted string, err error) {
	session, found := srp.Find(sysfs.Sys, srp.TagOf(id))
	if !found {
		return "", nil
	}
	if err := session.Unused(); err != nil {
		return "", err
	}
	// The file is among the first things that a deletion takes away.
	if err := session.Delete(); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	for start := time.Now(); !session.Gone(); {
		if !sleep(ctx, pollInterval/2) || state.Has(shutdownMark) && time.Since(start) > deletionPatienceAtShutdown {
			return "", fmt.Errorf("the remote port %s %w", session, errStillDeleting)
		}
	}
	return session.String(), nil
}

func (o *owner) releaseKey(queue dm.Map, session srp.Session, disk srp.Disk) error {
	contact, err := openContact(session, disk)
	if err != nil {
		return err
	}
	defer contact.Close()
	stamps := o.stampsOf(queue.Name)
	stamps.Follow(queue.Instance)
	return contact.releaseSoon(o.keys[queue.Name], stamps)
}
