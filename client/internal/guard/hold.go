package guard

import (
	"errors"
	"path"
	"slices"
	"time"

	"ramswap/internal/cgroup"
)

// hold freezes the units that are running when the first area asks, and none that start later.
func (r *Rescue) hold(shared *Shared) error {
	if !shared.Holding {
		spared, err := r.spared()
		if err != nil {
			return err
		}
		shared.Holding = true
		shared.addHeld(r.cgroups.Running("", spared))
		// Saved first, so that whoever comes after a crash knows what to thaw.
		if err := r.state.Save(rescueRecord, shared); err != nil {
			return err
		}
	}
	return r.freeze(shared)
}

func (s *Shared) addHeld(groups []cgroup.Group) {
	s.Held = slices.Compact(slices.Sorted(slices.Values(append(s.Held, groups...))))
}

func (r *Rescue) freeze(shared *Shared) error {
	var errs []error
	for _, group := range shared.Held {
		errs = append(errs, r.cgroups.Freeze(group))
	}
	return errors.Join(errs...)
}

func (r *Rescue) thaw(shared *Shared) error {
	var errs []error
	shared.Held = slices.DeleteFunc(shared.Held, func(group cgroup.Group) bool {
		err := r.cgroups.Thaw(group)
		errs = append(errs, err)
		return err == nil
	})
	for i := range shared.Eased {
		shared.Eased[i].Held = false
	}
	shared.Holding = shared.Holding && len(shared.Held) > 0
	return errors.Join(errs...)
}

// spared returns the test for the groups that a hold must leave alone.
func (r *Rescue) spared() (func(cgroup.Group) bool, error) {
	var record essentials
	err := r.state.Load(essentialRecord, &record)
	essential := slices.Concat(alwaysEssential, record.Units)
	return func(group cgroup.Group) bool {
		switch path.Ext(group.Unit()) {
		case ".swap", ".mount": // systemd's own swapoff and umount, which a shutdown waits for
			return true
		}
		return group.Unit() == slice || among(essential, group)
	}, err
}

// Swapping names the units that have pages in any swap. It does not wait long, as a loss must not.
func (r *Rescue) Swapping() []string {
	found := make(chan []string, 1)
	go func() { found <- cgroup.UnitNames(r.cgroups.Swapping()) }()
	select {
	case units := <-found:
		return units
	case <-time.After(holdPatience):
		return nil
	}
}
