package rescue

import (
	"errors"
	"slices"
	"strings"

	"ramswap/internal/kernel/cgroup"
	"ramswap/internal/plumbing/size"
)

// leastGrowth is more than a daemon's memory varies by while it does its daily work.
const leastGrowth = size.MiB

// oomDaemons kill by memory pressure, which is what waiting for swap looks like.
var oomDaemons = []string{"systemd-oomd.service", "oomd.service", "nohang.service", "nohang-desktop.service"}

func isOOMDaemon(g cgroup.Group) bool { return slices.Contains(oomDaemons, g.Unit()) }

func isLogin(g cgroup.Group) bool {
	return strings.HasPrefix(g.Unit(), "session-") && strings.HasSuffix(g.Unit(), ".scope")
}

func (r *Rescue) noteLogins(shared *Shared, top cgroup.Group) {
	shared.Logins = union(shared.Logins, slices.DeleteFunc(r.cgroups.Leaves(top, nil), func(g cgroup.Group) bool { return !isLogin(g) })...)
}

// restrain does to the units all that a stall calls for. It reads the kernel each time, so it also mends what
// failed before, or what systemd has undone.
func (r *Rescue) restrain(shared *Shared) error {
	r.findLimits(shared, func(l cgroup.Limit) bool { return l.Max > 0 })
	shared.Killers = union(shared.Killers, slices.DeleteFunc(r.cgroups.Units(isOOMDaemon), r.cgroups.Frozen)...)
	// A unit that was restarted is judged afresh.
	shared.Held = slices.DeleteFunc(shared.Held, func(g cgroup.Group) bool { return !r.cgroups.Frozen(g) })
	var err error
	if tops := r.shortGroups(shared); len(tops) > 0 {
		err = r.choose(shared, tops)
	}
	return errors.Join(err, r.applyLimits(shared), r.freeze(shared))
}

// shortGroups lists the groups that can get no more memory, with "" for the host.
func (r *Rescue) shortGroups(shared *Shared) []cgroup.Group {
	var tops []cgroup.Group
	if shared.Holding {
		tops = append(tops, "")
	}
	elsewhere := shared.swapsElsewhere(r.area, r.swaps)
	for i := range shared.Eased {
		e := &shared.Eased[i]
		if !e.Held && !elsewhere && e.Max > 0 {
			if usage, _ := r.cgroups.Usage(e.Group); r.cgroups.Current(e.Group)-usage.Cache >= (e.Max+e.Room)/10*9 {
				e.Held = true
				r.noteLogins(shared, e.Group)
			}
		}
		if e.Held {
			tops = append(tops, e.Group)
		}
	}
	return tops
}

// choose holds what is large or growing. Any small unit may be one that must not stop, such as a watchdog's feeder,
// so it only gets a cap that slows it down if it grows, until a later scan holds it.
func (r *Rescue) choose(shared *Shared, tops []cgroup.Group) error {
	isSpared, err := r.guard.Spared()
	skip := func(g cgroup.Group) bool {
		return isSpared(g) || isOOMDaemon(g) || r.cgroups.Frozen(g) || isLogin(g) && !slices.Contains(shared.Logins, g)
	}
	slack, grown := wholeMiB(shared.Reserve()/8), size.Bytes(0)
	growth := map[cgroup.Group]size.Bytes{}
	for _, g := range r.cgroups.Leaves("", skip) {
		if !slices.ContainsFunc(tops, g.Within) {
			continue
		}
		usage, known := r.cgroups.Usage(g)
		if !known || usage.Own+usage.Swap > r.small || shared.overflows(g, usage) {
			// One that has ended since it was listed is in nobody's way.
			if known || r.cgroups.Exists(g) {
				shared.Held = union(shared.Held, g)
			}
		} else if limit, known := r.cgroups.Limit(g); known {
			e := shared.entry(limit)
			if e.Cap == 0 {
				e.Cap, e.Start = wholeMiB(r.cgroups.Current(g))+slack, usage.Own
			}
			e.Growth = max(usage.Own-e.Start, 0)
			growth[g] = e.Growth
		}
	}
	for _, e := range shared.Eased {
		grown += e.Growth
	}
	// Many that each grow a little would eat the reserve too.
	most := slack * 3 / 4
	if grown > shared.Reserve()/2 {
		most = leastGrowth
	}
	for g, amount := range growth {
		if amount >= most {
			shared.Held = union(shared.Held, g)
		}
	}
	return err
}

// overflows reports whether a unit by itself needs more than a limit that it is under.
func (s *Shared) overflows(g cgroup.Group, usage cgroup.Usage) bool {
	return slices.ContainsFunc(s.Eased, func(e Eased) bool {
		return e.Held && e.Max > 0 && g.Within(e.Group) && usage.Own+usage.Swap >= e.Max+e.Room
	})
}

func (r *Rescue) freeze(shared *Shared) error {
	r.note(shared)
	var errs []error
	for _, group := range slices.Concat(shared.Killers, shared.Held) {
		if !r.cgroups.Frozen(group) {
			errs = append(errs, r.cgroups.Freeze(group))
		}
	}
	return errors.Join(errs...)
}

// thawAll returns those that are still frozen.
func (r *Rescue) thawAll(groups []cgroup.Group) ([]cgroup.Group, error) {
	var errs []error
	left := slices.DeleteFunc(groups, func(group cgroup.Group) bool {
		err := r.cgroups.Thaw(group)
		errs = append(errs, err)
		return err == nil
	})
	return left, errors.Join(errs...)
}

// thaw ends the hold. The limits that were eased are left to the keeper, since they may take long.
func (r *Rescue) thaw(shared *Shared) error {
	var errs []error
	for i := range shared.Eased {
		e := &shared.Eased[i]
		if e.Held = false; e.Cap > 0 {
			e.Cap, e.Start, e.Growth = 0, 0, 0
			errs = append(errs, r.applyLimit(shared, e))
		}
	}
	if errors.Join(errs...) == nil {
		shared.Eased = slices.DeleteFunc(shared.Eased, func(e Eased) bool { return e.Lowest() == 0 && !e.DropIn })
	}
	var err error
	shared.Held, err = r.thawAll(shared.Held)
	shared.Holding, shared.Logins = shared.Holding && len(shared.Held) > 0, nil
	return errors.Join(append(errs, err)...)
}

func (r *Rescue) thawKillers(shared *Shared) (err error) {
	shared.Killers, err = r.thawAll(shared.Killers)
	return err
}
