package rescue

import (
	"cmp"
	"errors"
	"slices"

	"ramswap/internal/client/machine"
	"ramswap/internal/kernel/memory"
	"ramswap/internal/kernel/swap"
	"ramswap/internal/kernel/sysfs"
	"ramswap/internal/plumbing/size"
)

// Gauge is the part of the rescue that the fast lane runs. It has files of its own, so that it waits for no worker,
// and it allocates nothing.
type Gauge struct {
	rescue *Rescue
	memory memoryControl
	swaps  swapTable
	drops  chan<- size.Bytes
}

// OpenGauge takes what readies the thread that drops page cache.
func (r *Rescue) OpenGauge(proc sysfs.Dir, prepareThread func() error) (*Gauge, error) {
	control, badControl := memory.OpenControl(proc)
	swaps, badSwaps := swap.OpenTable(proc)
	drops, badDropper := startCacheDropper(r.cgroups, prepareThread)
	return &Gauge{r, control, swaps, drops}, errors.Join(badControl, badSwaps, badDropper)
}

// Memory is unknown until the swap has joined, since the reserve is the measure of all else.
func (g *Gauge) Memory() (machine.Memory, error) {
	shared := g.rescue.view()
	info, badInfo := g.memory.Info()
	zones, badZones := g.memory.Zones()
	// What the small services keep from reclaim cannot be dropped.
	claimed := min(g.rescue.guard.ClaimedCache(), info.CleanCache())
	err := cmp.Or(badInfo, badZones)
	return machine.Memory{
		Known: err == nil && shared.Reserve() > 0,

		Available: info.Available - claimed, Dirty: info.Dirty, CleanCache: info.CleanCache() - claimed, Spare: info.Spare(),
		Usable: zones.Usable, Headroom: zones.Headroom, NodeLow: zones.NodeLow, NodeDry: zones.NodeDry,
		Reserve: shared.Reserve(), Floor: (shared.lowered().MinFree + shared.normal().MinFree) / 2,
		SwapsElsewhere: shared.swapsElsewhere(g.rescue.area, g.swaps), Holding: shared.Holding,
	}, err
}

// ReserveDrifted reports whether someone has changed the sysctls since we last saw them.
func (g *Gauge) ReserveDrifted() bool {
	shared := g.rescue.view()
	now, err := g.memory.Watermarks()
	return err == nil && len(shared.Channels) > 0 && !slices.Contains(shared.Known, now)
}

// ReleaseReserve does not wait for the record, and holds nothing.
func (g *Gauge) ReleaseReserve() error {
	if shared := g.rescue.view(); shared.Reserve() > 0 {
		return g.memory.SetWatermarks(shared.lowered())
	}
	return nil
}

// DropCache starts to free that much page cache.
func (g *Gauge) DropCache(amount size.Bytes) {
	select {
	case g.drops <- amount:
	default:
	}
}

// swapsElsewhere reports whether reclaim has working swap to write to. The kernel knows nothing of a stall, so it
// passes an area over only for one of a higher priority.
func (s *Shared) swapsElsewhere(own string, swaps swapTable) bool {
	highest, known := s.Priorities[own]
	for area := range s.Channels {
		if slices.Contains(s.Stalled, area) || slices.Contains(s.Lifting, area) {
			priority, noted := s.Priorities[area]
			highest, known = max(highest, priority), known && noted
		}
	}
	return known && swaps.RoomAbove(highest) >= 2*s.Reserve()
}
