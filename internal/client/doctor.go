package client

import (
	"fmt"
	"slices"
	"strings"

	"ramswap/internal/client/config"
	"ramswap/internal/client/examine"
	"ramswap/internal/client/host"
	"ramswap/internal/client/machine"
	"ramswap/internal/diagnosis/doctor"
	"ramswap/internal/diagnosis/srpdaemon"
	"ramswap/internal/kernel/mad"
	"ramswap/internal/kernel/rdma"
	"ramswap/internal/kernel/sysfs"
	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/report"
)

// Diagnosis is what Doctor has found, with the worst first.
type Diagnosis = report.Diagnosis

// Doctor examines this host. It changes nothing, unless fix lets it keep srp_daemon away from the targets.
func Doctor(fix bool) (Diagnosis, error) {
	if fix {
		if err := fault.RequireRoot(); err != nil {
			return Diagnosis{}, err
		}
	}
	c, _ := config.LoadAs(config.Self{}) // the first check reads it in full, under a time limit
	ports, log := rdma.Ports(sysfs.Sys), doctor.NewLog()
	var targets []srpdaemon.Target
	for _, target := range c.Targets {
		targets = append(targets, srpdaemon.Target{Name: target.Name, Service: target.Service, Ports: target.Ports})
	}
	return doctor.Examine(doctor.Patience,
		examine.Config(),
		doctor.Kernel(c.SoftRoCE, host.Modules(c.Areas...)...),
		doctor.Ports("ramswap-client", rdma.AllPorts(sysfs.Sys)),
		doctor.Managers("ramswap-client", ports, mad.PingManager),
		examine.Routes(c, ports, rdma.Port.Limits),
		examineSwaps(c, ports, log),
		doctor.SRPDaemon(ports, targets, fix),
		examine.Units(c),
		examine.Memory(),
		examine.OtherSwap(c),
		examine.Log(log),
	), nil
}

// examineSwaps gives the reasons that Status has, and looks for what lies behind a link that is in doubt.
func examineSwaps(c config.Config, ports []rdma.Port, log doctor.Log) doctor.Check {
	return doctor.Check{What: "the swap areas", Look: func(found *doctor.Findings) error {
		status, err := Status()
		if err == nil && len(status.Swaps) == 0 {
			found.Add(report.Info, "", fault.New(fault.NotChecked, "no target is stored, so no login was checked").
				WithFix("give `ramswap-client add` the output of `ramswap-target client-config`"))
		}
		found.Add(report.Warning, "", c.Risk())
		for _, swap := range status.Swaps {
			why := report.Note{Name: swap.Name, Cause: swap.Cause, Reason: swap.Reason, Fix: swap.Fix}.Found(severityOf(swap))
			switch why.Target = swap.Target; {
			case swap.Mirror != nil:
				examineMirror(found, swap, why, c, ports, log)
			case swap.Cause != "":
				examineLink(found, why, swap.Name, swap.State == machine.StatusStalled, c, ports, log)
			}
			for _, path := range swap.Paths {
				if path.State == machine.CopyMissing {
					found.Add(path.severity(), path.Copy, &fault.Error{Cause: fault.Cause(path.Cause), Reason: path.Describe() + " is missing: " + path.Reason, Fix: path.Fix})
				}
			}
			if swap.Cause == "" {
				found.Add(report.Info, swap.Name, fault.New(fault.Healthy, "the swap is %s", swap.State))
			}
			if loss := swap.LastLoss; loss != nil {
				found.Add(report.Info, swap.Name, fault.New(fault.PagesLost, "pages were lost since this host booted: %s", loss.Reason).
					WithFix("restart the units that `ramswap-client status` lists, if you have not"))
			}
		}
		return err
	}}
}

// examineLink adds a finding about the target that it names.
func examineLink(found *doctor.Findings, why report.Finding, swap string, stalled bool, c config.Config, ports []rdma.Port, log doctor.Log) {
	target, declared := c.Find(why.Name)
	if target.IsLocal() {
		*found = append(*found, why)
		return
	}
	s, _ := owners.Look(swap) // Status has reported the error
	if session, there := sessionOf(s, why.Name); stalled && there {
		cases, _ := log() // its own check reports the error
		examine.Reconnects(found, target, session, ports, cases)
		examine.Path(found, target, session, ports)
	}
	if declared {
		why.Client = examine.OnlyPortTo(target, ports)
	}
	if why.Is(fault.LinkLost, fault.Unreachable, fault.PathLookupFailed) {
		why = why.With(examine.LinkTest(target, ports)...)
	}
	if why.Is(fault.Unreachable) {
		why = why.With(examine.OlderRoCE(target, ports)...)
	}
	*found = append(*found, why)
}

// examineMirror gives each copy's trouble once, and the swap's own if that is another.
func examineMirror(found *doctor.Findings, swap Swap, own report.Finding, c config.Config, ports []rdma.Port, log doctor.Log) {
	said := false
	for _, part := range swap.Mirror.Copies {
		if part.Cause == "" {
			continue
		}
		said = said || swap.State != machine.StatusStalled && strings.HasSuffix(swap.Reason, part.Name+": "+part.Reason)
		reason := fmt.Sprintf("its copy of %s is %s: %s", swap.Name, part.State, part.Reason)
		severity := severityOf(Swap{Cause: part.Cause})
		if part.State == machine.CopyWhole {
			severity = report.Info
		}
		why := report.Note{Name: part.Name, Cause: part.Cause, Reason: reason, Fix: part.Fix}.Found(severity)
		why.Target = part.Target
		examineLink(found, why, swap.Name, part.State == machine.StatusStalled, c, ports, log)
	}
	if own.Target = ""; swap.Cause != "" && !said {
		*found = append(*found, own)
	}
}

// severityOf spares what someone has asked for, and what will pass by itself.
func severityOf(swap Swap) report.Severity {
	meant := []fault.Cause{fault.TakenDown, fault.SwappedOff, fault.Drained, fault.LoggingIn, fault.CopyFilling, fault.Changing}
	if slices.Contains(meant, fault.Cause(swap.Cause)) || swap.State == machine.StatusActive && swap.Cause != string(fault.NotRunning) {
		return report.Warning
	}
	return report.Error
}
