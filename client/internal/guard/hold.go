package guard

import (
	"errors"
	"path"
	"slices"

	"ramswap/internal/cgroup"
)

// hold freezes the units that are running when the first area asks, and none that start later.
func (r *Rescue) hold(shared *Shared) error {
	if !shared.Holding {
		var record essentials
		if err := r.state.Load(essentialRecord, &record); err != nil {
			return err
		}
		essential := slices.Concat(alwaysEssential, record.Units)
		shared.Holding, shared.Held = true, r.cgroups.Running(func(g cgroup.Group) bool { return spared(g, essential) })
		// Saved first, so that whoever comes after a crash knows what to thaw.
		if err := r.state.Save(rescueRecord, shared); err != nil {
			return err
		}
	}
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
	shared.Holding = len(shared.Held) > 0
	return errors.Join(errs...)
}

// spared reports whether a hold must leave a group alone.
func spared(group cgroup.Group, essential []string) bool {
	switch path.Ext(group.Unit()) {
	case ".swap", ".mount": // systemd's own swapoff and umount, which a shutdown waits for
		return true
	}
	return group.Unit() == slice || among(essential, group)
}
