package protect

import (
	"errors"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"ramswap/internal/client/realtime"
	"ramswap/internal/kernel/cgroup"
	"ramswap/internal/kernel/memory"
	"ramswap/internal/plumbing/size"
)

const (
	// The shield looks again after shieldInterval, and a little later for each group, so that it costs a large host no more.
	shieldInterval, intervalPerGroup = 5 * time.Second, 20 * time.Millisecond
	// While the host's memory moves by less than stillness, no unit can outgrow its claim, and a look can wait longer.
	stillness, stillInterval = size.MiB, 30 * time.Second
)

// shield keeps out of swap what no list can name: feeders, users' managers and small units.
type shield struct {
	*Guard
	changes *changes
	feeders []int
	// lent has, for each attribute, the groups in which it may have a value of ours. It is nil until they were looked for.
	lent    map[string][]cgroup.Group
	recalls chan []cgroup.Group
	groups  int
	// compresses says that a new memory limit needs a cap, though no memory has moved.
	compresses bool
	// memory is the host's at the last look.
	memory   memory.Info
	lookedAt time.Time
}

// Shield runs for ever, and acts while Protect is in force for the area.
func (g *Guard) Shield(complain func(error)) {
	changes, err := g.watchChanges()
	complain(err)
	s := &shield{Guard: g, changes: changes, recalls: make(chan []cgroup.Group)}
	go g.recallForEver(s.recalls)
	for {
		complain(s.refresh())
		s.awaitChange()
	}
}

func (s *shield) awaitChange() {
	for interval := shieldInterval + time.Duration(s.groups)*intervalPerGroup; ; {
		select {
		case <-s.alarm:
			// A new service gets time to start, and a burst of them costs one scan.
			time.Sleep(interval / 8)
			select {
			case <-s.alarm:
			default:
			}
			return
		case <-time.After(interval):
			if !s.still() {
				return
			}
		}
	}
}

func (s *shield) still() bool {
	now, err := memory.ReadIn(s.proc)
	moved := max(now.Available-s.memory.Available, s.memory.Available-now.Available)
	_, feedersAlive := groupsOf(s.proc, s.feeders)
	return err == nil && !s.compresses && moved < stillness && now.SwapCached == s.memory.SwapCached && feedersAlive && time.Since(s.lookedAt) < stillInterval
}

func (s *shield) refresh() error {
	unlock, err := s.state.Lock(essentialLock)
	if err != nil {
		return err
	}
	defer unlock()
	var record essentials
	if err := s.state.Load(essentialRecord, &record); err != nil || !slices.Contains(record.Areas, s.area) {
		s.lent = nil
		s.claimedCache.Store(0)
		return err
	}
	info, err := memory.ReadIn(s.proc)
	if err != nil {
		return err
	}
	s.memory, s.lookedAt = info, time.Now()
	found := s.find(record.Named)
	s.found.Store(&found)
	changed := !slices.Equal(record.Found, found)
	record.Found = found

	s.changes.watchBranches(record.followsNewGroups())
	groups := s.survey(record, SmallUnit(info.Total))
	s.groups, s.compresses = len(groups), record.Compress
	bars := s.chooseBars(groups, record, info.Total)
	barByRules(bars, groups, record)
	claims := planClaims(groups, info.Total)
	err = errors.Join(s.lend(cgroup.SwapMax, bars), s.lend(cgroup.Min, claims), s.lend(cgroup.ZswapMax, s.zswapCaps(record)))
	s.follow(groups, bars, claims)

	if s.outdated(groups, record) && !s.stalled() {
		changed, err = true, errors.Join(err, s.enforce(&record))
	}
	if changed {
		err = errors.Join(err, s.state.Save(essentialRecord, record))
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
	groups, alive := groupsOf(s.proc, s.feeders)
	if s.changes.feedersMayDiffer() || !alive {
		s.feeders = findFeeders(s.proc)
		groups, _ = groupsOf(s.proc, s.feeders)
	}
	for _, name := range named {
		if path.IsAbs(name) && !cgroup.IsGlob(name) {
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
	pace, globs := realtime.NewPace(), record.globs()
	for _, leaf := range s.cgroups.Leaves("", func(g cgroup.Group) bool { return g.Unit() == realtime.Slice }) {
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
					among(globs, group) || group.IsUnit() && (among(builtIn, group) || among(record.Named, group))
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
		if path.IsAbs(name) && !cgroup.IsGlob(name) {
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
	room := s.memory.Available / 2
	for _, group := range slices.Sorted(maps.Keys(groups)) {
		now := groups[group]
		if !now.leaf {
			continue
		}
		cache += min(now.usage.Cache, max(claims[group], now.ownMin))
		// Beyond its claim or under a limit, a page that came back would only push another out.
		limited := slices.ContainsFunc(group.Lineage(), func(g cgroup.Group) bool { return groups[g].limit < cgroup.Unlimited })
		switch {
		case claims[group] > 0 && (now.usage.Swap > 0 || now.essential), now.essential && isBarred(group, groups, bars) && !limited:
			protected = append(protected, group)
		case hasOurBar(group, bars) && !limited && now.usage.Swap > 0 && now.usage.Swap <= room:
			protected, room = append(protected, group), room-now.usage.Swap
		}
	}
	s.claimedCache.Store(int64(cache))
	select {
	case s.recalls <- protected:
	default:
	}
}

// lowerShield takes back all that any shield has set.
func (g *Guard) lowerShield() error {
	g.found.Store(nil)
	var errs []error
	for _, group := range g.cgroups.All() {
		errs = append(errs, g.cgroups.TakeBack(group, cgroup.Min), g.cgroups.TakeBack(group, cgroup.SwapMax), g.cgroups.TakeBack(group, cgroup.ZswapMax))
	}
	return errors.Join(errs...)
}
