package target

import (
	"maps"
	"slices"
	"time"

	"ramswap/internal/kernel/cpuidle"
	"ramswap/internal/kernel/lio"
	"ramswap/internal/kernel/rdma"
	"ramswap/internal/kernel/sysfs"
	"ramswap/internal/plumbing/runstate"
)

const (
	// pagingRate, in commands a second to one piece, is more than the heartbeats of eight paths.
	pagingRate = 20
	// vigilLingers bridges the pauses of a client that pages in bursts.
	vigilLingers = 30 * time.Second
	// letSleepMark keeps keep_awake = false as it was when the config could last be read.
	letSleepMark = "let-cpus-sleep"
)

// vigil keeps the CPUs that serve the cards out of deep idle while clients page. Such a CPU can take longer
// to wake than the fault's whole round trip.
type vigil struct {
	sys      sysfs.Dir
	lookedAt runstate.Moment
	// commands are by piece, and interrupts by CPU.
	commands   map[string]int64
	interrupts map[int]int64
	// awake has the CPUs that are kept so, and when each last served a client that was paging.
	awake map[int]runstate.Moment
	// settled is set once no CPU has a bound of ours, be it a killed service's.
	settled bool
}

func newVigil(sys sysfs.Dir) *vigil { return &vigil{sys: sys, awake: map[int]runstate.Moment{}} }

func (v *vigil) update(disks []lio.Disk, now runstate.Moment, allowed bool) error {
	if v.paging(disks, now) && allowed {
		interrupts := rdma.Interrupts(v.sys)
		for cpu, count := range interrupts {
			if count != v.interrupts[cpu] {
				v.awake[cpu] = now
			}
		}
		v.interrupts = interrupts
	}
	maps.DeleteFunc(v.awake, func(_ int, at runstate.Moment) bool { return !allowed || time.Duration(now-at) >= vigilLingers })
	if v.settled && len(v.awake) == 0 {
		return nil
	}
	err := cpuidle.KeepAwake(v.sys, slices.Collect(maps.Keys(v.awake)))
	v.settled = err == nil && len(v.awake) == 0
	return err
}

func (v *vigil) paging(disks []lio.Disk, now runstate.Moment) (paging bool) {
	commands, elapsed := map[string]int64{}, time.Duration(now-v.lookedAt)
	for _, disk := range disks {
		for _, piece := range disk.Pieces {
			name := lio.PieceName(disk.Name, piece.Place)
			before, seen := v.commands[name]
			commands[name] = piece.Traffic.Commands
			paging = paging || seen && piece.InUse() && float64(commands[name]-before) >= pagingRate*elapsed.Seconds()
		}
	}
	v.commands, v.lookedAt = commands, now
	return paging
}
