package guard

import (
	"errors"
	"maps"
	"path"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"ramswap/internal/kernel/cgroup"
	"ramswap/internal/kernel/memory"
	"ramswap/internal/kernel/sysfs"
	"ramswap/internal/plumbing/runstate"
	"ramswap/internal/plumbing/size"
)

const (
	// The shield looks again after shieldInterval, and a little later for each group, so that it costs a large host no more.
	shieldInterval, intervalPerGroup = 5 * time.Second, 20 * time.Millisecond

	proc sysfs.Dir = "/proc"
)

// claimedCache is the page cache that memory.min keeps from reclaim. MemAvailable counts it, but it cannot be dropped.
var claimedCache atomic.Int64

// shield keeps out of swap what no list can name: feeders, users' managers and small units.
type shield struct {
	area    string
	cgroups cgroup.Tree
	changes *changes
	feeders []int
	// lent has, for each attribute, the groups in which it may have a value of ours. It is nil until they were looked for.
	lent    map[string][]cgroup.Group
	recalls chan []cgroup.Group
	groups  int
}

// Shield runs for ever, and acts while Protect is in force for the area.
func Shield(area string, complain func(error)) {
	changes, err := watchChanges()
	complain(err)
	s := &shield{area: area, cgroups: cgroup.Host, changes: changes, recalls: make(chan []cgroup.Group)}
	go recallForEver(s.recalls)
	for {
		complain(s.refresh())
		interval := shieldInterval + time.Duration(s.groups)*intervalPerGroup
		select {
		case <-shieldAlarm:
			// A new service gets time to start, and a burst of them costs one scan.
			time.Sleep(interval / 8)
			select {
			case <-shieldAlarm:
			default:
			}
		case <-time.After(interval):
		}
	}
}

func anyStalled() bool {
	shared, err := ReadShared()
	return err != nil || len(shared.Stalled) > 0
}

func (s *shield) refresh() error {
	unlock, err := runstate.Client.Lock(essentialLock)
	if err != nil {
		return err
	}
	defer unlock()
	var record essentials
	if err := runstate.Client.Load(essentialRecord, &record); err != nil || !slices.Contains(record.Areas, s.area) {
		s.lent = nil
		claimedCache.Store(0)
		return err
	}
	info, err := memory.Read()
	if err != nil {
		return err
	}
	found := s.find(record.Named)
	foundHere.Store(&found)
	changed := !slices.Equal(record.Found, found)
	record.Found = found

	groups := s.survey(record, smallUnit(info.Total))
	s.groups = len(groups)
	bars := s.chooseBars(groups, record, info.Total)
	claims := planClaims(groups, info.Total)
	err = errors.Join(s.lend(cgroup.SwapMax, bars), s.lend(cgroup.Min, claims))
	s.follow(groups, bars, claims)

	if s.outdated(groups, record) && !anyStalled() {
		changed, err = true, errors.Join(err, record.enforce())
	}
	if changed {
		err = errors.Join(err, runstate.Client.Save(essentialRecord, record))
	}
	return err
}

// outdated reports whether the drop-ins are unfinished, are an older version's, or bar a unit that now has a limit.
func (s *shield) outdated(groups map[cgroup.Group]standing, record essentials) bool {
	for group := range groups {
		if group.IsUnit() && among(record.Units, group) && !among(record.Named, group) && s.cgroups.Limited(group) {
			return true
		}
	}
	return record.Named == nil || !record.InForce
}

// find returns the leaves that hold a feeder or a named path.
func (s *shield) find(named []string) []cgroup.Group {
	// A daemon that forks leaves its device to a child, with no sign but its own end.
	groups, alive := groupsOf(proc, s.feeders)
	if s.changes.feedersMayDiffer() || !alive {
		s.feeders = findFeeders(proc)
		groups, _ = groupsOf(proc, s.feeders)
	}
	for _, name := range named {
		if path.IsAbs(name) {
			groups = append(groups, cgroup.Group(name))
		}
	}
	for i, group := range groups {
		groups[i] = s.cgroups.LeafOf(group)
	}
	return slices.Compact(slices.Sorted(slices.Values(groups)))
}

