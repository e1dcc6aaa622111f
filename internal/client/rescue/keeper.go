package rescue

import (
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"ramswap/internal/kernel/cgroup"
	"ramswap/internal/kernel/systemd"
	"ramswap/internal/plumbing/runstate"
	"ramswap/internal/plumbing/size"
)

const (
	// The keeper looks this often while it has anything to put back, and otherwise only for what another swap has left.
	keeperInterval, idleInterval = 2 * time.Second, time.Minute
	// watchdogGrace lets a service that has waited page itself in and report, and the memory pressure fall.
	watchdogGrace = 30 * time.Second
	// shrinkTimeout is how long a unit may stay over its limit before the log says so.
	shrinkTimeout = time.Minute
	// finishTimeout is how long Finish waits for a unit that has stopped shrinking.
	finishTimeout = 3 * time.Second

	// watchdogMark says that it was we who turned the watchdogs off.
	watchdogMark = "_watchdogs-off"
	keeperLock   = "_keeper.lock"
)

type serviceManager interface {
	Watchdogs() (on bool, err error)
	SetWatchdogs(on bool) error
	HasRead(unit, dropIn string) (bool, error)
	Reload() error
}

type pid1 struct{}

func (pid1) Watchdogs() (bool, error)                  { return systemd.Watchdogs() }
func (pid1) SetWatchdogs(on bool) error                { return systemd.SetWatchdogs(on) }
func (pid1) HasRead(unit, dropIn string) (bool, error) { return systemd.HasRead(unit, dropIn) }
func (pid1) Reload() error                             { return systemd.Reload() }

// Keep does, for ever, the part of the rescue that may have to wait for PID 1 or for swap: it keeps the
// watchdogs from killing services during a stall, and afterwards puts them, the OOM daemons and the memory limits back.
func (r *Rescue) Keep(complain func(error)) {
	// The limits may wait for swap, and the watchdogs must not wait for them.
	var limitsError atomic.Pointer[error]
	limitsError.Store(new(error))
	go func() {
		for settledAt := time.Now(); ; {
			err := r.tendLimits()
			shared, _ := r.read()
			if !shared.calm() || len(shared.Eased) == 0 {
				settledAt = time.Now()
			} else if time.Since(settledAt) >= shrinkTimeout {
				err = errors.Join(err, r.overLimits())
			}
			limitsError.Store(&err)
			pause(r.wakeLimits, err != nil || !shared.calm() || len(shared.Eased) > 0)
		}
	}()
	for started := runstate.Now(); ; {
		busy, err := r.tendWatchdogs(started)
		complain(errors.Join(err, *limitsError.Load()))
		pause(r.wakeWatchdogs, busy || err != nil)
	}
}

// tendWatchdogs reports whether it has more to do.
func (r *Rescue) tendWatchdogs(started runstate.Moment) (busy bool, err error) {
	if r.trouble() != nil {
		_ = r.update(func(*Shared) error { return nil }) // saves the record if it now can
	}
	shared, err := r.read()
	inGrace := max(shared.CalmSince, started).Age() < watchdogGrace
	if len(shared.Stalled) > 0 {
		err = errors.Join(err, r.locked(keeperLock, r.silenceWatchdogs))
	} else if !inGrace {
		err = errors.Join(err, r.endGrace(shared))
	}
	busy = !shared.calm() || len(shared.Eased)+len(shared.Killers) > 0 || r.state.Has(watchdogMark) || r.silenced.Load()
	return busy, errors.Join(err, r.trouble())
}

func pause(wake <-chan struct{}, busy bool) {
	interval := idleInterval
	if busy {
		interval = keeperInterval
	}
	select {
	case <-wake:
	case <-time.After(interval):
	}
}

func (r *Rescue) wakeKeeper() {
	for _, wake := range []chan struct{}{r.wakeWatchdogs, r.wakeLimits} {
		select {
		case wake <- struct{}{}:
		default:
		}
	}
}

func (r *Rescue) overLimits() error {
	shared, _ := r.read()
	var groups []cgroup.Group
	for _, e := range shared.Eased {
		groups = append(groups, e.Group)
	}
	if len(groups) == 0 {
		return nil
	}
	return fmt.Errorf("%s cannot get back under the memory limit, which only slows it down until it does; give it swap, raise the limit, or restart it",
		strings.Join(cgroup.UnitNames(groups), ", "))
}

// Finish puts back at once what Keep would in time, if no area is left to do it.
// A group that cannot shrink to its limit keeps one that only slows it down.
func (r *Rescue) Finish() error {
	if err := r.RestoreLimits(); err != nil {
		return err
	}
	shared, _ := r.read()
	if len(shared.Channels) > 0 {
		return nil
	}
	for least, deadline := cgroup.Unreachable, time.Now(); ; time.Sleep(keeperInterval / 10) {
		if err := r.tendLimits(); err != nil {
			return err
		}
		shared, _ = r.read()
		if excess := r.excess(shared); excess < least {
			least, deadline = excess, time.Now().Add(finishTimeout)
		}
		if len(shared.Eased) == 0 || !shared.calm() || time.Now().After(deadline) {
			return r.endGrace(shared)
		}
	}
}

// excess is how far the groups are over their limits, in all.
func (r *Rescue) excess(shared Shared) (total size.Bytes) {
	for _, e := range shared.Eased {
		total += max(r.cgroups.Current(e.Group)-e.Max, 0)
	}
	return total
}

// locked works without the lock if that cannot be had, as on a /run with no inode left.
func (r *Rescue) locked(name string, work func() error) error {
	if unlock, err := r.state.Lock(name); err == nil {
		defer unlock()
	}
	return work()
}

// silenceWatchdogs asks every time, since a daemon-reexec turns them on again.
func (r *Rescue) silenceWatchdogs() error {
	if on, err := r.manager.Watchdogs(); err != nil || !on {
		return err
	}
	r.silenced.Store(r.state.Mark(watchdogMark) != nil)
	return r.manager.SetWatchdogs(false)
}

// endGrace thaws the OOM daemons first, as they have watchdogs too.
func (r *Rescue) endGrace(shared Shared) error {
	if len(shared.Killers) > 0 {
		err := r.update(func(shared *Shared) error {
			if len(shared.Stalled) > 0 {
				return nil
			}
			return r.thawKillers(shared)
		})
		if err != nil {
			return err
		}
	}
	if !r.state.Has(watchdogMark) && !r.silenced.Load() {
		return nil
	}
	return r.locked(keeperLock, func() error {
		if err := r.manager.SetWatchdogs(true); err != nil {
			return err
		}
		r.silenced.Store(false)
		return r.state.Remove(watchdogMark)
	})
}
