package client

import (
	"slices"

	"ramswap/internal/client/area"
	"ramswap/internal/client/config"
	"ramswap/internal/client/machine"
	"ramswap/internal/kernel/srp"
	"ramswap/internal/plumbing/address"
	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/report"
)

// Path is one session to a copy's disk. State is active, standby, stalled or missing.
type Path struct {
	// Copy names the target, and Target is its port or address.
	Copy   string `json:"copy"`
	Target string `json:"target"`
	// LocalPort is empty if no login has been tried.
	LocalPort string `json:"local_port"`
	State     string `json:"state"`
	Cause     string `json:"cause"`
	Reason    string `json:"reason"`
	Fix       string `json:"fix"`
}

// Describe names the path in a sentence.
func (p Path) Describe() string {
	if p.LocalPort == "" {
		return "the path to " + p.Target
	}
	return "the path from " + p.LocalPort + " to " + p.Target
}

// severity is that of a missing path. A target may well have a port on a subnet that this host is not meant to be on.
func (p Path) severity() report.Severity {
	if p.LocalPort == "" {
		return report.Info
	}
	return report.Warning
}

// describePaths also lists each of the config's ports or addresses that no path leads to.
func describePaths(declared config.Area, s area.Snapshot) []Path {
	paths := []Path{}
	for _, c := range s.Copies() {
		first := len(paths)
		for _, p := range c.Paths {
			if p.State == "" || !s.On {
				continue
			}
			path := Path{Copy: c.Name, Target: p.Target, State: p.State, Cause: p.Why.Cause, Reason: p.Why.Reason, Fix: p.Why.Fix}
			if p.LocalPort != 0 {
				path.LocalPort = p.LocalPort.String()
			}
			paths = append(paths, path)
		}
		target, _ := declared.Target(c.Name)
		for _, login := range target.Logins(1) {
			if its := paths[first:]; len(its) > 0 && c.State == machine.CopyWhole && c.Fingerprint == target.Fingerprint() &&
				!slices.ContainsFunc(its, func(p Path) bool { return leadsTo(p.Target, login) }) {
				paths = append(paths, Path{Copy: c.Name, Target: login.Destination(), State: machine.CopyMissing, Cause: string(fault.Unreachable),
					Reason: "no port of this host reaches it yet", Fix: "check its cable, and it joins by itself"})
			}
		}
	}
	return paths
}

// leadsTo takes a port under any subnet prefix.
func leadsTo(destination string, login srp.Login) bool {
	port, err := address.ParsePort(destination)
	return destination == login.Destination() || !login.ByIP() && err == nil && port.GUID == login.Port.GUID
}
