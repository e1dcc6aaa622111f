package doctor

import (
	"ramswap/internal/report"
	"ramswap/internal/srpdaemon"
)

// SRPDaemon examines its rules and, with fix, adds to them.
func SRPDaemon(targets []srpdaemon.Target, fix bool) Check {
	return Check{"srp_daemon", func(found *Findings) error {
		findings, err := srpdaemon.Examine(targets, fix)
		*found = findings
		found.Add(report.Error, "", err)
		return nil
	}}
}
