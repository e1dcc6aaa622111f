package area

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sys/unix"

	"ramswap/internal/kernel/dm"
	"ramswap/internal/kernel/memory"
	"ramswap/internal/kernel/scsi"
	"ramswap/internal/kernel/srp"
	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/report"
)

const diskPatience = 15 * time.Second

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
	session, disk, way, err := r.logInToDisk(ctx)
	if err != nil {
		return err
	}
	queue, err := o.buildQueue(ctx, r.id, session, disk)
	if err != nil {
		return err
	}
	l, err := r.openLeg(queue, way.Login.Destination())
	if err != nil {
		return err
	}
	// The queue now pins a device number, which must still be that of the session's disk.
	if l.contact == nil {
		l.close()
		return fault.New(fault.NoDisk, "the disk %s went away", disk.Name).WithFix("wait for the next try")
	}
	o.tune(ctx, session, disk, way.Login.Tuning)
	if err := within(ctx, l.contact.claim); err != nil {
		l.close()
		return err
	}
	l.login = fmt.Sprintf("%s on %s, logged in to %s from port %s as %s", disk.Size, disk.Name, l.destination, way.From, session)
	l.claimed.Store(true)
	r.leg = l
	return nil
}

// logInToDisk goes from nothing to a session with one disk.
func (r *replica) logInToDisk(ctx context.Context) (session srp.Session, disk srp.Disk, way Route, err error) {
	if session, way, err = r.owner.logIn(ctx, r.target, r.sessions); err != nil {
		return session, disk, way, err
	}
	if err = session.Tune(); err == nil {
		disk, err = awaitDisk(ctx, session, way)
	}
	if err == nil {
		r.owner.edit(func(record *Record) { record.Slots[r.index].DiskTimeout = disk.Timeout() })
	}
	return session, disk, way, err
}

func (o *owner) tune(ctx context.Context, session srp.Session, disk srp.Disk, tuning srp.Tuning) {
	tuning.Channels = session.Channels() // a login goes on if it loses some
	if err := within(ctx, func() error {
		info, err := memory.Read()
		return errors.Join(err, disk.Tune(tuning, info.Total))
	}); err != nil && ctx.Err() == nil {
		o.journal.Printf("paging may be slow: %v", err)
	}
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
func (o *owner) buildQueue(ctx context.Context, id string, session srp.Session, disk srp.Disk) (dm.Map, error) {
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
	if err := o.awaitTwin(ctx, id, session, contact); err != nil {
		return dm.Map{}, err
	}
	create := func() error {
		return withMap(named(id), func(c dm.Control) error { return c.CreateQueue(serial, disk.Number, disk.Size) })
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
