package lender

import (
	"fmt"
	"slices"
	"time"

	"ramswap/internal/kernel/lio"
	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/report"
	"ramswap/internal/plumbing/size"
	"ramswap/internal/target/plan"
)

// DrainReport is how a drain went.
type DrainReport struct {
	// Changed is false if these clients were drained already, and no further disk was freed.
	Changed    bool  `json:"changed"`
	FreedBytes int64 `json:"freed_bytes"`
	// Left lists the clients whose disks were freed with no page lost, and Harmed those that Force freed.
	Left   []string `json:"left"`
	Harmed []string `json:"harmed"`
	// Stayed says why each of the others is still here. They are still asked to leave.
	Stayed []report.Note `json:"stayed"`
}

// Drainer follows one drain.
type Drainer struct {
	Lender
	DrainReport
	// Names are the clients, or none for all.
	Names []string
	// Limit counts from the last headway of any client, unless it is Hard.
	Limit time.Duration
	Hard  bool
	// AtShutdown also waits for a client whose pages do not fit now, as they may once its own programs stop.
	// It waits for no disk to be freed, and no error ends it early, since that would lose pages.
	AtShutdown bool
	// Extend, if set, is told of each new deadline, counted from the start, and of the time that is left.
	Extend func(deadline, left time.Duration)
	Say    func(string)

	remaining []lio.Disk
	heard     Hearings
}

// Run returns once all have left, said that they cannot, or gone silent.
func (d *Drainer) Run() error {
	d.Left, d.Harmed, d.Stayed = []string{}, []string{}, []report.Note{}
	if err := d.begin(); err != nil && !d.AtShutdown {
		return err
	} else if err != nil {
		d.Say(err.Error())
	}
	start, progress, told := d.Now(), plan.NewHeadway(d.Limit), time.Duration(-1)
	for ; ; d.Sleep(time.Second) {
		if d.Extend != nil && progress.Deadline != told {
			told = progress.Deadline
			d.Extend(told, told-d.since(start))
		}
		err := d.advance()
		if err != nil && !d.AtShutdown {
			return err
		}
		for _, disk := range d.remaining {
			if !d.Hard {
				progress.Note(disk, disk.Traffic.Read, d.since(start))
			}
		}
		if waited := d.since(start); err == nil && !d.worthWaiting(waited) || waited >= progress.Deadline {
			return err
		}
	}
}

func (d *Drainer) worthWaiting(waited time.Duration) bool {
	return slices.ContainsFunc(d.Stayed, func(why report.Note) bool {
		switch fault.Cause(why.Cause) {
		case fault.PagesDoNotFit, fault.OnlyCopy:
			return d.AtShutdown || waited < plan.AnswerSettles
		case fault.DiskInUse, fault.CopyFilling, fault.NotApplied:
			return true
		}
		return false
	})
}

func (d *Drainer) covers(name string) bool {
	return len(d.Names) == 0 || slices.Contains(d.Names, name)
}

func (d *Drainer) begin() error {
	disks, err := d.ReadDisks()
	if err != nil {
		return err
	}
	_, d.heard = d.Hear(disks)
	for _, disk := range disks {
		if !d.covers(disk.Name) {
			continue
		}
		if d.remaining = append(d.remaining, disk); disk.InUse() {
			d.Say(disk.Name + ": asked to leave")
		}
	}
	return d.SetDrain(d.Names, true)
}

// advance asks the clients to leave, and frees what it can.
func (d *Drainer) advance() error {
	if d.AtShutdown {
		// This goes by no record, which a full or damaged /run may lack.
		if err := d.ask(plan.Drain{All: true}); err != nil {
			return err
		}
		// A disk that is not freed now goes with the host.
		_ = d.lockedIfFree(func() error { return d.sweep(plan.Drain{All: true}, func(string) {}) })
		return d.look(plan.Drain{All: true})
	}
	if err := d.askToLeave(); err != nil {
		return err
	}
	if err := d.lockedIfFree(d.sweepQuietly); err != nil {
		return err
	}
	drain, err := d.LoadDrain()
	if err != nil {
		return err
	}
	return d.look(drain)
}

func (d *Drainer) sweepQuietly() error { return d.Sweep(func(string) {}) }

// look counts a disk as freed whoever freed it, since the service sweeps too.
func (d *Drainer) look(drain plan.Drain) error {
	disks, err := d.ReadDisks()
	if err != nil {
		return err
	}
	d.heard = d.hearAgain(d.heard, disks)
	disks = slices.DeleteFunc(disks, func(disk lio.Disk) bool {
		deserted := !disk.InUse() && (disk.Closing || !disk.Ready())
		return !d.covers(disk.Name) || d.AtShutdown && deserted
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
			why = plan.WhyStaying(disk, d.since(d.heard[disk.Name].At))
		}
		d.Stayed = append(d.Stayed, report.NoteOf(disk.Name, why))
	}
	return nil
}

func (d *Drainer) noteLeaving(disk lio.Disk) {
	d.Left, d.FreedBytes = append(d.Left, disk.Name), d.FreedBytes+int64(disk.Size)
	d.Say(describeLeaving(disk.Name, disk.Size))
}

// Force names all whom it will harm before it harms any. The caller holds the lock.
func (d *Drainer) Force() error {
	if err := d.sweepQuietly(); err != nil {
		return err
	}
	drain, err := d.LoadDrain()
	if err == nil {
		err = d.look(drain)
	}
	if err != nil {
		return err
	}
	for i, why := range d.Stayed {
		if d.remaining[i].InUse() {
			d.Say(fmt.Sprintf("--force will kill the programs of %s that have pages here: %s", why.Name, why.Reason))
		}
	}
	for _, disk := range d.remaining {
		harmed := false
		if err := d.run(plan.Step{Action: plan.Free, Client: disk.Name}, plan.Force{All: true}, func(disk lio.Disk, how string) {
			harmed = true
			d.Say(d.recordLoss(disk, how).Reason)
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

// Summary is a line for the log.
func (d *Drainer) Summary() string {
	return fmt.Sprintf("%s of RAM came back", size.Bytes(d.FreedBytes))
}
