package client

import (
	"errors"
	"fmt"
	"time"

	"ramswap/internal/client/area"
	"ramswap/internal/client/config"
	"ramswap/internal/client/host"
	"ramswap/internal/kernel/rdma"
	"ramswap/internal/kernel/systemd"
	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/report"
	"ramswap/internal/plumbing/size"
)

// requireHost refuses a host that could not swap, before anything is changed.
func requireHost(c config.Config) error {
	if !systemd.Running() {
		return fault.New(fault.NotRunning, "systemd is not running here").WithFix("run this on a booted host")
	}
	if err := rdma.EnsureAnySoftRoCE(c.SoftRoCE...); err != nil {
		return err
	}
	if len(rdma.Ports(owners.Sys())) == 0 && len(c.Disks) == 0 {
		return rdma.ErrNoPort("ramswap-client")
	}
	return host.LoadModules(c.Areas...)
}

// These follow a swap's name.
const isOn, isOff = ": swap is on", ": swap is off"

// Up returns when the named swap is on, or all for "". After an error the area keeps trying.
func Up(name string, options Options) (Changes, error) {
	changes := report.NoChanges()
	_, c, err := config.Load()
	if err != nil {
		return changes, err
	}
	names, err := choose(name, c.Names(), c)
	if err != nil {
		return changes, err
	}
	if err := fault.RequireRoot(); err != nil {
		return changes, err
	}
	if len(names) == 0 {
		return changes, fault.New(fault.NotApplied, "no target is configured").WithFix("store one with `ramswap-client add`")
	}
	if err := requireHost(c); err != nil {
		return changes, err
	}
	return reach(isOn, names, options, func(s area.Snapshot) bool { return s.On && s.Owned && !s.MarkedDown },
		func() error { return bringUp(c, names, options) })
}

// reach does the work that brings some swaps to a state, and then says so. Those that were there already count as no change.
func reach(state string, names []string, options Options, isThere func(area.Snapshot) bool, work func() error) (Changes, error) {
	changes := report.NoChanges()
	for _, name := range names {
		if s, err := owners.Look(name); err != nil || !isThere(s) {
			changes.Add(name + state)
		}
	}
	if err := work(); err != nil {
		return changes, err
	}
	for _, name := range names {
		options.say(name + state)
	}
	return changes, nil
}

func bringUp(c config.Config, names []string, options Options) error {
	deadline := time.Now().Add(options.Timeout)
	var errs []error
	var woken []string
	for _, name := range names {
		declared, _ := c.Area(name)
		if note, pending, err := pendingRelayout(declared); err != nil {
			return err
		} else if pending {
			errs = append(errs, note.Err())
			continue
		}
		if err := forgetPredecessors(c, declared, options); err != nil {
			return err
		}
		if err := owners.RequestUp(name); err != nil {
			return err
		}
		woken = append(woken, name)
	}
	for _, name := range woken {
		errs = append(errs, owners.AwaitUp(name, deadline, options.say))
	}
	return errors.Join(errs...)
}

// Down returns when the named swap, or all for "", is off and logged out. It stays so until Up or a reboot.
func Down(name string, options Options) (Changes, error) {
	_, c, _ := config.Load() // a bad config must not keep swap from going
	names, err := choose(name, allAreas(c), c)
	if err == nil {
		err = fault.RequireRoot()
	}
	if err != nil {
		return report.NoChanges(), err
	}
	var losses []Note
	changes, err := reach(isOff, names, options, func(s area.Snapshot) bool { return s.MarkedDown && s.Stack.Empty() }, func() (err error) {
		losses, err = takeDown(names, options)
		return err
	})
	changes.Warnings = append(changes.Warnings, losses...)
	return changes, err
}

// takeDown tells of each loss that it has caused, and returns those too.
func takeDown(names []string, options Options) (losses []Note, err error) {
	before := map[string]*area.Loss{}
	for _, name := range names {
		if before[name] = lastLoss(name); options.Force {
			withdraw, err := owners.AllowLoss(name)
			if err != nil {
				return nil, err
			}
			defer withdraw()
		}
		if err := owners.RequestDown(name); err != nil {
			return nil, err
		}
	}
	err = owners.AwaitDown(names, func(name string, left size.Bytes) { options.say(describeSwapoff(name, left)) })
	for _, name := range names {
		if loss := lastLoss(name); loss != nil && !loss.Same(before[name]) {
			for _, line := range lossOf(loss).Lines(name) {
				options.say(line)
			}
			losses = append(losses, report.NoteOf(name, fault.New(fault.PagesLost, "%s of pages on %s were lost", size.Bytes(loss.Bytes), name).
				WithFix("restart the units that `ramswap-client status` lists")))
		}
	}
	return losses, err
}

func describeSwapoff(name string, left size.Bytes) string {
	return fmt.Sprintf("%s: %s left in swap", name, left)
}
