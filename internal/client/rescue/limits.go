package rescue

import (
	"errors"
	"slices"
	"strconv"

	"ramswap/internal/kernel/cgroup"
	"ramswap/internal/plumbing/size"
)

// Eased is a group whose memory limits we have changed, so that they slow it down and never kill it.
type Eased struct {
	// Limit is what the admin wants, as last set.
	cgroup.Limit
	// Highs are the values that we have given memory.high. Any other is the admin's.
	Highs []string `json:"highs,omitempty"`
	// Held is set once the group has come near its limit in a stall.
	Held bool `json:"held"`
	// Room is how far the limit is lifted, for pages that come back from swap.
	Room size.Bytes `json:"room,omitempty"`
	// Cap slows a small unit down during a hold. It had Start of its own when that began, and has added Growth.
	Cap    size.Bytes `json:"cap,omitempty"`
	Start  size.Bytes `json:"start,omitempty"`
	Growth size.Bytes `json:"growth,omitempty"`
	// DropIn says that the unit may have one of ours.
	DropIn bool `json:"drop_in,omitempty"`
}

func decimal(amount size.Bytes) string { return strconv.FormatInt(int64(amount), 10) }

// isOurs also knows the one value that 0.2.0 set, and did not note.
func (e *Eased) isOurs(high string) bool {
	return slices.Contains(e.Highs, high) || e.Max > 0 && high == decimal(e.Max)
}

// lacksMax reports whether the group has our memory.max in place of its own.
func (e *Eased) lacksMax(now cgroup.Limit) bool { return now.Max == cgroup.Unreachable && e.Max > 0 }

func (e *Eased) heedAdmin(now cgroup.Limit) {
	if !e.isOurs(now.High) {
		e.High = now.High
	}
	if now.Max != cgroup.Unreachable {
		e.Highs, e.Max = union(e.Highs, now.High), now.Max
	}
}

// high is the memory.high that stands in for both limits.
func (e *Eased) high() string {
	limit := e.Lowest()
	if limit > 0 {
		limit += e.Room
	}
	if e.Cap > 0 && (limit == 0 || e.Cap < limit) {
		limit = e.Cap
	}
	if limit == 0 {
		return e.High
	}
	return decimal(limit)
}

// entry returns a group's, which it adds if need be. It is good until the next is added.
func (s *Shared) entry(now cgroup.Limit) *Eased {
	i := slices.IndexFunc(s.Eased, func(e Eased) bool { return e.Group == now.Group })
	if i < 0 {
		i, s.Eased = len(s.Eased), append(s.Eased, Eased{Limit: now})
	}
	s.Eased[i].heedAdmin(now)
	return &s.Eased[i]
}

// findLimits adds the limits that are wanted. While any area is lifting, each gets room.
func (r *Rescue) findLimits(shared *Shared, wanted func(cgroup.Limit) bool) {
	for _, limit := range r.cgroups.Limits() {
		if limit.Max != cgroup.Unreachable && wanted(limit) {
			shared.entry(limit)
		}
	}
	for i := range shared.Eased {
		if e := &shared.Eased[i]; len(shared.Lifting) > 0 && e.Room == 0 {
			r.lift(e)
		}
	}
}

func (r *Rescue) applyLimits(shared *Shared) error {
	// All are noted at once, which saves a save for each.
	for i := range shared.Eased {
		r.plan(&shared.Eased[i])
	}
	var errs []error
	for i := range shared.Eased {
		errs = append(errs, r.applyLimit(shared, &shared.Eased[i]))
	}
	return errors.Join(errs...)
}

// plan returns the group's limits of this moment, and whether they must change.
func (r *Rescue) plan(e *Eased) (now cgroup.Limit, differs bool) {
	now, known := r.cgroups.Limit(e.Group)
	if !known {
		return now, false
	}
	e.heedAdmin(now)
	e.Highs = union(e.Highs, e.high())
	return now, now.High != e.high() || e.Max > 0 && now.Max != cgroup.Unreachable
}

// applyLimit turns a limit that kills into one that slows down.
func (r *Rescue) applyLimit(shared *Shared, e *Eased) error {
	now, differs := r.plan(e)
	if !differs {
		return nil
	}
	r.note(shared)
	var errs [2]error
	if e.Max > 0 && now.Max != cgroup.Unreachable {
		errs[0] = r.cgroups.SetMax(e.Group, cgroup.Unreachable)
	}
	if now.High != e.high() {
		errs[1] = r.cgroups.SetHigh(e.Group, e.high())
	}
	return errors.Join(errs[:]...)
}

// restore gives a group its own limits back, but for what someone has set since.
func (r *Rescue) restore(e Eased) error {
	now, known := r.cgroups.Limit(e.Group)
	if e.lacksMax(now) {
		if err := r.cgroups.SetMax(e.Group, e.Max); err != nil {
			return err
		}
	}
	if known && e.isOurs(now.High) {
		return r.cgroups.SetHigh(e.Group, e.High)
	}
	return nil
}
