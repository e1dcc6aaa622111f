package rescue

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"ramswap/internal/kernel/cgroup"
	"ramswap/internal/plumbing/size"
)

const (
	// limitsLock keeps a lift from crossing the reload that puts a limit back.
	limitsLock = "_limits.lock"
	// leastMargin and a tenth of the limit let a unit go on working while its pages come back.
	leastMargin = 8 * size.MiB
)

// LiftLimits lets every group take its pages back from swap, whatever its memory limit: a swapoff, and any growth until
// RestoreLimits, can slow it down but not kill it. It outlasts Leave and this process.
func (r *Rescue) LiftLimits() error {
	defer r.wakeKeeper()
	return r.locked(limitsLock, func() error {
		return r.update(func(shared *Shared) error {
			shared.Lifting = union(shared.Lifting, r.area)
			r.findLimits(shared, func(cgroup.Limit) bool { return true })
			for i := range shared.Eased {
				r.lift(&shared.Eased[i])
			}
			err := r.applyLimits(shared)
			_ = r.writeDropIns(shared) // the keeper tries again, and says why not
			return err
		})
	})
}

func (r *Rescue) lift(e *Eased) {
	if usage, _ := r.cgroups.Usage(e.Group); e.Lowest() > 0 {
		e.Room = max(e.Room, wholeMiB(usage.Swap+max(e.Lowest()/10, leastMargin)))
	}
}

// RestoreLimits has the keeper page each group back under its limit, and then put that back.
func (r *Rescue) RestoreLimits() error {
	if shared, _ := r.read(); !slices.Contains(shared.Lifting, r.area) {
		return nil
	}
	defer r.wakeKeeper()
	return r.update(func(shared *Shared) error {
		shared.Lifting = without(shared.Lifting, r.area)
		return nil
	})
}

// calm reports whether the limits may come back.
func (s *Shared) calm() bool { return len(s.Stalled) == 0 && len(s.Lifting) == 0 && !s.Holding }

// tendLimits keeps the limits eased for as long as that is needed, and then puts back each that does no harm.
// It never forces one on a group that is over it. It may wait for swap.
func (r *Rescue) tendLimits() error {
	r.tending.Lock()
	defer r.tending.Unlock()
	shared, _ := r.read()
	if len(shared.Eased) == 0 && len(shared.Lifting) == 0 {
		return nil
	}
	if shared.calm() {
		for _, e := range shared.Eased {
			if limit := e.Lowest(); limit > 0 && r.cgroups.Current(e.Group) > limit {
				_ = r.reclaiming(func() error { r.cgroups.Shrink(e.Group, limit); return nil })
			}
		}
	}
	return r.locked(limitsLock, func() error {
		var due []Eased
		err := r.update(func(shared *Shared) error {
			if len(shared.Lifting) > 0 {
				r.findLimits(shared, func(cgroup.Limit) bool { return true })
			}
			for i := range shared.Eased {
				if len(shared.Lifting) == 0 {
					shared.Eased[i].Room = 0
				}
			}
			err := r.applyLimits(shared)
			for _, e := range shared.Eased {
				if r.isDue(shared, e) {
					due = append(due, e)
				}
			}
			return errors.Join(err, r.writeDropIns(shared))
		})
		return errors.Join(err, r.putLimitsBack(due))
	})
}

func (r *Rescue) isDue(shared *Shared, e Eased) bool {
	return !r.cgroups.Exists(e.Group) || shared.calm() && (e.Max == 0 || r.cgroups.Fits(e.Group, e.Max))
}

func (r *Rescue) putLimitsBack(due []Eased) error {
	if len(due) == 0 {
		return nil
	}
	if err := r.removeLimitDropIns(due); err != nil {
		return err
	}
	var restored []cgroup.Group
	// A limit that a group has just outgrown is met by swapping, so the record must not be locked meanwhile.
	err := r.reclaiming(func() error {
		shared, _ := r.read()
		for _, e := range due {
			if !r.isDue(&shared, e) {
				continue
			}
			if err := r.restore(e); err != nil {
				return err
			}
			restored = append(restored, e.Group)
		}
		return nil
	})
	return errors.Join(err, r.update(func(shared *Shared) error {
		// A stall may have begun meanwhile. If it has also ended, only the kernel shows that it eased a limit again.
		shared.Eased = slices.DeleteFunc(shared.Eased, func(e Eased) bool {
			now, _ := r.cgroups.Limit(e.Group)
			return slices.Contains(restored, e.Group) && (shared.calm() && !e.lacksMax(now) || !r.cgroups.Exists(e.Group))
		})
		if shared.calm() {
			return nil
		}
		return r.applyLimits(shared)
	}))
}

func (r *Rescue) limitDropIn(g cgroup.Group) string {
	return r.dropIns.Sub(g.Unit() + ".d").Path("zz-ramswap-limit.conf")
}

// writeDropIns tells systemd of the eased limits, since a daemon-reload would put the unit's own back, and so kill it.
// Nothing needs them before then, so it asks for no reload.
func (r *Rescue) writeDropIns(shared *Shared) error {
	var errs []error
	for i := range shared.Eased {
		e := &shared.Eased[i]
		if !e.Group.IsSystemUnit() || e.Lowest() == 0 || r.isDue(shared, *e) {
			continue
		}
		kind, high := path.Ext(e.Group.Unit())[1:], decimal(e.Lowest()+e.Room)
		text := fmt.Sprintf("[%s]\nMemoryHigh=%s\n", strings.ToUpper(kind[:1])+kind[1:], high)
		if e.Max > 0 {
			text += "MemoryMax=" + decimal(cgroup.Unreachable) + "\n"
		}
		file := r.limitDropIn(e.Group)
		if present, _ := os.ReadFile(file); string(present) == text {
			continue
		}
		e.DropIn, e.Highs = true, union(e.Highs, high)
		r.note(shared)
		// systemd reads only names that end in .conf, and so never half a file.
		err := errors.Join(os.MkdirAll(path.Dir(file), 0o755), os.WriteFile(file+".new", []byte(text), 0o644))
		if err == nil {
			err = os.Rename(file+".new", file)
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

// removeLimitDropIns reloads systemd only if that has read one of them.
func (r *Rescue) removeLimitDropIns(entries []Eased) error {
	reload := false
	for _, e := range entries {
		if !e.DropIn {
			continue
		}
		file := r.limitDropIn(e.Group)
		if err := os.Remove(file); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		_, _ = os.Remove(file+".new"), os.Remove(path.Dir(file)) // the directory stays if it has other drop-ins
		read, err := r.manager.HasRead(e.Group.Unit(), file)
		reload = reload || read || err != nil
	}
	if !reload {
		return nil
	}
	return r.manager.Reload()
}
