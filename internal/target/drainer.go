package target

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"ramswap/internal/kernel/lio"
	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/report"
	"ramswap/internal/plumbing/size"
	"ramswap/internal/target/plan"
)

// drainer follows one drain.
type drainer struct {
	DrainReport
	names []string
	// limit counts from the last headway of any client, unless it is hard.
	limit time.Duration
	hard  bool
	// atShutdown also waits for a client whose pages do not fit now, as they may once its own programs stop.
	// It waits for no disk to be freed, and no error ends it early, since that would lose pages.
	atShutdown bool
	// extend, if set, is told of each new deadline, counted from the start, and of the time that is left.
	extend func(deadline, left time.Duration)
	say    func(string)

	remaining []lio.Disk
	heard     hearings
}

func (d *drainer) run() error {
	d.Left, d.Harmed, d.Stayed = []string{}, []string{}, []Note{}
	if err := d.begin(); err != nil && !d.atShutdown {
		return err
	} else if err != nil {
		d.say(err.Error())
	}
	start, progress, told := time.Now(), newHeadway(d.limit), time.Duration(-1)
	for ; ; time.Sleep(time.Second) {
		if d.extend != nil && progress.deadline != told {
			told = progress.deadline
			d.extend(told, told-time.Since(start))
		}
		err := d.advance()
		if err != nil && !d.atShutdown {
			return err
		}
		for _, disk := range d.remaining {
			if !d.hard {
				progress.note(disk, lio.TrafficOf(disk.Name).Read, time.Since(start))
			}
		}
		if waited := time.Since(start); err == nil && !d.worthWaiting(waited) || waited >= progress.deadline {
			return err
		}
	}
}

func (d *drainer) worthWaiting(waited time.Duration) bool {
	return slices.ContainsFunc(d.Stayed, func(why Note) bool {
		switch fault.Cause(why.Cause) {
		case fault.PagesDoNotFit, fault.OnlyCopy:
			return d.atShutdown || waited < answerSettles
		case fault.DiskInUse, fault.CopyFilling, fault.NotApplied:
			return true
		}
		return false
	})
}

func (d *drainer) covers(name string) bool {
	return len(d.names) == 0 || slices.Contains(d.names, name)
}

func (d *drainer) begin() error {
	disks, err := readDisks()
	if err != nil {
		return err
	}
	_, d.heard = hear(disks)
	for _, disk := range disks {
		if !d.covers(disk.Name) {
			continue
		}
		if d.remaining = append(d.remaining, disk); disk.InUse() {
			d.say(disk.Name + ": asked to leave")
		}
	}
	return setDrain(d.names, true)
}

// advance asks the clients to leave, and frees what it can.
func (d *drainer) advance() error {
	if d.atShutdown {
		// This goes by no record, which a full or damaged /run may lack.
		if err := closeDisks(plan.Drain{All: true}); err != nil {
			return err
		}
		// A disk that is not freed now goes with the host.
		_ = lockedIfFree(func() error { return errors.Join(settleRemaps(), sweep(plan.Drain{All: true}, func(string) {})) })
		return d.look(plan.Drain{All: true})
	}
	if err := askToLeave(); err != nil {
		return err
	}
	if err := lockedIfFree(sweepRecorded); err != nil {
		return err
	}
	drain, err := loadDrain()
	if err != nil {
		return err
	}
	return d.look(drain)
}

// sweepRecorded needs the lock.
func sweepRecorded() error {
	drain, err := loadDrain()
	if err == nil {
		err = settleRemaps()
	}
	if err != nil {
		return err
	}
	return sweep(drain, func(string) {})
}

// look counts a disk as freed whoever freed it, since the service sweeps too.
func (d *drainer) look(drain plan.Drain) error {
	disks, err := readDisks()
	if err != nil {
		return err
	}
	d.heard = d.heard.update(disks)
	disks = slices.DeleteFunc(disks, func(disk lio.Disk) bool {
		deserted := !disk.InUse() && (disk.Closing || !disk.Ready())
		return !d.covers(disk.Name) || d.atShutdown && deserted
	})
	for _, old := range d.remaining {
		if !drain.Has(old.Name) {
			return fault.New(fault.Failed, "%s was resumed meanwhile", old.Name).WithFix("run the drain again")
		}
		if !slices.ContainsFunc(disks, func(disk lio.Disk) bool { return disk.Name == old.Name }) {
			d.noteLeaving(old)
		}
	}
	d.remaining, d.Stayed = slices.DeleteFunc(disks, func(disk lio.Disk) bool { return !drain.Has(disk.Name) }), d.Stayed[:0]
	for _, disk := range d.remaining {
		why := fault.New(fault.NotApplied, "%s has no pages here, and its disk is freed when the allocation that is under way ends", disk.Name).WithFix("wait")
		if disk.InUse() {
			why = whyStaying(disk, d.heard[disk.Name].At.Age())
		}
		d.Stayed = append(d.Stayed, report.NoteOf(disk.Name, why))
	}
	return nil
}

func (d *drainer) noteLeaving(disk lio.Disk) {
	d.Left, d.FreedBytes = append(d.Left, disk.Name), d.FreedBytes+int64(disk.Size)
	d.say(describeLeaving(disk))
}

// force names all whom it will harm before it harms any. The caller holds the lock.
func (d *drainer) force() error {
	if err := sweepRecorded(); err != nil {
		return err
	}
	drain, err := loadDrain()
	if err == nil {
		err = d.look(drain)
	}
	if err != nil {
		return err
	}
	for i, why := range d.Stayed {
		if d.remaining[i].InUse() {
			d.say(fmt.Sprintf("--force will kill the programs of %s that have pages here: %s", why.Name, why.Reason))
		}
	}
	for _, disk := range d.remaining {
		harmed := false
		if err := free(disk, func(disk lio.Disk, how string) {
			harmed = true
			d.say(recordLoss(disk, how).Reason)
		}); err != nil {
			return err
		}
		if d.Stayed = d.Stayed[1:]; harmed {
			d.Harmed, d.FreedBytes = append(d.Harmed, disk.Name), d.FreedBytes+int64(disk.Size)
		} else {
			d.noteLeaving(disk)
		}
	}
	return nil
}

func (d *drainer) summary() string {
	return fmt.Sprintf("%s of RAM came back", size.Bytes(d.FreedBytes))
}
