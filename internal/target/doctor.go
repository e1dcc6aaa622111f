package target

import (
	"slices"

	"ramswap/internal/diagnosis/doctor"
	"ramswap/internal/diagnosis/srpdaemon"
	"ramswap/internal/kernel/lio"
	"ramswap/internal/kernel/mad"
	"ramswap/internal/kernel/rdma"
	"ramswap/internal/kernel/sysfs"
	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/report"
	"ramswap/internal/target/examine"
	"ramswap/internal/target/plan"
)

// Diagnosis is what Doctor has found, with the worst first.
type Diagnosis = report.Diagnosis

// Doctor examines this host. It changes nothing, unless fix lets it keep this host's srp_daemon away from its own ports.
func Doctor(fix bool) (Diagnosis, error) {
	if fix {
		if err := fault.RequireRoot(); err != nil {
			return Diagnosis{}, err
		}
	}
	_, c, badConfig := load()
	host, planned, err := this.Plan(c, plan.Force{})
	if err != nil {
		return Diagnosis{}, err
	}
	t := examine.Target{Config: c, Host: host, Plan: planned}
	ports := slices.DeleteFunc(rdma.AllPorts(sysfs.Sys), func(p rdma.Port) bool {
		_, exports := rdma.Find(planned.Ports, p.GID.GUID)
		return len(planned.Ports) > 0 && !exports && p.GID.GUID != 0
	})
	self := srpdaemon.Target{Service: host.WantedService(c)}
	for _, port := range planned.Ports {
		self.Ports = append(self.Ports, port.GID)
	}
	noConfigfs := lio.CheckConfigfs()
	checks := []doctor.Check{
		doctor.Known(badConfig), doctor.Kernel(c.SoftRoCE, "ib_srpt"), doctor.Known(noConfigfs), doctor.Ports("ramswap-target", ports),
		doctor.Managers("ramswap-target", ports, mad.PingManager),
	}
	if len(c.Clients) > 0 {
		checks = append(checks, doctor.Known(lio.CheckReservationDir()))
	}
	// The rest would take every client for undeclared, or every export for gone.
	if badConfig == nil && noConfigfs == nil {
		checks = append(checks,
			t.ACLs(lio.ACLs()), examineClients(t), t.Ports(), t.Limits(rdma.Port.Limits),
			doctor.SRPDaemon(ports, []srpdaemon.Target{self}, fix), t.Log(doctor.NewLog()), t.Memory(), t.Targetcli(), t.Units())
	}
	return doctor.Examine(doctor.Patience, checks...), nil
}

// examineClients gives the reasons that Status has. Those that stop a login are errors.
func examineClients(t examine.Target) doctor.Check {
	return doctor.Check{What: "the clients", Look: func(found *doctor.Findings) error {
		refusals, undone := this.Lacks(t.Plan)
		// A step that only tidies up is not why a login fails.
		slices.SortStableFunc(undone, func(a, b Note) int { return vagueness(a) - vagueness(b) })
		lacking := slices.Concat(refusals, undone)
		for _, note := range lacking {
			*found = append(*found, t.Found(report.Error, note))
		}
		status, err := Status()
		if err == nil && len(status.Clients) == 0 {
			found.Add(report.Info, "", fault.New(fault.NotChecked, "no client is declared, so no export was checked").WithFix("run `ramswap-target add`"))
		}
		notes := status.Problems
		for _, client := range status.Clients {
			notes = append(notes, Note{Name: client.Name, Cause: client.Cause, Reason: client.Reason, Fix: client.Fix})
		}
		for _, note := range notes {
			// The free memory may have changed between the two looks, and with it a reason's figures.
			said := slices.ContainsFunc(lacking, func(lack Note) bool { return lack.Name == note.Name && lack.Cause == note.Cause })
			if finding := t.Found(report.Warning, note); note.Cause != "" && !said && !finding.Is(fault.PortDown, fault.ModuleMissing, fault.NotWritable) { // those have their own checks
				*found = append(*found, finding)
			}
		}
		for _, note := range status.RebootRefusals {
			found.Add(report.Info, note.Name, fault.New(fault.Cause(note.Cause), "a reboot is refused: %s", note.Reason).WithFix("%s", note.Fix))
		}
		for _, loss := range status.Losses {
			found.Add(report.Info, loss.Name, fault.New(fault.PagesLost, "%s", loss.Reason))
		}
		return err
	}}
}

func vagueness(note Note) int {
	if note.Cause == string(fault.NotApplied) {
		return 1
	}
	return 0
}
