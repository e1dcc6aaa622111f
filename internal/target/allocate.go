package target

import (
	"errors"
	"time"

	"golang.org/x/sys/unix"

	"ramswap/internal/kernel/lio"
	"ramswap/internal/kernel/memory"
	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/runstate"
	"ramswap/internal/plumbing/size"
	"ramswap/internal/target/plan"
)

// allocate makes a step's disk on the nodes that it names.
func allocate(step plan.Step) error {
	if len(step.Nodes) > 0 {
		_ = memory.UseNodes(step.Nodes) // a node with no memory is refused, and any other then serves as well
	}
	err := despiteFragments(step, func() error {
		err := lio.CreateDisk(step.Client, step.Size, step.Owners)
		if errors.Is(err, unix.ENOMEM) {
			return errors.Join(err, lio.FreeDisk(step.Client))
		}
		return err
	}, memory.Compact, func() error { return errors.Join(memory.DropCaches(), memory.Compact()) })
	if err != nil {
		return err
	}
	// A drain may have begun meanwhile, and no client must swap on to this disk then.
	return askToLeave()
}

// despiteFragments tries again after each remedy. The kernel gives up at once on the large blocks of a disk's page tables.
func despiteFragments(step plan.Step, create func() error, remedies ...func() error) error {
	err := create()
	for _, remedy := range remedies {
		if errors.Is(err, unix.ENOMEM) {
			_ = remedy() // the next try tells whether it has helped
			err = create()
		}
	}
	if errors.Is(err, unix.ENOMEM) {
		return fault.New(fault.Fragmented, "the memory is too fragmented for the %s of %s, even after compaction: each 8 MiB needs 128 KiB in one piece", step.Size, step.Client).
			WithFix("stop some programs and run `ramswap-target apply`, or lower size; after a reboot the disks are made first")
	}
	return err
}

const (
	setbackRecord = "setbacks.json"
	firstBackOff  = 30 * time.Second
	lastBackOff   = 30 * time.Minute
)

// setback is an allocation that failed after much work, which the service must not repeat at every round.
type setback struct {
	Size  size.Bytes      `json:"size"`
	Why   Note            `json:"why"`
	At    runstate.Moment `json:"at"`
	Pause time.Duration   `json:"pause"`
}

// setbacks are by the client's name.
type setbacks map[string]setback

// loadSetbacks takes an unreadable record for none, which only costs another try.
func loadSetbacks() setbacks {
	known := setbacks{}
	_ = state.Load(setbackRecord, &known)
	return known
}

// add doubles the pause with each failure in a row.
func (s setbacks) add(step plan.Step, why Note, now runstate.Moment) {
	s[step.Client] = setback{step.Size, why, now, min(max(2*s[step.Client].Pause, firstBackOff), lastBackOff)}
}

// holdBack returns the last failure of a step, until it is due again.
func (s setbacks) holdBack(step plan.Step, now runstate.Moment) error {
	if last, failed := s[step.Client]; failed && last.Size == step.Size && time.Duration(now-last.At) < last.Pause {
		return last.Why.Err()
	}
	return nil
}

// explain puts the cause in place of each note that a disk is not made yet.
func (s setbacks) explain(steps []plan.Step, undone []Note) {
	for _, step := range steps {
		last, failed := s[step.Client]
		for i, note := range undone {
			if failed && step.Action == plan.Create && last.Size == step.Size && note.Name == step.Client {
				undone[i] = last.Why
			}
		}
	}
}

// lacks is the plan's, with what the last allocations have shown.
func lacks(planned plan.Plan) (refusals, undone []Note) {
	refusals, undone = planned.Lacks()
	loadSetbacks().explain(planned.Steps, undone)
	return refusals, undone
}
