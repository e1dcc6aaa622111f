// Package examine has doctor's checks of a target.
package examine

import (
	"slices"

	"ramswap/internal/plumbing/address"
	"ramswap/internal/plumbing/report"
	"ramswap/internal/target/config"
	"ramswap/internal/target/plan"
)

// Target is a host, its config, and the way from one to the other.
type Target struct {
	Config config.Config
	Host   plan.Host
	Plan   plan.Plan
}

func (t Target) clientOn(port address.GUID) (config.Client, bool) {
	for _, client := range t.Config.Clients {
		if slices.Contains(client.Ports, port) {
			return client, true
		}
	}
	return config.Client{}, false
}

func (t Target) declares(id address.InitiatorID) bool {
	return slices.ContainsFunc(t.Config.Clients, func(c config.Client) bool { return slices.Contains(c.LaneIDs(len(t.Plan.Ports)), id) })
}

// Found makes a finding of a note, with the ports where there is only one on that side.
func (t Target) Found(severity report.Severity, note report.Note) report.Finding {
	finding := note.Found(severity)
	if client, err := t.Config.Find(note.Name); err == nil && len(client.Ports) == 1 {
		finding.Client = client.Ports[0].String()
	}
	if len(t.Plan.Ports) == 1 {
		finding.Target = t.Plan.Ports[0].GID.GUID.String()
	}
	return finding
}
