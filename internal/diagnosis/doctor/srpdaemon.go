package doctor

import (
	"slices"

	"ramswap/internal/diagnosis/srpdaemon"
	"ramswap/internal/kernel/rdma"
	"ramswap/internal/plumbing/report"
)

// SRPDaemon examines its rules and, with fix, adds to them. The daemon finds targets only on InfiniBand.
func SRPDaemon(ports []rdma.Port, targets []srpdaemon.Target, fix bool) Check {
	return Check{"srp_daemon", func(found *Findings) error {
		if !slices.ContainsFunc(ports, func(p rdma.Port) bool { return !p.Ethernet }) {
			return nil
		}
		findings, err := srpdaemon.Examine(targets, fix)
		*found = findings
		found.Add(report.Error, "", err)
		return nil
	}}
}
