package doctor

import (
	"ramswap/internal/kernel/systemd"
	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/report"
)

// Unit is one of ours, and what it must be beyond not masked.
type Unit struct {
	Name            string
	Enabled, Active bool
	// Job completes "so nothing will".
	Job string
}

// Units examines the units.
func Units(wanted ...Unit) Check {
	return Check{"the units", func(found *Findings) error {
		if len(wanted) == 0 {
			return nil
		}
		var names []string
		for _, unit := range wanted {
			names = append(names, unit.Name)
		}
		states, err := systemd.Look(names...)
		if err != nil {
			return err
		}
		for _, unit := range wanted {
			found.Add(report.Warning, "", unit.check(states[unit.Name]))
		}
		return nil
	}}
}

func (u Unit) check(state systemd.Unit) error {
	amiss := func(what, command string) error {
		return fault.New(fault.NotRunning, "%s %s, so nothing will %s", u.Name, what, u.Job).WithFix("run `systemctl %s %s`", command, u.Name)
	}
	switch {
	case state.Masked:
		return amiss("is masked", "unmask")
	case u.Enabled && !state.Enabled:
		return amiss("does not start at boot", "enable --now")
	case state.Failed:
		return amiss("has failed", "restart")
	case u.Active && !state.Active:
		return amiss("is not running", "start")
	}
	return nil
}
