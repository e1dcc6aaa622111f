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
func converge(c config.Config, options Options) (Changes, error) {
	changes := report.NoChanges()
	if options.Progress == nil {
		options.Progress = func(string) {}
	}
	for {
		host, planned, err := survey(c, options.Force)
		if err != nil {
			return changes, err
		}
		err = runSteps(planned.Steps, options, &changes)
		if errors.Is(err, errCameIntoUse) {
			continue
		}
		changes.Pending = append(changes.Pending, planned.Pending...)
		changes.Warnings = slices.Concat(changes.Warnings, planned.Refusals, planned.Warnings)
		return changes, errors.Join(err, markBystanders(host))
	}
}

// runSteps goes on after a failure with the steps that are about other clients and ports.
func runSteps(steps []plan.Step, options Options, changes *Changes) error {
	var failures []error
	var failed []plan.Step
	for _, step := range steps {
		if slices.ContainsFunc(failed, step.DependsOn) {
			continue
		}
		options.Progress(step.String())
		switch err := run(step, options); {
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

// markBystanders remembers each empty TPG, so that its removal can be noticed. Enable clears the mark.
func markBystanders(host plan.Host) error {
	for guid, export := range host.Exports {
		if export.Bystander || export.Foreign != "" {
			if err := state.Mark(bystanderPrefix + guid.Hex()); err != nil {
				return err
			}
		}
	}
	return nil
}
