// Package doctor has the checks that a client and a target both need.
package doctor

import (
	"slices"
	"time"

	"ramswap/internal/kernel/kmod"
	"ramswap/internal/kernel/rdma"
	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/report"
)

// Findings are what one check has found.
type Findings []report.Finding

// Add records an error, unless it is nil. Details are lines to run or to paste.
func (f *Findings) Add(severity report.Severity, name string, err error, details ...string) {
	if err != nil {
		*f = append(*f, report.NoteOf(name, err).Found(severity).With(details...))
	}
}

// Check looks at one thing.
type Check struct {
	What string
	Look func(*Findings) error
}

// Patience is how long a check may take. The kernel may keep it waiting behind a task that is stuck on swap.
const Patience = 45 * time.Second

// Examine runs the checks, with those for the deepest causes first, as that is the order within each severity.
func Examine(patience time.Duration, checks ...Check) report.Diagnosis {
	var all Findings
	for _, check := range checks {
		done := make(chan Findings, 1)
		go func() {
			var found Findings
			if err := check.Look(&found); err != nil {
				found.Add(report.Warning, "", fault.New(fault.NotChecked, "%s could not be checked", check.What).WithFix("%v", err))
			}
			done <- found
		}()
		select {
		case found := <-done:
			all = append(all, slices.DeleteFunc(found, all.has)...)
		case <-time.After(patience):
			all.Add(report.Warning, "", fault.New(fault.NotChecked, "%s could not be checked, as the kernel does not answer", check.What).
				WithFix("if swap is stalled, bring its link back first"))
		}
	}
	return report.Diagnose(all)
}

// has spots a cause that two checks have both come upon.
func (f Findings) has(other report.Finding) bool {
	return slices.ContainsFunc(f, func(known report.Finding) bool {
		return known.Cause == other.Cause && known.Reason == other.Reason && known.Severity == other.Severity && (known.Name == "" || known.Name == other.Name)
	})
}

// Known reports an error that the caller has come upon, if any.
func Known(bad error) Check {
	return Check{"a known fault", func(found *Findings) error {
		found.Add(report.Error, "", bad)
		return nil
	}}
}

// Kernel names the first module that cannot be loaded, since one kernel package has them all, and examines
// the interfaces that Soft-RoCE is to run on.
func Kernel(softRoCE []string, modules ...string) Check {
	if len(softRoCE) > 0 {
		modules = append(slices.Clone(modules), "rdma_rxe")
	}
	return Check{"the kernel modules", func(found *Findings) error {
		for _, module := range modules {
			if err := kmod.Check(module); err != nil {
				found.Add(report.Error, "", err)
				break
			}
		}
		for _, iface := range softRoCE {
			if err := rdma.CheckSoftRoCE(iface); err != nil {
				found.Add(report.Error, "", fault.New(fault.NoRDMAPort, "Soft-RoCE cannot start: %s", fault.From(err).Reason).
					WithFix("find the interface with `ip link`, and correct soft_roce under /etc/ramswap"))
			}
		}
		return nil
	}}
}
