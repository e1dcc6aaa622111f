package guard

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"ramswap/internal/kernel/cgroup"
	"ramswap/internal/kernel/memory"
	"ramswap/internal/kernel/swap"
	"ramswap/internal/kernel/sysfs"
	"ramswap/internal/plumbing/runstate"
	"ramswap/internal/plumbing/size"
)

const (
	// retakePatience bounds the steps by which the reserve is taken back.
	retakePatience = 3 * time.Second
	scanInterval   = time.Second
	// The record has this much room, and more for each unit.
	recordRoom, recordRoomPerUnit = 32 << 10, 512
)

type memoryControl interface {
	Info() (memory.Info, error)
	Zones() (memory.Zones, error)
	Watermarks() (memory.Watermarks, error)
	SetWatermarks(memory.Watermarks) error
}

type swapTable interface {
	RoomAbove(priority int) size.Bytes
}

// Rescue is one area's part in the rescue. A reconnect allocates memory, and reclaim would write to the
// very swap that is away. So the host keeps a reserve, and holds its workload while it spends that.
type Rescue struct {
	ledger
	area    string
	memory  memoryControl
	swaps   swapTable
	cgroups cgroup.Tree
	manager serviceManager
	// dropIns is where units get settings that last until the next boot.
	dropIns sysfs.Dir
	// dropCache starts to free that much page cache, and does not wait.
	dropCache func(size.Bytes)
	// reclaiming runs what may have to start swap I/O.
	reclaiming func(func() error) error
	// A unit that has no more memory of its own than small is held only if it grows.
	small, hostReserve size.Bytes

	wakeWatchdogs, wakeLimits chan struct{}
	// tending keeps two callers from each paging out a group's excess.
	tending sync.Mutex
	// silenced stands in for watchdogMark where that cannot be made.
	silenced atomic.Bool

	// The watcher's own.
	released                                   bool
	retakeBy, nextScan, tightSince, shortSince time.Time
}

// NewRescue opens what the rescue will need.
func NewRescue(area string) (*Rescue, error) {
	control, err := memory.OpenControl()
	if err != nil {
		return nil, err
	}
	info, badInfo := control.Info()
	swaps, badSwaps := swap.OpenTable()
	dropCache, badDropper := startCacheDropper()
	return &Rescue{
		ledger: ledger{state: runstate.Client}, area: area, memory: control, swaps: swaps, cgroups: cgroup.Host,
		manager: pid1{}, dropIns: "/run/systemd/system", dropCache: dropCache, reclaiming: ordinarily,
		small: smallUnit(info.Total), hostReserve: hostReserve(info.Total, len(sysfs.Sys.Glob("devices/system/cpu/cpu[0-9]*"))),
		wakeWatchdogs: make(chan struct{}, 1), wakeLimits: make(chan struct{}, 1),
	}, errors.Join(badInfo, badSwaps, badDropper)
}

// Join adds the area's channels to the reserve. Recover then takes it.
func (r *Rescue) Join(channels int) error {
	return r.calmly(func(shared *Shared) error {
		now, err := r.memory.Watermarks()
		if err != nil {
			return err
		}
		first := len(shared.Channels) == 0
		if first {
			shared.Base, shared.Known = now, []memory.Watermarks{now}
		}
		shared.heedAdmin(now, r.hostReserve)
		shared.Channels[r.area], shared.HostReserve = max(channels, 1), r.hostReserve
		if r.damaged && now.MinFree > shared.Reserve() {
			shared.Base.MinFree -= shared.Reserve() // only an earlier owner can have left a record
		}
		// If there is no room to be had, the ledger does without.
		_ = r.state.MakeRoom(rescueRecord, recordRoom+recordRoomPerUnit*len(r.cgroups.Leaves("", nil)))
		if r.note(shared); first && !r.damaged && r.trouble() != nil {
			clear(shared.Channels) // a later owner would take the reserve for the admin's own value
			return fmt.Errorf("noting the host's memory settings: %w", r.trouble())
		}
		// An earlier owner may have been killed between noting a unit and freezing it.
		return r.freeze(shared)
	})
}

// SwapsAt notes the priority of the area's swap, which says whether other swap can stand in for it.
func (r *Rescue) SwapsAt(priority int) error {
	return r.hurry(func(shared *Shared) error {
		shared.Priorities[r.area] = priority
		return nil
	})
}

