package target

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"ramswap/internal/kernel/lio"
	"ramswap/internal/kernel/scsi"
	"ramswap/internal/plumbing/conf"
	"ramswap/internal/plumbing/fault"
	"ramswap/internal/target/config"
	"ramswap/internal/target/plan"
)

const (
	drainRecord = "drain.json"
	// drainLock guards that record, so that a drain need not wait for the lock that an allocation holds.
	drainLock = "drain.lock"
	// A client looks again at whether its pages fit every 2 s, so an answer that has stood this long is not an old one.
	answerSettles = 8 * time.Second
)

// DrainOptions are for Drain.
type DrainOptions struct {
	// Timeout bounds the wait. If it is nil, the wait ends when no client has got on for the config's drain_limit.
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

func withDrain(work func(plan.Drain) error) error {
	unlock, err := state.Lock(drainLock)
	if err != nil {
		return err
	}
	defer unlock()
	drain, err := loadDrain()
	if err != nil {
		return err
	}
	return work(drain)
}

func setDrain(names []string, drained bool) error {
	return withDrain(func(drain plan.Drain) error { return state.Save(drainRecord, drain.Set(names, drained)) })
}

// askToLeave sets the bit of each drained disk. That harms nobody, so it needs only to be sure of no Resume meanwhile.
func askToLeave() error { return withDrain(closeDisks) }

func closeDisks(drain plan.Drain) error {
	if drain.Empty() {
		return nil
	}
	disks, err := readDisks()
	errs := []error{err}
	for _, disk := range disks {
		if drain.Has(disk.Name) && !disk.Closing && (disk.Ready() || disk.InUse()) {
			if err := lio.SetClosing(disk.Name, true); !errors.Is(err, fs.ErrNotExist) { // the service may just have freed it
				errs = append(errs, err)
			}
		}
	}
	return errors.Join(errs...)
}

// sweep asks the drained clients to leave, and frees the disks of those that have. It needs no config.
// The caller holds the lock.
func sweep(drain plan.Drain, say func(string)) error {
	if drain.Empty() {
		return nil
	}
	disks, err := readDisks()
	errs := []error{err}
	for _, disk := range disks {
		if !drain.Has(disk.Name) || disk.Closing && disk.InUse() {
			continue
		}
		switch err := free(disk, nil); {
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
		WithFix("`ramswap-client status` there shows how far it is")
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
		d.limit, d.hard = *options.Timeout, true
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
