package guard

import (
	"errors"
	"slices"
	"time"

	"ramswap/internal/cgroup"
)

const (
	limitScanInterval = time.Second
	// shrinkPatience is how long a unit gets to page its way back under its limit.
	shrinkPatience = time.Minute
)

// Eased is a memory limit that only slows its group down for as long as swap is away.
type Eased struct {
	cgroup.Limit
	// Held is set once its units were frozen, so that those that start later are not.
	Held bool `json:"held"`
}

// BeginStall must come before the queue is paused. The queue has no bound, so a unit at its memory limit
// would put all its pages there, find nothing more to reclaim, and be OOM-killed.
func (r *Rescue) BeginStall() error {
	r.retakeBy, r.nextScan = time.Time{}, time.Now().Add(limitScanInterval)
	defer r.wakeKeeper()
	return r.hurry(func(shared *Shared) error {
		shared.Stalled = with(shared.Stalled, r.area)
		return r.easeLimits(shared)
	})
}

// scanLimits finds the units that have started, or neared their limit, since the last look.
func (r *Rescue) scanLimits() error {
	if time.Now().Before(r.nextScan) || !r.idle() {
		return nil
	}
	r.nextScan = time.Now().Add(limitScanInterval)
	return r.hurry(r.easeLimits)
}

func (r *Rescue) easeLimits(shared *Shared) error {
	spared, err := r.spared()
	if err != nil {
		return err
	}
	fresh := r.cgroups.Limits(spared)
	for _, limit := range fresh {
		// An entry that is there is of an Ease that was cut short, or that systemd has since undone.
		if i := slices.IndexFunc(shared.Eased, func(e Eased) bool { return e.Group == limit.Group }); i >= 0 {
			shared.Eased[i].Max = limit.Max
		} else {
			shared.Eased = append(shared.Eased, Eased{Limit: limit})
		}
	}
	changed := len(fresh) > 0
	for i, eased := range shared.Eased {
		if !eased.Held && r.cgroups.Near(eased.Limit) {
			shared.Eased[i].Held, changed = true, true
			shared.addHeld(r.cgroups.Running(eased.Group, spared))
		}
	}
	if !changed {
		return nil
	}
	// Saved first, so that whoever comes after a crash knows what to put back.
	if err := r.state.Save(rescueRecord, shared); err != nil {
		return err
	}
	var errs []error
	for _, limit := range fresh {
		errs = append(errs, r.cgroups.Ease(limit))
	}
	return errors.Join(append(errs, r.freeze(shared))...)
}

// restoreLimits puts back the limit of each group that is within it, or of all with overdue.
func (r *Rescue) restoreLimits(eased []Eased, overdue bool) error {
	var ready []cgroup.Group
	for _, e := range eased {
		if within := r.cgroups.Shrink(e.Limit); within || overdue {
			ready = append(ready, e.Group)
		}
	}
	return r.update(func(shared *Shared) error {
		var errs []error
		shared.Eased = slices.DeleteFunc(shared.Eased, func(e Eased) bool {
			if len(shared.Stalled) > 0 || !slices.Contains(ready, e.Group) {
				return false
			}
			errs = append(errs, r.cgroups.Restore(e.Limit))
			return true
		})
		return errors.Join(errs...)
	})
}
