package target

import (
	"ramswap/internal/fault"
	"ramswap/target/internal/config"
)

// Hook runs a job for the package's own unit and scripts, so the jobs may change with them.
func Hook(name string) error {
	if err := fault.RequireRoot(); err != nil {
		return err
	}
	switch name {
	case "serve":
		return serve()
	case "release":
		return release()
	}
	return fault.Input("there is no hook %.80q", name)
}

// release frees every disk before the package goes, or refuses while any is in use.
func release() error {
	unlock, err := state.Lock(lockName)
	if err != nil {
		return err
	}
	defer unlock()
	_, planned, err := survey(config.Config{}, false)
	if err == nil && len(planned.Pending) == 0 {
		var changes Changes
		changes, err = converge(config.Config{}, Options{})
		planned.Pending = changes.Pending
	}
	if len(planned.Pending) > 0 {
		return fault.New(fault.DiskInUse, "%s has pages on this host", planned.Pending[0].Name).
			WithFix("run `ramswap-client down` there, or `ramswap-target remove --force %s` here", planned.Pending[0].Name)
	}
	return err
}
