package examine

import (
	"slices"

	"ramswap/internal/diagnosis/doctor"
	"ramswap/internal/kernel/lio"
	"ramswap/internal/kernel/systemd"
	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/report"
	"ramswap/internal/target/plan"
)

// Memory examines what is left beside the disks.
func (t Target) Memory() doctor.Check {
	return doctor.Check{What: "the memory", Look: func(found *doctor.Findings) error {
		if cache := t.Host.ZFSCache; cache > 0 {
			found.Add(report.Info, "", fault.New(fault.Healthy, "beside the %s that is available, ZFS caches %s, which it is asked to give back when a new disk needs it",
				t.Host.Memory.Available, cache))
		}
		if available := t.Host.Memory.Available + t.Host.ZFSCache; len(t.Host.Disks) > 0 && available < plan.Headroom {
			found.Add(report.Warning, "", fault.New(fault.NotEnoughMemory, "only %s is available, and ib_srpt needs buffers for every command", available).
				WithFix("stop some programs, or lend less and raise reserve (now %s)", t.Plan.Budget.Reserve))
		}
		return nil
	}}
}

// Units examines the service, and the unit that drains at shutdown.
func (t Target) Units() doctor.Check {
	if len(t.Config.Clients) == 0 {
		return doctor.Units()
	}
	return doctor.Units(
		doctor.Unit{Name: "ramswap-target.service", Enabled: true, Active: true, Job: "make and mend the exports"},
		doctor.Unit{Name: "ramswap-target-drain.service", Active: true, Job: "have the clients take their pages back at shutdown"})
}

const (
	targetcliUnit = "rtslib-fb-targetctl.service"
	targetcliFile = "/etc/rtslib-fb-target/saveconfig.json"
)

// Targetcli examines the service that clears LIO when it stops, and restores a saved file when it starts.
func (t Target) Targetcli() doctor.Check {
	return doctor.Check{What: "targetcli's service", Look: func(found *doctor.Findings) error {
		if len(t.Config.Clients) == 0 {
			return nil
		}
		units, err := systemd.Look(targetcliUnit)
		if err != nil || !units[targetcliUnit].Enabled && !units[targetcliUnit].Active {
			return err
		}
		saved, err := lio.ReadSaved(targetcliFile)
		if err != nil {
			found.Add(report.Info, "", fault.New(fault.NotChecked, "what targetcli restores at boot was not checked: %v", err))
		}
		t.savedConfig(found, saved)
		return nil
	}}
}

func (t Target) savedConfig(found *doctor.Findings, saved lio.Saved) {
	const disable = "if nothing else here is exported with targetcli, run `systemctl disable " + targetcliUnit + "`"
	for _, port := range t.Plan.Ports {
		if slices.Contains(saved.Ports, port.GID.GUID) {
			found.Add(report.Info, "", fault.New(fault.TargetcliService, "at boot, targetcli's service restores an export on port %s; a restart of that service removes the export, and cannot restore it beside ramswap's", port).
				WithFix("change that export with targetcli's own commands, and not by a restart or a restore; if it is gone, run `targetcli saveconfig`"))
			return
		}
	}
	reason := "targetcli's service clears LIO when it restarts, which spares ramswap's disks but may stall clients for a few seconds"
	if saved.OurDisks {
		reason += "; at boot it also makes empty copies of them, which ramswap frees"
	}
	found.Add(report.Info, "", fault.New(fault.TargetcliService, "%s", reason).WithFix(disable))
}
