package guard

import (
	"errors"
	"time"

	"ramswap/internal/systemd"
)

const (
	keeperInterval = 2 * time.Second
	// watchdogGrace lets a service that has waited page itself in and report.
	watchdogGrace = 30 * time.Second

	// watchdogMark says that it was we who turned the watchdogs off.
	watchdogMark = "_watchdogs-off"
	keeperLock   = "_keeper.lock"
)

// Keep does, for ever, the part of the rescue that may have to wait for PID 1 or for swap: it keeps the
// watchdogs from killing services during a stall, and afterwards puts them and the memory limits back.
func (r *Rescue) Keep(complain func(error)) {
	lastStall := time.Now()
	for {
		shared, err := readShared(r.state)
		if len(shared.Stalled) > 0 {
			lastStall = time.Now()
			err = r.keeping(r.silenceWatchdogs)
		} else if err == nil {
			err = r.putBack(shared, time.Since(lastStall) >= shrinkPatience, time.Since(lastStall) >= watchdogGrace)
		}
		complain(err)
		select {
		case <-r.keeper:
		case <-time.After(keeperInterval):
		}
	}
}

func (r *Rescue) wakeKeeper() {
	select {
	case r.keeper <- struct{}{}:
	default:
	}
}

// Finish puts back at once what Keep would in time, if no area is left to do it.
func (r *Rescue) Finish() error {
	shared, err := readShared(r.state)
	if err != nil || len(shared.Channels) > 0 {
		return err
	}
	return r.putBack(shared, true, true)
}

func (r *Rescue) keeping(work func() error) error {
	unlock, err := r.state.Lock(keeperLock)
	if err != nil {
		return err
	}
	defer unlock()
	return work()
}

// silenceWatchdogs asks every time, since a daemon-reexec turns them on again.
func (r *Rescue) silenceWatchdogs() error {
	if on, err := systemd.Watchdogs(); err != nil || !on {
		return err
	}
	if err := r.state.Mark(watchdogMark); err != nil {
		return err
	}
	return systemd.SetWatchdogs(false)
}

func (r *Rescue) putBack(shared Shared, limitsOverdue, watchdogsDue bool) error {
	var errs [2]error
	if len(shared.Eased) > 0 {
		errs[0] = ordinarily(func() error { return r.restoreLimits(shared.Eased, limitsOverdue) })
	}
	if watchdogsDue && r.state.Has(watchdogMark) {
		errs[1] = r.keeping(func() error {
			if err := systemd.SetWatchdogs(true); err != nil {
				return err
			}
			return r.state.Remove(watchdogMark)
		})
	}
	return errors.Join(errs[:]...)
}
