package area

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"time"

	"golang.org/x/sys/unix"

	"ramswap/client/internal/guard"
	"ramswap/internal/dm"
	"ramswap/internal/fault"
	"ramswap/internal/scsi"
	"ramswap/internal/srp"
	"ramswap/internal/swap"
	"ramswap/internal/sysfs"
)

const diskPatience = 15 * time.Second

// bringUp goes from nothing to live swap.
func (o *owner) bringUp() error {
	if o.loadConfig(); o.badConfig != nil {
		return o.badConfig
	}
	target, declared := o.config.Find(o.name)
	if !declared {
		return fault.New(fault.NotApplied, "the config has no target %s", o.name).WithFix("run `ramswap-client apply`")
	}
	if err := LoadModules(); err != nil {
		return err
	}
	ctx, cancel := o.untilMarkedDown()
	defer cancel()
	session, way, err := o.logIn(ctx, target)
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
	if err := o.applySettings(); err != nil {
		return err
	}
	o.pins.Refresh()
	queue, err := o.buildQueue(ctx, session, disk)
	if err != nil {
		return err
	}
	if err := o.adopt(queue, way.Login.Destination()); err != nil {
		return err
	}
	if err := within(ctx, disk.Tune); err != nil {
		o.journal.Printf("paging may be slow: %v", err)
	}
	if err := within(ctx, o.watcher.contact.claim); err != nil {
		return err
	}
	if err := guard.Run(swap.FormatCommand(queue.Node)); err != nil {
		return err
	}
	if err := o.watcher.awaitReserve(ctx); err != nil {
		return err
	}
	o.edit(func(r *Record) {
		r.Target, r.Fingerprint, r.Drained = way.Login.Destination(), target.Fingerprint(), false
	})
	if err := swap.On(queue.Node, target.Priority); err != nil {
		return err
	}
	o.wasOn, o.justOn, o.backOff = true, true, 0
	o.watcher.hasPages.Store(true)
	o.journal.Printf("swapon: %s, %s on %s, logged in to %s from port %s as %s",
		dm.Path(o.name), disk.Size, disk.Name, way.Login.Destination(), way.From, session)
	return nil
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
func (o *owner) buildQueue(ctx context.Context, session srp.Session, disk srp.Disk) (dm.Queue, error) {
	contact, err := openContact(session, disk)
	if err != nil {
		return dm.Queue{}, err
	}
	defer contact.Close()
	serials := make(chan string, 1)
	if err := within(ctx, func() error {
		serial, err := contact.Serial()
		serials <- serial
		return err
	}); err != nil {
		return dm.Queue{}, fmt.Errorf("reading the serial of %s: %w", disk.Name, err)
	}
	serial := <-serials
	if !scsi.IsSerial(serial) {
		return dm.Queue{}, errForeignDisk(fmt.Sprintf("the target offers a disk with the serial %.60q", serial))
	}
	control, err := o.control()
	if err != nil {
		return dm.Queue{}, err
	}
	if err := control.Create(serial, disk.Number, disk.Size); errors.Is(err, unix.EBUSY) {
		return dm.Queue{}, fault.New(fault.DiskInUse, "the disk %s, or the name %s, is in use on this host", disk.Name, dm.Path(o.name)).
			WithFix("`lsblk` shows by what; if that is multipath, restart multipathd")
	} else if err != nil {
		return dm.Queue{}, err
	}
	// The queue now pins a device number, which must still be that of the session's disk.
	queue, _ := dm.Find(o.name)
	if _, ours := diskUnder(session, queue); !ours {
		return dm.Queue{}, fault.New(fault.NoDisk, "the disk %s went away", disk.Name).WithFix("wait for the next try")
	}
	return queue, nil
}

func diskUnder(session srp.Session, queue dm.Queue) (srp.Disk, bool) {
	for _, disk := range session.Disks() {
		if disk.Name == queue.Disk {
			return disk, true
		}
	}
	return srp.Disk{}, false
}

func (o *owner) control() (*dm.Control, error) {
	if o.queue == nil {
		control, err := dm.Open(o.name)
		if err != nil {
			return nil, err
		}
		o.queue = &control
	}
	return o.queue, nil
}

// adopt starts watching a queue, whose session may be gone.
func (o *owner) adopt(queue dm.Queue, destination string) error {
	control, err := o.control()
	if err != nil {
		return err
	}
	queueState, err := control.State()
	if err != nil {
		return err
	}
	w := &watcher{name: o.name, journal: o.journal, rescue: o.rescue, queue: control, diskNumber: queueState.DiskNumber, keys: &o.keys}
	channels := 1
	if session, found := srp.Find(sysfs.Sys, srp.TagOf(o.name)); found {
		if disk, ours := diskUnder(session, queue); ours {
			if w.contact, err = openContact(session, disk); err != nil {
				return err
			}
			w.link, channels = w.contact.link, session.Channels()
			if o.wasOn && !queueState.Paused {
				go disk.Tune() //nolint:errcheck // for swap that an older version set up, and it may wait for the link
			}
		}
	}
	if !o.wasOn && w.contact == nil {
		return fault.New(fault.NoDisk, "the disk went away").WithFix("wait for the next try")
	}
	if err := o.rescue.Join(channels); err != nil {
		w.contact.Close()
		return err
	}
	w.hasPages.Store(o.wasOn)
	record, stalledFor := o.snapshot(), time.Duration(0)
	if record.State == Stalled && record.StalledAt != 0 {
		stalledFor = record.StalledAt.Age()
	}
	if o.badConfig == nil {
		record.GiveUpAfter = o.config.GiveUpAfter
	}
	w.giveUpAfter.Store(int64(record.GiveUpAfter))
	w.lossRecorded = queueState.Failing && record.State == Lost
	w.target, _ = netip.ParseAddrPort(destination) // a login by GID has none
	w.start(queueState, stalledFor, func() { o.publishVerdict(w) })
	o.watcher = w
	return nil
}
