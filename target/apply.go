package target

import (
	"errors"
	"fmt"
	"slices"

	"ramswap/internal/conf"
	"ramswap/internal/lio"
	"ramswap/internal/report"
	"ramswap/target/internal/config"
	"ramswap/target/internal/plan"
)

// loadModule loads ib_srpt, which takes its service GUID only then.
func loadModule(c config.Config) error {
	if len(c.Clients) == 0 {
		return nil
	}
	if lio.ServiceGUID() == 0 && c.ServiceGUID != 0 && c.ServiceGUID != lio.PinnedGUID() {
		if err := (conf.File{Path: lio.PinFile, Text: lio.PinText(c.ServiceGUID)}).Save(); err != nil {
			return err
		}
	}
	return lio.Load()
}

// converge serves as much of a config as can be served. The caller holds the lock.
func converge(c config.Config, force plan.Force, say func(string)) (Changes, error) {
	changes := report.NoChanges()
	for {
		_, planned, err := survey(c, force)
		if err != nil {
			return changes, err
		}
		err = runSteps(planned.Steps, force, say, &changes)
		// Freeing a copy may have made the room that a disk lacked.
		if errors.Is(err, errCameIntoUse) || err == nil && slices.ContainsFunc(planned.Steps, func(s plan.Step) bool { return s.Action == plan.Discard }) {
			continue
		}
		changes.Pending = append(changes.Pending, planned.Pending...)
		changes.Warnings = slices.Concat(changes.Warnings, planned.Refusals, planned.Warnings)
		return changes, err
	}
}

// runSteps goes on after a failure with the steps that are about other clients and ports.
func runSteps(steps []plan.Step, force plan.Force, say func(string), changes *Changes) error {
	var failures []error
	var failed []plan.Step
	for _, step := range steps {
		if slices.ContainsFunc(failed, step.DependsOn) {
			continue
		}
		say(step.String())
		switch err := run(step, force, say); {
		case err == nil:
			changes.Add(step.String())
		case errors.Is(err, errCameIntoUse):
			return err
		default:
			failed, failures = append(failed, step), append(failures, fmt.Errorf("%s: %w", step, err))
		}
	}
	return errors.Join(failures...)
}
