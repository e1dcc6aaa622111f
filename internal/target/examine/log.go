package examine

import (
	"fmt"
	"slices"
	"time"

	"ramswap/internal/diagnosis/doctor"
	"ramswap/internal/diagnosis/klog"
	"ramswap/internal/plumbing/address"
	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/report"
)

// Log reports the logins that were refused for a reason that the host's own state does not show.
func (t Target) Log(log doctor.Log) doctor.Check {
	return log.Check(func(found *doctor.Findings, cases []klog.Case) {
		ofTheHost := []fault.Cause{fault.CardReset, fault.ExternalSG, fault.TargetResources, fault.RequestTooLarge, fault.WrongServiceGUID, fault.PKeyMismatch}
		for _, c := range cases {
			client, declared := t.clientOn(c.Client)
			notAdmitted := c.AtTarget && c.Client != 0 && !c.Mended && (c.Cause() == fault.ACLMismatch || c.Cause() == fault.PortNotEnabled)
			switch {
			case notAdmitted && (c.FromItself() || t.declares(c.ID())): // other checks say if that still holds
			case notAdmitted:
				*found = append(*found, t.stranger(c, client.Name, declared))
			case doctor.Recent(c) && slices.Contains(ofTheHost, c.Cause()) && (c.AtTarget || c.Host == ""):
				found.AddCase(client.Name, c)
			}
		}
	})
}

// stranger explains a login under an ID that no client has. Its port may be a declared client's.
func (t Target) stranger(c klog.Case, name string, declared bool) report.Finding {
	finding := c.Finding()
	finding.Name, finding.Cause, finding.Severity, finding.ACL = name, string(fault.ACLMismatch), report.Info, c.ID().String()
	if doctor.Recent(c) {
		finding.Severity = report.Warning
	}
	when := c.Age().Round(time.Second)
	switch owner := t.ownerOf(c.Extension); {
	case !declared && owner != "":
		finding.Name, finding.Severity = owner, report.Info
		finding.Reason = fmt.Sprintf("%s also tries a path from port %s, which is not declared", owner, c.Client)
		finding.Fix = fmt.Sprintf("to have that path, run `ssh %s ramswap-client id | ramswap-target set %[1]s --port -`; or set local_port there", owner)
	case c.BySRPDaemon():
		finding.Cause = string(fault.SRPDaemon)
		finding.Reason = fmt.Sprintf("srp_daemon on port %s knocks here and is refused, last %s ago", c.Client, when)
		finding.Fix = "on that host, run `ramswap-client doctor --fix`, or put this at the top of /etc/srp_daemon.conf and restart srp_daemon:"
		finding.Details = []string{"d ioc_guid=" + t.Host.Service.Hex()}
	case declared:
		finding.Reason = fmt.Sprintf("port %s was refused %s ago, as it logs in with initiator_ext = %q", c.Client, when, c.Extension)
		finding.Fix = "on that host, add the output of `ramswap-target client-config " + name + "` again; if it has that already, another host claims its port"
	default:
		c.ClientName = "host-" + c.Client.Hex()
		if amount := t.Plan.Budget.Suggest(t.Host); amount > 0 {
			c.DiskSize = fmt.Sprintf("%dMiB", amount>>20)
		}
		finding.Reason = fmt.Sprintf("port %s is not declared, and its login was refused %s ago", c.Client, when)
		finding.Fix = "if it is to have swap here, run " + c.Declare()
	}
	return finding
}

// ownerOf returns the name of the client whose secret an extension is, on any lane.
func (t Target) ownerOf(extension address.Extension) string {
	for _, client := range t.Config.Clients {
		if client.Extension != 0 && slices.ContainsFunc(client.LaneIDs(address.MostLanes), func(id address.InitiatorID) bool { return id.Extension == extension }) {
			return client.Name
		}
	}
	return ""
}
