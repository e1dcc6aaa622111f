// Package lender carries out the planner's steps on a host, and follows its drains.
package lender

import (
	"errors"
	"time"

	"ramswap/internal/kernel/lio"
	"ramswap/internal/plumbing/runstate"
	"ramswap/internal/target/config"
	"ramswap/internal/target/host"
	"ramswap/internal/target/plan"
)

const (
	// Whoever plans and applies holds this lock.
	lockName = "lock"
	// PollInterval is the service's, as the kernel sends no event when a port, a TPG or a key changes.
	PollInterval = 2 * time.Second
	remapRecord  = "remapped.json"
)

// Lender keeps nothing of its own, so any process may be killed and run again.
type Lender struct{ host.Host }

// Locked does work under the lock on the disks.
func (l Lender) Locked(work func() error) error {
	unlock, err := l.Lock(lockName)
	if err != nil {
		return err
	}
	defer unlock()
	return work()
}

// lockedIfFree is Locked for work that can wait its turn behind a round of the service, but not behind an allocation.
func (l Lender) lockedIfFree(work func() error) error {
	for start := l.Now(); ; l.Sleep(20 * time.Millisecond) {
		unlock, err := l.TryLock(lockName)
		if err == nil {
			defer unlock()
			return work()
		}
		if !errors.Is(err, runstate.ErrLocked) {
			return err
		}
		if l.since(start) >= PollInterval {
			return nil
		}
	}
}

func (l Lender) since(moment runstate.Moment) time.Duration { return time.Duration(l.Now() - moment) }

// Look reads all that the planner needs.
func (l Lender) Look() (plan.Host, error) {
	seen, err := l.Observe()
	if err != nil {
		return seen, err
	}
	if seen.Drain, err = l.LoadDrain(); err != nil {
		return seen, err
	}
	if seen.Revivals, err = l.loadRevivals(); err != nil {
		return seen, err
	}
	seen.Attempts, seen.Now = l.loadAttempts(), l.Now()
	seen.Disks, err = l.ReadDisks()
	return seen, err
}

// Plan is Look, and what the planner makes of it.
func (l Lender) Plan(c config.Config, force plan.Force) (plan.Host, plan.Plan, error) {
	seen, err := l.Look()
	if err != nil {
		return seen, plan.Plan{}, err
	}
	return seen, plan.Make(c, seen, force), nil
}

func (l Lender) loadRemaps() (plan.Remaps, error) {
	known := plan.Remaps{}
	err := l.Load(remapRecord, &known)
	return known, err
}

// ReadDisks gives them the users whose keys we have cleared.
func (l Lender) ReadDisks() ([]lio.Disk, error) { return l.withRemaps(l.Disks) }

func (l Lender) withRemaps(read func() ([]lio.Disk, error)) ([]lio.Disk, error) {
	known, err := l.loadRemaps()
	if err != nil {
		return nil, err
	}
	disks, err := read()
	for i, disk := range disks {
		disks[i] = known.Complete(disk)
	}
	return disks, err
}

// noteUsers comes before an Unbind, which clears the keys.
func (l Lender) noteUsers() error {
	disks, err := l.ReadDisks()
	if err != nil {
		return err
	}
	return l.Save(remapRecord, plan.NoteUsers(disks))
}

// settleRemaps needs the lock.
func (l Lender) settleRemaps() error {
	known, err := l.loadRemaps()
	if err != nil || len(known) == 0 {
		return err
	}
	disks, err := l.Disks()
	if err != nil {
		return err
	}
	return l.Save(remapRecord, known.Settle(disks, l.Now()))
}
