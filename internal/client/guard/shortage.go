package guard

import (
	"errors"
	"slices"
	"time"

	"ramswap/internal/kernel/memory"
	"ramswap/internal/plumbing/size"
)

// dropPatience is how long page cache gets to make room, before it counts as cache that cannot be dropped.
const dropPatience = 2 * time.Second

// supply is the host's memory at one moment.
type supply struct {
	memory.Info
	memory.Zones
}

func (r *Rescue) supply() (supply, error) {
	info, badInfo := r.memory.Info()
	zones, badZones := r.memory.Zones()
	// What the small services keep from reclaim cannot be dropped.
	claimed := min(size.Bytes(claimedCache.Load()), info.CleanCache())
	info.Available, info.ActiveFile = info.Available-claimed, info.ActiveFile-claimed
	return supply{info, zones}, errors.Join(badInfo, badZones)
}

// short means that only swap could make room for a reconnect, or for a program that is bound to a node.
func (s supply) short(reserve size.Bytes) bool { return s.Available-s.Dirty < 2*reserve || s.NodeDry }

// tight means that page cache must go first.
func (s supply) tight(reserve size.Bytes) bool { return s.Headroom < reserve || s.NodeLow }

// Short reports whether a stall now would hold the workload and release the reserve. It uses only open files.
func (r *Rescue) Short() bool {
	shared := r.view()
	s, err := r.supply()
	return err == nil && s.short(shared.Reserve()) && !r.swapsElsewhere(shared)
}

// swapsElsewhere reports whether reclaim has working swap to write to. The kernel knows nothing of a stall, so it
// passes an area over only for one of a higher priority.
func (r *Rescue) swapsElsewhere(shared *Shared) bool {
	highest, known := shared.Priorities[r.area]
	for area := range shared.Channels {
		if slices.Contains(shared.Stalled, area) || slices.Contains(shared.Lifting, area) {
			priority, noted := shared.Priorities[area]
			highest, known = max(highest, priority), known && noted
		}
	}
	return known && r.swaps.RoomAbove(highest) >= 2*shared.Reserve()
}

// mustHold drops page cache for as long as that makes room.
func (r *Rescue) mustHold(shared *Shared, s supply) bool {
	reserve, elsewhere := shared.Reserve(), r.swapsElsewhere(shared)
	if elsewhere || !s.tight(reserve) {
		r.tightSince = time.Time{}
	} else if r.tightSince.IsZero() {
		r.tightSince = time.Now()
	}
	switch {
	case elsewhere:
		return false
	case s.short(reserve) || !r.tightSince.IsZero() && time.Since(r.tightSince) >= dropPatience:
		return true
	}
	r.makeRoom(2*reserve-min(s.Spare(), s.Headroom), s.Info)
	return false
}

// makeRoom drops page cache, since the kernel's own reclaim can get stuck on swap before it comes to that.
func (r *Rescue) makeRoom(short size.Bytes, info memory.Info) {
	if amount := min(max(short, size.MiB), info.CleanCache()/2); short > 0 && amount > 0 {
		r.dropCache(amount)
	}
}