// BeginStall must come before the queue is paused. The queue has no bound, so a unit at its memory limit
// would put all its pages there, find nothing more to reclaim, and be OOM-killed.
func (r *Rescue) BeginStall() error {
	r.released, r.nextScan = false, time.Now().Add(scanInterval)
	r.retakeBy, r.tightSince, r.shortSince = time.Time{}, time.Time{}, time.Time{}
	return r.hurry(func(shared *Shared) error {
		defer r.wakeKeeper()
		shared.Stalled = union(shared.Stalled, r.area)
		return r.scan(shared)
	})
}

// scan finds what has started, grown or been changed since the last look.
func (r *Rescue) scan(shared *Shared) error {
	if len(shared.Stalled) == 0 {
		return nil
	}
	if err := r.restrain(shared); shared.Holding {
		return errors.Join(err, r.release(shared))
	} else if err != nil {
		return err
	}
	_, err := r.retake(shared, false)
	return err
}

// DuringStall holds the workload and releases the reserve once memory is short. Call it again and again,
// after BeginStall. It reports whether this call did so.
func (r *Rescue) DuringStall() (acted bool, err error) {
	shared := r.view()
	s, unknown := r.supply()
	if !r.released && (!r.shortSince.IsZero() || shared.Holding || unknown != nil || r.mustHold(shared, s)) {
		return r.holdAndRelease()
	}
	if r.released {
		// One ssh login would fill all that was released with page cache.
		r.makeRoom((shared.lowered().MinFree+shared.normal().MinFree)/2-s.Usable, s.Info)
	}
	if time.Now().After(r.nextScan) && r.idle() {
		r.nextScan = time.Now().Add(scanInterval)
		err = r.hurry(r.scan)
	}
	return false, errors.Join(err, unknown)
}

// holdAndRelease waits a little for a hold that fails or is slow, since the workload would eat the reserve.
// After that a release with no hold beats none, and each scan tries the hold again.
func (r *Rescue) holdAndRelease() (released bool, err error) {
	if r.shortSince.IsZero() {
		r.shortSince = time.Now()
	}
	err = r.hurry(func(shared *Shared) error {
		if !shared.Holding {
			shared.Holding = true
			r.noteLogins(shared, "")
		}
		if err := r.restrain(shared); err != nil {
			return err
		}
		return r.release(shared)
	})
	if r.released = err == nil || time.Since(r.shortSince) >= holdPatience; r.released && err != nil {
		err = errors.Join(err, r.memory.SetWatermarks(r.view().lowered()))
	}
	r.nextScan = time.Now().Add(scanInterval)
	return r.released, err
}

// Recover takes the reserve back by one step, and thaws after the last. Call it until it is done.
// While another area is stalled, that is left to the other.
func (r *Rescue) Recover() (done bool, err error) {
	if r.released, r.shortSince = false, (time.Time{}); r.retakeBy.IsZero() {
		r.retakeBy = time.Now().Add(retakePatience)
	}
	hurried, finished := time.Now().After(r.retakeBy), make(chan struct{})
	err = r.hurry(func(shared *Shared) error {
		if _, err := r.readWatermarks(shared); err != nil {
			return err
		}
		if shared.endStall(r.area); len(shared.Stalled) == 0 {
			if full, err := r.retake(shared, hurried); err != nil || !full {
				return err
			}
			if err := r.thaw(shared); err != nil {
				return err
			}
		}
		close(finished)
		return nil
	})
	select {
	case <-finished:
		r.retakeBy = time.Time{}
		r.wakeKeeper()
		return true, err
	default:
		return false, err
	}
}

func (s *Shared) endStall(area string) {
	if slices.Contains(s.Stalled, area) {
		s.Stalled, s.CalmSince = without(s.Stalled, area), runstate.Now()
	}
}

// Leave ends the area's part, but for a Lift. The last area puts the host back as the admin wants it.
// If that is slow, Leave says so, and the work goes on.
func (r *Rescue) Leave() error {
	return r.hurry(func(shared *Shared) error {
		defer r.wakeKeeper()
		if _, joined := shared.Channels[r.area]; !joined {
			return nil
		}
		if _, err := r.readWatermarks(shared); err != nil {
			return err
		}
		// The area stays in the record until all is undone, in case we are killed first.
		shared.endStall(r.area)
		after := *shared
		after.Channels = maps.Clone(shared.Channels)
		delete(after.Channels, r.area)
		var errs [3]error
		if len(shared.Stalled) == 0 {
			errs[0], errs[1] = r.setWatermarks(shared, after.normal()), r.thaw(shared)
		}
		if len(after.Channels) == 0 {
			errs[2] = r.thawKillers(shared)
		}
		if err := errors.Join(errs[:]...); err != nil {
			return err
		}
		shared.Channels = after.Channels
		delete(shared.Priorities, r.area)
		return nil
	})
}
