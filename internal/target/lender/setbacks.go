package lender

import (
	"time"

	"ramswap/internal/plumbing/report"
	"ramswap/internal/plumbing/runstate"
	"ramswap/internal/plumbing/size"
	"ramswap/internal/target/plan"
)

const setbackRecord = "setbacks.json"

// setback is an allocation that failed after much work, which the service must not repeat at every round.
type setback struct {
	Size  size.Bytes      `json:"size"`
	Why   report.Note     `json:"why"`
	At    runstate.Moment `json:"at"`
	Pause time.Duration   `json:"pause"`
}

// setbacks are by the client's name.
type setbacks map[string]setback

// loadSetbacks takes an unreadable record for none, which only costs another try.
func (l Lender) loadSetbacks() setbacks {
	known := setbacks{}
	_ = l.Load(setbackRecord, &known)
	return known
}

func (s setbacks) add(step plan.Step, why report.Note, now runstate.Moment) {
	s[step.Client] = setback{step.Size, why, now, plan.BackOff(s[step.Client].Pause)}
}

// holdBack returns the last failure of a step, until it is due again.
func (s setbacks) holdBack(step plan.Step, now runstate.Moment) error {
	if last, failed := s[step.Client]; failed && last.Size == step.Size && time.Duration(now-last.At) < last.Pause {
		return last.Why.Err()
	}
	return nil
}

// explain puts the cause in place of each note that a disk is not made yet.
func (s setbacks) explain(steps []plan.Step, undone []report.Note) {
	for _, step := range steps {
		last, failed := s[step.Client]
		for i, note := range undone {
			if failed && step.Action == plan.Create && last.Size == step.Size && note.Name == step.Client {
				undone[i] = last.Why
			}
		}
	}
}

// Lacks is the plan's, with what the last allocations have shown. That also goes into its pending changes.
func (l Lender) Lacks(planned plan.Plan) (refusals, undone []report.Note) {
	refusals, undone = planned.Lacks()
	known := l.loadSetbacks()
	known.explain(planned.Steps, undone)
	known.explain(planned.Steps, planned.Pending)
	return refusals, undone
}