// survey reads each leaf that has the memory controller, and the groups above it.
func (s *shield) survey(record essentials, small size.Bytes) map[cgroup.Group]standing {
	groups := map[cgroup.Group]standing{}
	pace := newPace()
	for _, leaf := range s.cgroups.Leaves("", func(g cgroup.Group) bool { return g.Unit() == slice }) {
		pace()
		usage, known := s.cgroups.Usage(leaf)
		if !known {
			continue
		}
		var parent standing
		for _, group := range leaf.Lineage() {
			now, seen := groups[group]
			if !seen {
				now = standing{limit: s.cgroups.HardLimit(group), ownMin: s.cgroups.OwnMin(group)}
				now.current, _ = s.cgroups.Amount(group, "memory.current")
				swap, found := s.cgroups.Amount(group, cgroup.SwapMax)
				now.barred = parent.barred || found && swap == 0
				now.essential = parent.essential || isManager(group) || slices.Contains(record.Found, group) ||
					group.IsUnit() && (among(builtIn, group) || among(record.Named, group))
			}
			if now.leaf = group == leaf; now.leaf {
				now.usage = usage
			}
			// What a manager allocated before it entered its scope is charged to the group above.
			if isManager(group) && parent.current <= small {
				now.current = parent.current
			}
			groups[group], parent = now, now
		}
	}
	return groups
}

// isManager reports whether a group is that of a user's systemd, which each login of that user waits for.
func isManager(g cgroup.Group) bool {
	return g.Unit() == "init.scope" && strings.HasPrefix(g.Parent().Unit(), "user@")
}

// chooseBars returns a memory.swap.max of 0 for the essential groups that have no drop-in. Unless the config names
// one, it must be safe with no swap: a service of modest size, with no limit, that runs no jobs for others.
func (s *shield) chooseBars(groups map[cgroup.Group]standing, record essentials, ram size.Bytes) map[cgroup.Group]size.Bytes {
	bars := map[cgroup.Group]size.Bytes{}
	for _, name := range record.Named {
		if path.IsAbs(name) {
			bars[cgroup.Group(name)] = 0
		}
	}
	for group, now := range groups {
		switch {
		case !now.leaf || !now.essential || group.IsUnit() && among(record.Units, group):
		case path.Ext(group.Unit()) != ".service" && !isManager(group), among(launchers, group):
		case now.usage.Own+now.usage.Swap <= ram/8 && !s.cgroups.Limited(group):
			bars[group] = 0
		}
	}
	return bars
}

// lend gives an attribute these values, and takes back those that it has anywhere else.
func (s *shield) lend(attribute string, values map[cgroup.Group]size.Bytes) error {
	if s.lent == nil {
		s.lent = map[string][]cgroup.Group{}
	}
	before, known := s.lent[attribute]
	if !known {
		before = s.cgroups.All()
	}
	var errs []error
	// Parents first, or for a moment a new claim would thin out the others.
	now := slices.Sorted(maps.Keys(values))
	for _, group := range now {
		errs = append(errs, s.cgroups.Lend(group, attribute, values[group]))
	}
	for _, group := range before {
		if _, kept := values[group]; !kept {
			errs = append(errs, s.cgroups.TakeBack(group, attribute))
		}
	}
	s.lent[attribute] = now
	return errors.Join(errs...)
}

// follow tells the rescue what the claims hold, and has the pages recalled that left before they were protected.
func (s *shield) follow(groups map[cgroup.Group]standing, bars, claims map[cgroup.Group]size.Bytes) {
	var cache size.Bytes
	var protected []cgroup.Group
	for group, now := range groups {
		if !now.leaf {
			continue
		}
		cache += min(now.usage.Cache, max(claims[group], now.ownMin))
		_, barred := bars[group]
		// Beyond its claim or under a limit, a page that came back would only push another out.
		limited := slices.ContainsFunc(group.Lineage(), func(g cgroup.Group) bool { return groups[g].limit < cgroup.Unlimited })
		if claims[group] > 0 && (now.usage.Swap > 0 || now.essential) || now.essential && (barred || now.barred) && !limited {
			protected = append(protected, group)
		}
	}
	claimedCache.Store(int64(cache))
	slices.Sort(protected)
	select {
	case s.recalls <- protected:
	default:
	}
}

// lowerShield takes back all that any shield has set.
func lowerShield() error {
	foundHere.Store(nil)
	var errs []error
	for _, group := range cgroup.Host.All() {
		errs = append(errs, cgroup.Host.TakeBack(group, cgroup.Min), cgroup.Host.TakeBack(group, cgroup.SwapMax))
	}
	return errors.Join(errs...)
}
