// Package rescue changes the host so that a reconnect finds memory: it keeps and releases the reserve, holds the
// workload and eases its memory limits. The machine says when. All swaps share one record of those changes.
package rescue

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"ramswap/internal/client/area"
	"ramswap/internal/client/protect"
	"ramswap/internal/client/realtime"
	"ramswap/internal/kernel/cgroup"
	"ramswap/internal/kernel/memory"
	"ramswap/internal/kernel/swap"
	"ramswap/internal/kernel/sysfs"
	"ramswap/internal/plumbing/runstate"
	"ramswap/internal/plumbing/size"
)

// The record has this much room, and more for each unit.
const recordRoom, recordRoomPerUnit = 32 << 10, 512

type memoryControl interface {
	Info() (memory.Info, error)
	Zones() (memory.Zones, error)
	Watermarks() (memory.Watermarks, error)
	SetWatermarks(memory.Watermarks) error
}

type swapTable interface {
	RoomAbove(priority int) size.Bytes
}

// Guard knows the units that must keep running.
type Guard interface {
	// Spared returns the test for them. With an error, that still knows all but the config's.
	Spared() (func(cgroup.Group) bool, error)
	ClaimedCache() size.Bytes
}

// Rescue is one swap's part in the rescue. Any of its methods may block.
type Rescue struct {
	ledger
	area    string
	guard   Guard
	memory  memoryControl
	swaps   swapTable
	cgroups cgroup.Tree
	manager serviceManager
	// dropIns is where units get settings that last until the next boot.
	dropIns sysfs.Dir
	// reclaiming runs what may have to start swap I/O.
	reclaiming func(func() error) error
	// A unit that has no more memory of its own than small is held only if it grows.
	small, hostReserve size.Bytes

	wakeWatchdogs, wakeLimits chan struct{}
	// tending keeps two callers from each paging out a group's excess.
	tending sync.Mutex
	// silenced stands in for watchdogMark where that cannot be made.
	silenced atomic.Bool
}

// New opens what the rescue will need, and reads no record.
func New(host area.Host, swapName string, guard Guard) (*Rescue, error) {
	control, err := memory.OpenControl(host.Proc())
	if err != nil {
		return nil, err
	}
	info, badInfo := control.Info()
	swaps, badSwaps := swap.OpenTable(host.Proc())
	return &Rescue{
		ledger: ledger{state: host.State()}, area: swapName, guard: guard, memory: control, swaps: swaps, cgroups: host.Cgroups(),
		manager: pid1{}, dropIns: host.Root.Sub("run/systemd/system"), reclaiming: realtime.AsOrdinaryTask,
		small: protect.SmallUnit(info.Total), hostReserve: hostReserve(info.Total, len(host.Sys().Glob("devices/system/cpu/cpu[0-9]*"))),
		wakeWatchdogs: make(chan struct{}, 1), wakeLimits: make(chan struct{}, 1),
	}, errors.Join(badInfo, badSwaps)
}

// Join adds the area's channels to the reserve. RecoverReserve then takes it.
func (r *Rescue) Join(channels int) error {
	return r.update(func(shared *Shared) error {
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

// NotePriority notes that of the swap, which says whether other swap can stand in for it.
func (r *Rescue) NotePriority(priority int) error {
	return r.update(func(shared *Shared) error {
		shared.Priorities[r.area] = priority
		return nil
	})
}

// ScanUnits begins a stall or goes on with it. It eases the memory limits, and holds what has come near one.
func (r *Rescue) ScanUnits() error {
	return r.update(func(shared *Shared) error {
		if !slices.Contains(shared.Stalled, r.area) {
			defer r.wakeKeeper()
			shared.Stalled = union(shared.Stalled, r.area)
		}
		return r.scan(shared)
	})
}

// scan finds what has started, grown or been changed since the last look.
func (r *Rescue) scan(shared *Shared) error {
	err := r.restrain(shared)
	if shared.Holding {
		return errors.Join(err, r.release(shared))
	}
	if err == nil {
		_, err = r.retake(shared, false)
	}
	return err
}

// HoldWorkload then releases the reserve. Each later scan finishes a hold that has failed.
func (r *Rescue) HoldWorkload() error {
	return r.update(func(shared *Shared) error {
		if !shared.Holding {
			shared.Holding = true
			r.noteLogins(shared, "")
		}
		if err := r.restrain(shared); err != nil {
			return err
		}
		return r.release(shared)
	})
}

// RecoverReserve takes it back by one step, or all at once, and thaws after the last. Call it until it is done.
// While another swap is stalled, that is left to the other.
func (r *Rescue) RecoverReserve(atOnce bool) (done bool, err error) {
	err = r.update(func(shared *Shared) error {
		if _, err := r.readWatermarks(shared); err != nil {
			return err
		}
		shared.endStall(r.area)
		if len(shared.Stalled) == 0 {
			if full, err := r.retake(shared, atOnce); err != nil || !full {
				return err
			}
			if err := r.thaw(shared); err != nil {
				return err
			}
		}
		done = true
		return nil
	})
	if done {
		r.wakeKeeper()
	}
	return done, err
}

func (s *Shared) endStall(area string) {
	if slices.Contains(s.Stalled, area) {
		s.Stalled, s.CalmSince = without(s.Stalled, area), runstate.Now()
	}
}

// Leave ends the area's part, but for lifted limits. The last area puts the host back as the admin wants it.
func (r *Rescue) Leave() error {
	return r.update(func(shared *Shared) error {
		if _, joined := shared.Channels[r.area]; !joined && !slices.Contains(shared.Stalled, r.area) {
			return nil
		}
		defer r.wakeKeeper()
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
