package lender

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/report"
	"ramswap/internal/target/config"
	"ramswap/internal/target/plan"
)

const attemptRecord = "resizes.json"

// loadAttempts takes an unreadable record for none, which only starts the waits anew.
func (l Lender) loadAttempts() plan.Attempts {
	known := plan.Attempts{}
	_ = l.Load(attemptRecord, &known)
	return known
}

func (l Lender) saveAttempts(before, now plan.Attempts) error {
	if maps.Equal(before, now) {
		return nil
	}
	return l.Save(attemptRecord, now)
}

// retryAttempts ends the pauses after those that have failed.
func (l Lender) retryAttempts() error {
	before := l.loadAttempts()
	now := maps.Clone(before)
	maps.DeleteFunc(now, func(_ string, attempt plan.Attempt) bool { return attempt.Failed() })
	return l.saveAttempts(before, now)
}

// FollowResize carries a client's change of size on while the client gets on with it, and adds to changes.
// The refusal says why the size cannot be had. It takes the lock only for each look, so the service and other commands go on.
func (l Lender) FollowResize(name string, readConfig func() (config.Config, error), say func(string), changes *report.Changes) (refusal, err error) {
	var last plan.Resize
	for headway := l.Now(); ; l.Sleep(time.Second) {
		var planned plan.Plan
		err := l.Locked(func() error {
			c, err := readConfig()
			if err != nil {
				return err
			}
			var more report.Changes
			more, planned, err = l.converge(c, Manner{Say: say, BackOff: true})
			changes.Changed, changes.Steps = changes.Changed || more.Changed, append(changes.Steps, more.Steps...)
			changes.Pending, changes.Warnings = more.Pending, more.Warnings
			return err
		})
		about := func(note report.Note) bool { return note.Name == name }
		if i := slices.IndexFunc(planned.Refusals, about); i >= 0 {
			return planned.Refusals[i].Err(), nil
		}
		now, underWay := planned.Resizes[name]
		if err != nil || !underWay || now.Phase == plan.Unanswered {
			return nil, err
		}
		if now.Phase == plan.Refused {
			why := planned.Pending[slices.IndexFunc(planned.Pending, about)]
			return fault.Input("%s", why.Reason).WithFix("%s", why.Fix), nil
		}
		if now.IsHeadwayFrom(last) {
			last, headway = now, l.Now()
			say(fmt.Sprintf("%s: %s", name, now))
		} else if l.since(headway) > plan.AnswerLimit+PollInterval {
			return nil, nil
		}
	}
}
