// Package top shows which units have pages in swap, and what that costs them.
package top

import (
	"cmp"
	"slices"
	"time"

	"ramswap/internal/client/area"
	"ramswap/internal/client/offload"
	"ramswap/internal/kernel/cgroup"
	"ramswap/internal/kernel/memory"
	"ramswap/internal/kernel/swap"
	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/runstate"
	"ramswap/internal/plumbing/size"
)

// Sample is the host at one moment.
type Sample struct {
	// Units has the one with most in swap first.
	Units []Unit `json:"units"`
	// RemoteBytes is what is in ramswap's swap, and RoomBytes the free memory and other swap that could take it.
	RemoteBytes int64 `json:"remote_bytes"`
	RoomBytes   int64 `json:"room_bytes"`
	// Fits says that all the units do, and all together.
	Fits bool `json:"fits"`
	// Offload is nil unless a section is in force.
	Offload *Offload `json:"offload"`
}

// Unit is a service, a login, a container or a VM.
type Unit struct {
	Name        string       `json:"name"`
	Group       cgroup.Group `json:"cgroup"`
	SwapBytes   int64        `json:"swap_bytes"`
	MemoryBytes int64        `json:"memory_bytes"`
	// The rates are 0 in a first sample. StalledShare is nil if the kernel does not measure waiting.
	FaultsPerSecond float64  `json:"faults_per_second"`
	StalledShare    *float64 `json:"stalled_share"`
	// Fits says that its pages could come back, within the host's free memory and its own limits.
	Fits     bool            `json:"fits"`
	Activity cgroup.Activity `json:"-"`
	instance uint64
	readAt   runstate.Moment
}

// Take gives the rates since an earlier sample, which may be nil.
func Take(host area.Host, earlier *Sample) (Sample, error) {
	s, tree := Sample{Units: []Unit{}}, host.Cgroups()
	room, err := readRoom(host)
	if err != nil {
		return s, err
	}
	s.RemoteBytes, s.RoomBytes, s.Fits = int64(room.remote), int64(room.memory+room.elsewhere), room.holds(room.remote-room.cached, "")
	before := map[cgroup.Group]*Unit{}
	if earlier != nil {
		for i := range earlier.Units {
			before[earlier.Units[i].Group] = &earlier.Units[i]
		}
	}
	groups := tree.Workloads()
	for _, group := range groups {
		activity, err := tree.Activity(group)
		if err != nil || activity.Swap+activity.Anonymous == 0 { // it has ended, or runs nothing
			continue
		}
		unit := Unit{
			Name: group.Name(), Group: group, SwapBytes: int64(activity.Swap), MemoryBytes: int64(activity.Memory),
			Fits: room.holds(activity.Away(), group), Activity: activity, instance: tree.Instance(group), readAt: runstate.Now(),
		}
		unit.rate(before[group])
		s.Units = append(s.Units, unit)
	}
	if len(s.Units) == 0 {
		return s, fault.New(fault.Failed, "no cgroup under %s counts its memory and swap", cgroup.Host).
			WithFix("boot with cgroup v2 and its memory controller, as Debian does by default")
	}
	slices.SortFunc(s.Units, func(a, b Unit) int {
		return cmp.Or(cmp.Compare(b.SwapBytes, a.SwapBytes), cmp.Compare(b.MemoryBytes, a.MemoryBytes), cmp.Compare(a.Group, b.Group))
	})
	progress, err := offload.Read(host)
	s.Offload = offloadAmong(progress, groups)
	return s, err
}

func (u *Unit) rate(before *Unit) {
	if u.Activity.Unknown == nil {
		u.StalledShare = new(float64)
	}
	if before == nil || before.instance != u.instance {
		return
	}
	elapsed := time.Duration(u.readAt - before.readAt)
	u.FaultsPerSecond = float64(u.Activity.Faults-before.Activity.Faults) / elapsed.Seconds()
	if u.StalledShare != nil && before.Activity.Unknown == nil {
		*u.StalledShare = min(u.Activity.WaitedSince(before.Activity, elapsed).Seconds()/elapsed.Seconds(), 1)
	}
}

// room is where pages could go if every target left.
type room struct {
	// cached is the part of all swap that is in RAM too.
	remote, cached, memory, elsewhere size.Bytes
	// overflows has the most by which a limit on a group, or on one below it, would be passed. own has only the group's.
	overflows, own map[cgroup.Group]size.Bytes
}

func readRoom(host area.Host) (room, error) {
	info, badInfo := memory.ReadIn(host.Proc())
	ours, others, err := host.SplitSwaps()
	r := room{cached: info.SwapCached, memory: info.Available, own: host.Cgroups().Overflows(), overflows: map[cgroup.Group]size.Bytes{}}
	r.remote, r.elsewhere = total(ours).Used, total(others).Size-total(others).Used
	for group, excess := range r.own {
		for _, above := range append(group.Lineage(), "") {
			r.overflows[above] = max(r.overflows[above], excess)
		}
	}
	return r, cmp.Or(badInfo, err)
}

func total(areas []swap.Area) swap.Area {
	sum, _ := area.Sum(areas)
	return sum
}

// holds decides as a drain does. The kernel does not say which area has a unit's pages, so all may be remote.
func (r room) holds(pages size.Bytes, group cgroup.Group) bool {
	excess := r.overflows[group]
	for _, above := range group.Lineage() {
		excess = max(excess, r.own[above])
	}
	coming := min(pages, r.remote)
	return coming <= r.memory+r.elsewhere && min(excess, coming) <= r.elsewhere
}
