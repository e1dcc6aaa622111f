package target

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"ramswap/internal/conf"
	"ramswap/internal/fault"
	"ramswap/internal/lio"
	"ramswap/internal/report"
	"ramswap/internal/scsi"
	"ramswap/internal/size"
	"ramswap/target/internal/config"
	"ramswap/target/internal/plan"
)

const (
	drainRecord = "drain.json"
	// A client looks again at whether its pages fit every 2 s, so an answer that has stood this long is not an old one.
	answerSettles = 8 * time.Second
)

// DrainOptions are for Drain.
type DrainOptions struct {
	// Timeout bounds the wait. If it is nil, the config's drain_limit does.
	Timeout *time.Duration
	// Force then frees the disks of those who stay, which kills the programs that have pages on them.
	Force bool
	// Progress, if set, is told of each client that leaves, and of each that is about to be harmed.
	Progress func(line string)
}

// DrainReport is how a drain went.
type DrainReport struct {
	FreedBytes int64 `json:"freed_bytes"`
	// Left lists the clients whose disks were freed with no page lost, and Harmed those that Force freed.
	Left   []string `json:"left"`
	Harmed []string `json:"harmed"`
	// Stayed says why each of the others is still here. They are still asked to leave.
	Stayed []Note `json:"stayed"`
}

func loadDrain() (plan.Drain, error) {
	var drain plan.Drain
	err := state.Load(drainRecord, &drain)
	return drain, err
}

func setDrain(names []string, drained bool) error {
	drain, err := loadDrain()
	if err != nil {
		return err
	}
	return state.Save(drainRecord, drain.Set(names, drained))
}

// sweep asks the drained clients to leave, and frees the disks of those that have. It needs no config.
// The caller holds the lock.
func sweep(say func(string)) error {
	drain, err := loadDrain()
	if err != nil || !drain.All && len(drain.Names) == 0 {
		return err
	}
	disks, err := readDisks()
	errs := []error{err}
	for _, disk := range disks {
		if !drain.Has(disk.Name) || disk.Closing && disk.InUse() {
			continue
		}
		switch err := free(disk, false); {
		case err == nil:
			say(describeLeaving(disk))
		case !errors.Is(err, errCameIntoUse):
			errs = append(errs, fmt.Errorf("draining %s: %w", disk.Name, err))
		}
	}
	return errors.Join(errs...)
}

func describeLeaving(disk lio.Disk) string {
	return fmt.Sprintf("%s: has left, and %s of RAM came back", disk.Name, disk.Size)
}

// whyStaying explains a drained disk that is still in use.
func whyStaying(disk lio.Disk, silence time.Duration) *fault.Error {
	const orForce = "or run `ramswap-target drain --force %s`, which kills the programs that have pages here"
	switch {
	case silence >= silentAfter:
		return fault.New(fault.ClientSilent, "%s has pages here, and has been silent for %s", disk.Name, silence.Round(time.Second)).
			WithFix("bring it or its cable back; "+orForce, disk.Name)
	case disk.Staying == scsi.Copying:
		return fault.New(fault.CopyFilling, "%s has the only whole copy of its mirror here, and is making another", disk.Name).
			WithFix("wait, and it leaves by itself; `ramswap-client status` there shows how far it is")
	case disk.Staying == scsi.OnlyCopy:
		return fault.New(fault.OnlyCopy, "%s stays, because this is the only whole copy of its mirror, and its pages do not fit in its own memory", disk.Name).
			WithFix("bring back the mirror's other target, or stop programs there, and it leaves by itself; "+orForce, disk.Name)
	case disk.Staying == scsi.NoRoom:
		return fault.New(fault.PagesDoNotFit, "%s stays, because its pages do not fit in its own memory", disk.Name).
			WithFix("stop programs there, and it leaves by itself; "+orForce, disk.Name)
	}
	return fault.New(fault.DiskInUse, "%s is asked to leave, and has not yet", disk.Name).
		WithFix("`ramswap-client status` there shows how far it is; before version 0.2.0 it needs `ramswap-client down`")
}

// knownNames checks names against the config, the disks and the drain, since any of them may be all that has one.
func knownNames(names []string, c config.Config) ([]string, error) {
	host, err := observe()
	if err != nil {
		return nil, err
	}
	known := slices.Concat(c.Names(), host.Drain.Names)
	for _, disk := range host.Disks {
		known = append(known, disk.Name)
	}
	clean := make([]string, len(names))
	for i, name := range names {
		if clean[i], err = conf.ParseName(name); err != nil {
			return nil, err
		}
		if !slices.Contains(known, clean[i]) {
			return nil, config.ErrNoClient(name, known)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(clean))), nil
}

