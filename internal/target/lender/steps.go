package lender

import (
	"errors"
	"slices"
	"time"

	"ramswap/internal/kernel/lio"
	"ramswap/internal/plumbing/report"
	"ramswap/internal/target/config"
	"ramswap/internal/target/plan"
)

// fenceWait is over two of a client's heartbeats.
const fenceWait = 5 * time.Second

// Manner is how Converge goes about it.
type Manner struct {
	Force plan.Force
	Say   func(string)
	// BackOff leaves out the allocations that have failed of late, and the resizes that were refused.
	BackOff bool
}

// Converge serves as much of a config as can be served. The caller holds the lock.
func (l Lender) Converge(c config.Config, how Manner) (report.Changes, error) {
	if !how.BackOff {
		if err := l.retryAttempts(); err != nil {
			return report.NoChanges(), err
		}
	}
	changes, _, err := l.converge(c, how)
	return changes, err
}

// converge also returns the last plan.
func (l Lender) converge(c config.Config, how Manner) (report.Changes, plan.Plan, error) {
	changes := report.NoChanges()
	for {
		seen, planned, err := l.Plan(c, how.Force)
		if err != nil {
			return changes, planned, err
		}
		unsaved := l.saveAttempts(seen.Attempts, planned.Attempts)
		err = l.newRunner(c, planned, how, &changes).runAll(planned.Steps)
		if errors.Is(err, plan.ErrCameIntoUse) || errors.Is(err, plan.ErrPortChanged) || err == nil && unsaved == nil && planned.Partial() {
			continue
		}
		changes.Pending = append(changes.Pending, planned.Pending...)
		changes.Warnings = slices.Concat(changes.Warnings, planned.Refusals, planned.Warnings)
		return changes, planned, errors.Join(err, unsaved)
	}
}

// run takes any step but Create, which is the allocator's. Harm is told before a client loses its pages.
func (l Lender) run(step plan.Step, force plan.Force, harm func(disk lio.Disk, how string)) error {
	switch step.Action {
	case plan.Grant, plan.Relabel, plan.Reopen, plan.Ask:
		return l.takeForEachPiece(step)
	case plan.Revive:
		return l.revive(step)
	case plan.Unbind:
		if err := l.noteUsers(); err != nil {
			return err
		}
		fallthrough
	case plan.Withdraw:
		return l.sparingNeighbours(step, func() error { return l.carryOut(step, force, harm) })
	default:
		return l.carryOut(step, force, harm)
	}
}

func (l Lender) carryOut(step plan.Step, force plan.Force, harm func(disk lio.Disk, how string)) error {
	if !step.TakesAway() {
		return l.Take(step)
	}
	changes, err := l.shakeHands(step, force)
	for i := 0; i < len(changes) && err == nil; i++ {
		switch change := changes[i]; change.Kind {
		case plan.NoteLoss:
			harm(change.Disk, change.How)
		case plan.AwaitFence:
			l.Sleep(fenceWait)
		case plan.ClearBit:
			err = l.setBits(change.Disk.Name, change.Disk.Pieces, false)
		default:
			err = l.Change(change)
		}
	}
	return err
}

// shakeHands sets the bits and then reads the keys.
func (l Lender) shakeHands(step plan.Step, force plan.Force) ([]plan.Change, error) {
	read := l.Disks
	if step.Client != "" {
		read = func() ([]lio.Disk, error) {
			disk, err := l.Disk(step.Client)
			return []lio.Disk{disk}, err
		}
	}
	disks, err := l.withRemaps(read)
	if err != nil {
		return nil, err
	}
	for _, disk := range disks {
		if err := l.setBits(disk.Name, step.ToClose(disk), true); err != nil {
			return nil, err
		}
	}
	if disks, err = l.withRemaps(read); err != nil {
		return nil, err
	}
	exports, err := l.Exports()
	if err != nil {
		return nil, err
	}
	return step.Changes(disks, exports, force)
}
