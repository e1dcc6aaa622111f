package rescue

import (
	"slices"

	"ramswap/internal/kernel/memory"
	"ramswap/internal/plumbing/size"
)

const (
	firstChannelReserve   = 28 * size.MiB
	furtherChannelReserve = 4 * size.MiB
	releasedMinFree       = 4 * size.MiB
)

// hostReserve covers what a release cannot give: the watermarks stay RAM/5000 apart, and each CPU may be that far
// behind in counting the free pages.
func hostReserve(ram size.Bytes, cpus int) size.Bytes {
	return wholeMiB(ram/4000 + size.Bytes(cpus)*size.MiB/2)
}

func wholeMiB(amount size.Bytes) size.Bytes { return (amount + size.MiB - 1).RoundDown(size.MiB) }

// Reserve is the free memory that is kept for reconnecting.
func (s Shared) Reserve() size.Bytes {
	channels := 0
	for _, count := range s.Channels {
		channels += count
	}
	if channels == 0 {
		return 0
	}
	return firstChannelReserve + size.Bytes(channels-1)*furtherChannelReserve + s.HostReserve
}

// normal is the base with the reserve on top.
func (s Shared) normal() memory.Watermarks {
	s.Base.MinFree += s.Reserve()
	return s.Base
}

// lowered releases the reserve. The base itself would not do. On a large host kswapd would still be short of its goal,
// and would spend the reserve on queueing writes. So would any later reclaim that tried to swap, and any boost.
func (s Shared) lowered() memory.Watermarks {
	return memory.Watermarks{MinFree: min(s.Base.MinFree, releasedMinFree), Scale: 1}
}

// heedAdmin makes each sysctl that we cannot have set the base.
func (s *Shared) heedAdmin(now memory.Watermarks, hostReserve size.Bytes) {
	if len(s.Known) == 0 {
		// An owner of 0.2.0 wrote this record. It never set the boost, and took the reserve back in steps that it
		// did not note. It may also have dropped our fields while both versions ran.
		s.Base.Boost = now.Boost
		s.Known = append(s.Known, s.normal())
		s.HostReserve = hostReserve
		if s.Known = append(s.Known, s.normal()); s.Holding {
			s.Known = append(s.Known, now)
		}
	}
	// A release does not wait for the record, and sets the scale first.
	if lowered := s.lowered(); now.Scale == lowered.Scale && (len(s.Stalled) > 0 || now.MinFree == lowered.MinFree && now.Swappiness == 0) {
		s.Known = append(s.Known, lowered)
	}
	heed(s, now, func(w *memory.Watermarks) *size.Bytes { return &w.MinFree })
	heed(s, now, func(w *memory.Watermarks) *int { return &w.Scale })
	heed(s, now, func(w *memory.Watermarks) *int { return &w.Swappiness })
	heed(s, now, func(w *memory.Watermarks) *int { return &w.Boost })
	s.Known = []memory.Watermarks{now}
}

func heed[T comparable](s *Shared, now memory.Watermarks, field func(*memory.Watermarks) *T) {
	if !slices.ContainsFunc(s.Known, func(known memory.Watermarks) bool { return *field(&known) == *field(&now) }) {
		*field(&s.Base) = *field(&now)
	}
}

// readWatermarks must come before any change to them, or to the reserve.
func (r *Rescue) readWatermarks(shared *Shared) (memory.Watermarks, error) {
	now, err := r.memory.Watermarks()
	if err == nil {
		shared.heedAdmin(now, r.hostReserve)
	}
	return now, err
}

func (r *Rescue) setWatermarks(shared *Shared, next memory.Watermarks) error {
	if slices.Equal(shared.Known, []memory.Watermarks{next}) {
		return nil
	}
	shared.Known = append(shared.Known, next)
	r.note(shared)
	if err := r.memory.SetWatermarks(next); err != nil {
		return err
	}
	shared.Known = []memory.Watermarks{next}
	return nil
}

func (r *Rescue) release(shared *Shared) error {
	if _, err := r.readWatermarks(shared); err != nil {
		return err
	}
	return r.setWatermarks(shared, shared.lowered())
}

// retake keeps the watermark under the free memory, or the link's own allocations would fail.
func (r *Rescue) retake(shared *Shared, atOnce bool) (full bool, err error) {
	if len(shared.Channels) == 0 {
		return true, nil
	}
	now, err := r.readWatermarks(shared)
	if err != nil {
		return false, err
	}
	next := shared.normal()
	if !atOnce && now.MinFree < next.MinFree {
		zones, err := r.memory.Zones()
		if err != nil {
			return false, err
		}
		next.MinFree = min(next.MinFree, max(now.MinFree, (zones.Usable*9/10).RoundDown(size.KiB)))
	}
	return next == shared.normal(), r.setWatermarks(shared, next)
}
