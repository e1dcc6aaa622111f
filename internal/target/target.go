// Package target lends this host's RAM: one RAM disk for each declared client, exported over SRP.
// Each exported function is one command of ramswap-target.
package target

import (
	"errors"
	"time"

	"ramswap/internal/kernel/rdma"
	"ramswap/internal/kernel/sysfs"
	"ramswap/internal/plumbing/address"
	"ramswap/internal/plumbing/conf"
	"ramswap/internal/plumbing/report"
	"ramswap/internal/plumbing/runstate"
	"ramswap/internal/target/config"
	"ramswap/internal/target/plan"
)

// Changes is what Plan would do, or what another command did.
type Changes = report.Changes

// Note is a reason and its fix.
type Note = report.Note

// Options are for the commands that change the host.
type Options struct {
	// Force also changes disks that are in use, which kills the programs that have pages on them.
	// For Set and Remove it covers only the client that they name.
	Force bool
	// Progress, if set, is told of each step, and of how far a long one has come.
	Progress func(line string)
}

func (o Options) say(line string) {
	if o.Progress != nil {
		o.Progress(line)
	}
}

// ParseTimeout reads a time such as "90s" or "2min". A bare number counts seconds.
func ParseTimeout(text string) (time.Duration, error) { return conf.ParseTimeout(text) }

const (
	state = runstate.Target
	// Whoever plans and applies holds this lock.
	lockName = "lock"
	// This mark tells the service that the config files are to be served as they now are.
	reloadMark = "reload"
)

func locked(work func() error) error {
	unlock, err := state.Lock(lockName)
	if err != nil {
		return err
	}
	defer unlock()
	return work()
}

// lockedIfFree is locked for work that can wait its turn behind a round of the service, but not behind an allocation.
func lockedIfFree(work func() error) error {
	for start := time.Now(); ; time.Sleep(20 * time.Millisecond) {
		unlock, err := state.TryLock(lockName)
		if err == nil {
			defer unlock()
			return work()
		}
		if !errors.Is(err, runstate.ErrLocked) {
			return err
		}
		if time.Since(start) >= pollInterval {
			return nil
		}
	}
}

func parse(tree conf.Tree) (config.Config, error) {
	var own []address.GUID
	for _, port := range rdma.Ports(sysfs.Sys) {
		own = append(own, port.GID.GUID)
	}
	return config.Parse(tree, own)
}

func load() (conf.Tree, config.Config, error) {
	tree, err := conf.LoadTree(config.Path)
	if err != nil {
		return tree, config.Config{}, err
	}
	c, err := parse(tree)
	return tree, c, err
}

// Plan lists the changes that the config calls for. It needs no root.
func Plan() (Changes, error) {
	changes := report.NoChanges()
	_, c, err := load()
	if err != nil {
		return changes, err
	}
	_, planned, err := survey(c, plan.Force{})
	if err != nil {
		return changes, err
	}
	if len(planned.Refusals) > 0 {
		return changes, planned.Refusals[0].Err()
	}
	for _, step := range planned.Steps {
		changes.Add(step.String())
	}
	changes.Pending = append(changes.Pending, planned.Pending...)
	changes.Warnings = append(changes.Warnings, planned.Warnings...)
	return changes, nil
}
