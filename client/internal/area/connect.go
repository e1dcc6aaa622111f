package area

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"golang.org/x/sys/unix"

	"ramswap/internal/dm"
	"ramswap/internal/fault"
	"ramswap/internal/memory"
	"ramswap/internal/report"
	"ramswap/internal/scsi"
	"ramswap/internal/srp"
	"ramswap/internal/sysfs"
)

const (
	diskPatience    = 15 * time.Second
	releasePatience = 5 * time.Second
	// A deletion waits behind any reconnect that is under way. A shutdown need not see that out.
	deletionPatienceAtShutdown = 10 * time.Second
)

// connect goes from nothing to a queue on a disk that we have claimed. After an error, disconnect undoes it.
func (r *replica) connect(ctx context.Context) error {
	err := r.logInAndClaim(ctx)
	r.owner.edit(func(record *Record) {
		c := &record.Slots[r.index]
		if err == nil {
			c.Target, c.Fingerprint, c.Service, c.Drained = r.leg.destination, r.target.Fingerprint(), r.target.Service, false
			c.Why = report.NoteOf("", errLoggingIn)
			return
		}
		c.Drained = c.Drained || fault.Is(err, fault.Drained)
		if c.Drained && fault.Is(blameDrain(err), fault.Drained) && record.mirrored() {
			err = errCopyDrained
		}
		if ctx.Err() == nil {
			c.Why = report.NoteOf("", err)
		}
	})
	return err
}

func (r *replica) logInAndClaim(ctx context.Context) error {
	o := r.owner
	session, way, err := o.logIn(ctx, r.target, r.sessions)
	if err != nil {
		return err
	}
	if err := session.Tune(); err != nil {
		return err
	}
	disk, err := awaitDisk(ctx, session, way)
	if err != nil {
		return err
	}
	queue, err := buildQueue(ctx, r.id, session, disk)
	if err != nil {
		return err
	}
	l, err := openLeg(queue, way.Login.Destination(), o.keys[r.id])
	if err != nil {
		return err
	}
	// The queue now pins a device number, which must still be that of the session's disk.
	if l.contact == nil {
		l.close()
		return fault.New(fault.NoDisk, "the disk %s went away", disk.Name).WithFix("wait for the next try")
	}
	if err := within(ctx, func() error { return tune(session, disk, way.Login.Tuning) }); err != nil && ctx.Err() == nil {
		o.journal.Printf("paging may be slow: %v", err)
	}
	if err := within(ctx, l.contact.claim); err != nil {
		l.close()
		return err
	}
	l.index, l.name = r.index, r.name
	l.login = fmt.Sprintf("%s on %s, logged in to %s from port %s as %s", disk.Size, disk.Name, l.destination, way.From, session)
	l.claimed.Store(true)
	r.leg = l
	return nil
}

func tune(session srp.Session, disk srp.Disk, tuning srp.Tuning) error {
	info, err := memory.Read()
	tuning.Channels = session.Channels() // a login goes on if it loses some
	return errors.Join(err, disk.Tune(tuning, info.Total))
}

// awaitDisk exists because a login succeeds before its disk has arrived, and also when there is none.
func awaitDisk(ctx context.Context, session srp.Session, way Route) (srp.Disk, error) {
	start, scanned := time.Now(), false
	for ; time.Since(start) < diskPatience && ctx.Err() == nil; time.Sleep(pollInterval / 2) {
		switch disks := session.Disks(); {
		case len(disks) == 1:
			return disks[0], nil
		case len(disks) > 1:
			return srp.Disk{}, errForeignDisk(fmt.Sprintf("%s offers %d disks", way.Login.Destination(), len(disks)))
		case !scanned && time.Since(start) > diskPatience/5:
			scanned = true
			go session.Scan() //nolint:errcheck // the disk's arrival is the only answer that counts
		}
	}
	return srp.Disk{}, fault.New(fault.NoDisk, "the target %s took the login but offers no disk", way.Login.Destination()).
		WithFix("see `ramswap-target status` there")
}

func errForeignDisk(what string) error {
	return fault.New(fault.ForeignDisk, "%s, which is not an export of ramswap's, so nothing was written", what).
		WithFix("check the target's address, and remove the hand-made export that admits this host")
}

// buildQueue proves that the disk is ours: it hangs off our session, has a ramswap serial, and is not in use.
func buildQueue(ctx context.Context, id string, session srp.Session, disk srp.Disk) (dm.Map, error) {
	contact, err := openContact(session, disk)
	if err != nil {
		return dm.Map{}, err
	}
	defer contact.Close()
	serials := make(chan string, 1)
	if err := within(ctx, func() error {
		serial, err := contact.Serial()
		serials <- serial
		return err
	}); err != nil {
		return dm.Map{}, fmt.Errorf("reading the serial of %s: %w", disk.Name, err)
	}
	serial := <-serials
	if !scsi.IsSerial(serial) {
		return dm.Map{}, errForeignDisk(fmt.Sprintf("the target offers a disk with the serial %.60q", serial))
	}
	create := func() error {
		return withMap(id, func(c dm.Control) error { return c.CreateQueue(serial, disk.Number, disk.Size) })
	}
	if err := onceOpenable(create); errors.Is(err, unix.EBUSY) {
		return dm.Map{}, fault.New(fault.DiskInUse, "the disk %s, or the name %s, is in use on this host", disk.Name, dm.Path(id)).
			WithFix("`lsblk` shows by what; if that is multipath, restart multipathd")
	} else if err != nil {
		return dm.Map{}, err
	}
	return findMap(id)
}

// onceOpenable exists because a disk shows in sysfs a moment before it can be opened. Starting over would cost a mirror a fill.
func onceOpenable(open func() error) error {
	for try := 0; ; try++ {
		if err := open(); !errors.Is(err, unix.ENXIO) && !errors.Is(err, unix.ENODEV) || try == 10 {
			return err
		}
		time.Sleep(pollInterval)
	}
}

// failQueue is for a queue that nobody watches. I/O would wait in it for ever, and keep it open.
func failQueue(id string) error {
	return withMap(id, func(c dm.Control) error {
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
	if queue, found := dm.Find(id); found && queue.Kind == dm.Queue {
		if err := failQueue(id); err != nil {
			return "", err
		}
		if session, disk, ours := diskUnder(queue); ours && session.Running() {
			if err := o.releaseKey(id, session, disk); err != nil {
				o.journal.Printf("the target may still take this disk to be in use: %v", err)
			}
		}
		if err := patiently(func() error { return withMap(id, dm.Control.Remove) }); err != nil {
			return "", err
		}
	}
	session, found := srp.Find(sysfs.Sys, srp.TagOf(id))
	if !found {
		return "", nil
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

func (o *owner) releaseKey(id string, session srp.Session, disk srp.Disk) error {
	contact, err := openContact(session, disk)
	if err != nil {
		return err
	}
	defer contact.Close()
	return contact.releaseSoon(o.keys[id])
}
