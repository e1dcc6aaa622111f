package target

import (
	"errors"
	"slices"

	"ramswap/internal/kernel/lio"
	"ramswap/internal/plumbing/conf"
	"ramswap/internal/plumbing/report"
	"ramswap/internal/target/config"
	"ramswap/internal/target/plan"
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

// manner is how converge goes about it.
type manner struct {
	force plan.Force
	say   func(string)
	// backOff leaves out the allocations that have failed of late.
	backOff bool
}

// converge serves as much of a config as can be served. The caller holds the lock.
func converge(c config.Config, how manner) (Changes, error) {
	changes := report.NoChanges()
	for {
		_, planned, err := survey(c, how.force)
		if err != nil {
			return changes, err
		}
		err = newRunner(c, planned, how, &changes).runAll(planned.Steps)
		// Freeing a copy may have made the room that a disk lacked.
		if errors.Is(err, errCameIntoUse) || err == nil && slices.ContainsFunc(planned.Steps, func(s plan.Step) bool { return s.Action == plan.Discard }) {
			continue
		}
		changes.Pending = append(changes.Pending, planned.Pending...)
		changes.Warnings = slices.Concat(changes.Warnings, planned.Refusals, planned.Warnings)
		return changes, err
	}
}
