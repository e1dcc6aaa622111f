package examine

import (
	"slices"

	"ramswap/internal/client/config"
	"ramswap/internal/diagnosis/doctor"
	"ramswap/internal/diagnosis/klog"
	"ramswap/internal/kernel/rdma"
	"ramswap/internal/kernel/srp"
	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/report"
)

// Reconnects names what the target has said to the reconnects of a stalled swap. A refusal shows that the link is sound.
func Reconnects(found *doctor.Findings, target config.Target, session srp.Session, ports []rdma.Port, cases []klog.Case) {
	from, hasPort := rdma.Find(ports, session.LocalPort())
	logins := target.Logins(1)
	if !hasPort || len(logins) == 0 {
		return
	}
	// Only the latest case counts, as the target may have gone silent since a refusal.
	i := slices.IndexFunc(cases, func(c klog.Case) bool { return c.Host == session.Host() })
	if i < 0 || !doctor.Recent(cases[i]) || !cases[i].Refused() {
		return
	}
	login := logins[max(slices.IndexFunc(logins, func(l srp.Login) bool { return l.Place().Is(cases[i].Target) }), 0)]
	finding := cases[i].Finding()
	why := login.Reason(from, cases[i])
	finding.Name, finding.Severity, finding.Reason, finding.Fix = target.Name, report.Error, "the reconnect is refused: "+why.Reason, why.Fix
	*found = append(*found, finding)
}

// Path names what would keep a stalled swap on InfiniBand from reconnecting, as the subnet manager tells it.
func Path(found *doctor.Findings, target config.Target, session srp.Session, ports []rdma.Port) {
	if from, hasPort := rdma.Find(ports, session.LocalPort()); hasPort && from.Active() {
		way := session.Way()
		why := way.WhyNoPath(from)
		if way.Port.GUID != 0 && !from.InPartition(way.PKey) {
			why = way.ErrNotInPartition(from)
		}
		// The check of the subnet managers names a silent one.
		if why != nil && why.Cause != fault.NoManager {
			found.Add(report.Error, target.Name, why, LinkTest(target, ports)...)
		}
	}
}

// Log reports recent trouble that the state of a swap area does not show.
func Log(log doctor.Log) doctor.Check {
	return log.Check(func(found *doctor.Findings, cases []klog.Case) {
		ofTheHost := []fault.Cause{fault.CardReset, fault.CardLimits, fault.ReconnectLoop, fault.SwapoffKilled, fault.DeviceRenamed}
		for _, c := range cases {
			if doctor.Recent(c) && slices.Contains(ofTheHost, c.Cause()) {
				found.AddCase("", c)
			}
		}
	})
}