// drainLimit works with a broken config too, which must not keep pages from going home.
func drainLimit() time.Duration {
	if _, c, err := load(); err == nil {
		return c.DrainLimit
	}
	return config.DefaultDrainLimit
}

// Drain asks the named clients, or all, to leave, and frees the disk of each that does. It returns once all
// have left, said that they cannot, or gone silent. They stay drained until Resume or the next boot.
func Drain(names []string, options DrainOptions) (DrainReport, error) {
	_, c, _ := load()
	names, err := knownNames(names, c)
	if err == nil {
		err = fault.RequireRoot()
	}
	if err != nil {
		return DrainReport{}, err
	}
	d := drainer{names: names, limit: drainLimit(), say: Options{Progress: options.Progress}.say}
	if options.Timeout != nil {
		d.limit = *options.Timeout
	}
	err = d.run()
	if err == nil && options.Force {
		err = locked(d.force)
	}
	awaitRebootAllowed()
	return d.DrainReport, err
}

// Resume lets the named clients back, or all, and applies the config.
func Resume(names []string, options Options) (Changes, error) {
	return change(options, func(_ conf.Tree, c config.Config) (edit, error) {
		names, err := knownNames(names, c)
		return edit{before: func() error { return setDrain(names, false) }}, err
	})
}

// drainer follows one drain.
type drainer struct {
	DrainReport
	names []string
	limit time.Duration
	// patient also waits for a client whose pages do not fit now, as they may once its own programs stop.
	patient bool
	say     func(string)

	remaining []lio.Disk
}

func (d *drainer) run() error {
	d.Left, d.Harmed, d.Stayed = []string{}, []string{}, []Note{}
	if err := locked(d.begin); err != nil {
		return err
	}
	for start := time.Now(); ; time.Sleep(time.Second) {
		if err := locked(d.look); err != nil {
			return err
		}
		worthWaiting := slices.ContainsFunc(d.Stayed, func(why Note) bool {
			switch fault.Cause(why.Cause) {
			case fault.PagesDoNotFit, fault.OnlyCopy:
				return d.patient || time.Since(start) < answerSettles
			case fault.DiskInUse, fault.CopyFilling:
				return true
			}
			return false
		})
		if !worthWaiting || time.Since(start) >= d.limit {
			return nil
		}
	}
}

func (d *drainer) begin() error {
	disks, err := readDisks()
	if err != nil {
		return err
	}
	for _, disk := range disks {
		if len(d.names) > 0 && !slices.Contains(d.names, disk.Name) {
			continue
		}
		if d.remaining = append(d.remaining, disk); disk.InUse() {
			d.say(disk.Name + ": asked to leave")
		}
	}
	return setDrain(d.names, true)
}

// look counts a disk as freed whoever freed it, since the service sweeps too.
func (d *drainer) look() error {
	heard, err := listen()
	if err != nil {
		return err
	}
	if err := sweep(func(string) {}); err != nil {
		return err
	}
	host, err := observe()
	if err != nil {
		return err
	}
	before := d.remaining
	d.remaining, d.Stayed = nil, d.Stayed[:0]
	for _, old := range before {
		switch disk, exists := host.Disk(old.Name); {
		case !host.Drain.Has(old.Name):
			return fault.New(fault.Failed, "%s was resumed meanwhile", old.Name).WithFix("run the drain again")
		case exists:
			d.remaining = append(d.remaining, disk)
			d.Stayed = append(d.Stayed, report.NoteOf(disk.Name, whyStaying(disk, heard[disk.Name].At.Age())))
		default:
			d.Left, d.FreedBytes = append(d.Left, old.Name), d.FreedBytes+int64(old.Size)
			d.say(describeLeaving(old))
		}
	}
	return nil
}

// force names all whom it will harm before it harms any.
func (d *drainer) force() error {
	if err := d.look(); err != nil {
		return err
	}
	for _, why := range d.Stayed {
		d.say(fmt.Sprintf("--force will kill the programs of %s that have pages here: %s", why.Name, why.Reason))
	}
	for _, disk := range d.remaining {
		if err := free(disk, true); err != nil {
			return err
		}
		d.Harmed, d.Stayed, d.FreedBytes = append(d.Harmed, disk.Name), d.Stayed[1:], d.FreedBytes+int64(disk.Size)
	}
	return nil
}

func (d *drainer) summary() string {
	return fmt.Sprintf("%s of RAM came back", size.Bytes(d.FreedBytes))
}
