// Package examine has doctor's checks of a client.
package examine

import (
	"fmt"
	"runtime"
	"slices"

	"al.essio.dev/pkg/shellescape"

	"ramswap/internal/client/config"
	"ramswap/internal/client/route"
	"ramswap/internal/diagnosis/doctor"
	"ramswap/internal/kernel/rdma"
	"ramswap/internal/plumbing/address"
	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/report"
)

// Routes examines the way to each target: the local port, its partition and its card.
func Routes(c config.Config, ports []rdma.Port, limitsOf func(rdma.Port) (rdma.Limits, error)) doctor.Check {
	return doctor.Check{What: "the ways to the targets", Look: func(found *doctor.Findings) error {
		for _, target := range c.Targets {
			routes, err := route.All(target, ports)
			switch {
			case len(ports) == 0: // the check of the ports says why
			case fault.Is(err, fault.PKeyMismatch):
				found.Add(report.Error, target.Name, err, partitionRule(target, ports)...)
			case err != nil:
				found.Add(report.Error, target.Name, err)
			default:
				partition(found, target, routes[0])
				card, err := limitsOf(routes[0].From)
				limits(found, target.Name, routes[0], card, err, len(c.Targets))
			}
		}
		return nil
	}}
}

func partitionRule(target config.Target, ports []rdma.Port) []string {
	var far, near []address.GUID
	for _, port := range target.Ports {
		far = append(far, port.GUID)
	}
	for _, port := range ports {
		if !port.Ethernet && (target.LocalPort == 0 || target.LocalPort == port.GID.GUID) {
			near = append(near, port.GID.GUID)
		}
	}
	return doctor.PartitionRule(target.PKey, far, near)
}

func partition(found *doctor.Findings, target config.Target, way route.Route) {
	if way.Login.ByIP() {
		return
	}
	// The kernel prefers the full entry where a table has both.
	if pkey := target.PKey.AsFull(); slices.Contains(way.From.Partitions(), pkey) {
		found.Add(report.Info, target.Name, fault.New(fault.Partitions, "port %s is a full member of partition %s", way.From, pkey))
	} else {
		found.Add(report.Info, target.Name, fault.New(fault.Partitions, "port %s is a limited member of partition %s, so it reaches only a target that is a full one", way.From, pkey).
			WithFix("`ramswap-target doctor` shows the target's membership; in partitions.conf that is:"), partitionRule(target, []rdma.Port{way.From})...)
	}
}

func limits(found *doctor.Findings, name string, way route.Route, card rdma.Limits, unknown error, sessions int) {
	if unknown != nil {
		found.Add(report.Info, "", fault.New(fault.NotChecked, "the limits of %s are unknown, so logins are not fitted to them: %v", way.From.Device, unknown))
		return
	}
	login := way.Login.Fit(card, sessions)
	needs, severity := login.Needs(sessions), report.Info
	finding := fault.New(fault.CardLimits, "targets x channels x commands is %d x %d x %d, which takes %d of the %d queue pairs of %s, "+
		"%d of its %d work requests for each, and %d of its %d registrations",
		sessions, login.Channels, login.Queue(), needs.QueuePairs, card.QueuePairs, way.From.Device, needs.WorkRequests, card.WorkRequests, needs.Registrations, card.Registrations)
	finding.Reason += doctor.Segments(card)
	if !card.Hold(needs) {
		severity, finding.Fix = report.Error, "use fewer targets, or another card"
	} else if login != way.Login {
		finding.Reason += "; the login is cut down to fit"
	}
	figures := report.NoteOf(name, finding).Found(severity)
	figures.Routine = severity == report.Info && login == way.Login
	*found = append(*found, figures)
}

// OnlyPortTo names the local port that logs in to a target, if only one can.
func OnlyPortTo(target config.Target, ports []rdma.Port) string {
	routes, err := route.All(target, ports)
	if err != nil || slices.ContainsFunc(routes, func(r route.Route) bool { return r.From != routes[0].From }) {
		return ""
	}
	return routes[0].From.GID.GUID.String()
}

// LinkTest gives the commands that try the link to a target, from the port that is likeliest to work.
func LinkTest(target config.Target, ports []rdma.Port) []string {
	logins := target.Logins(runtime.NumCPU())
	if len(logins) == 0 || len(ports) == 0 {
		return nil
	}
	way := route.Route{From: ports[0], Login: logins[0]}
	if routes, err := route.All(target, ports); err == nil {
		way = routes[0]
	}
	return doctor.LinkTestFrom(way.From, way.Login.Port.GUID, way.Login.Address.Addr())
}

// OlderRoCE gives what to do about a target that has only RoCE v1, if this host's card has both and so would use v2.
func OlderRoCE(target config.Target, ports []rdma.Port) []string {
	routes, _ := route.All(target, ports) // the check of the ways says why there is none
	for _, way := range routes {
		if v1, v2 := way.From.RoCEVersions(); v1 && v2 {
			return []string{fmt.Sprintf("if the target's card has only RoCE v1, as a ConnectX-3 does, run here: cma_roce_mode -d %s -p %d -m 1",
				shellescape.Quote(way.From.Device), way.From.Number)}
		}
	}
	return nil
}
