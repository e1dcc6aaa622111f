package target

import (
	"slices"
	"time"

	"ramswap/internal/plumbing/conf"
	"ramswap/internal/plumbing/fault"
	"ramswap/internal/target/config"
	"ramswap/internal/target/lender"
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

// knownNames checks names against the config, the disks and the drain, since any of them may be all that has one.
func knownNames(names []string, c config.Config) ([]string, error) {
	host, err := this.Look()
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

// configOrDefaults is for a drain, as a broken config must not keep pages from going home.
func configOrDefaults() config.Config {
	_, c, err := load()
	if err != nil {
		c.DrainLimit = config.DefaultDrainLimit
	}
	return c
}

// Drain asks the named clients, or all, to leave, and frees the disk of each that does. It returns once all
// have left, said that they cannot, or gone silent. They stay drained until Resume or the next boot.
func Drain(names []string, options DrainOptions) (DrainReport, error) {
	names, err := knownNames(names, configOrDefaults())
	if err == nil {
		err = fault.RequireRoot()
	}
	if err != nil {
		return DrainReport{}, err
	}
	defer awaitRebootAllowed()
	return drain(names, options)
}

func drain(names []string, options DrainOptions) (DrainReport, error) {
	d := lender.Drainer{Lender: this, Names: names, Limit: configOrDefaults().DrainLimit, Say: Options{Progress: options.Progress}.say}
	if options.Timeout != nil {
		d.Limit, d.Hard = *options.Timeout, true
	}
	before, _ := this.LoadDrain() // Run reports the error
	err := d.Run()
	if err == nil && options.Force {
		err = this.Locked(d.Force)
	}
	d.Changed = d.FreedBytes > 0 || !before.Equal(before.Set(names, true))
	return d.DrainReport, err
}

// Resume lets the named clients back, or all, and applies the config.
func Resume(names []string, options Options) (Changes, error) {
	return change(options, func(_ conf.Tree, c config.Config) (edit, error) {
		names, err := knownNames(names, c)
		return edit{before: func(changes *Changes) error {
			before, _ := this.LoadDrain() // Resume reports the error
			if !before.Equal(before.Set(names, false)) {
				options.say("ending the drain")
				changes.Add("end the drain")
			}
			return this.Resume(names)
		}}, err
	})
}
