package examine

import (
	"slices"

	"ramswap/internal/diagnosis/doctor"
	"ramswap/internal/kernel/rdma"
	"ramswap/internal/plumbing/address"
	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/report"
)

// Ports examines how clients can reach each active port that exports.
func (t Target) Ports() doctor.Check {
	return doctor.Check{What: "the exporting ports", Look: func(found *doctor.Findings) error {
		ports := slices.DeleteFunc(slices.Clone(t.Plan.Ports), func(p rdma.Port) bool { return !p.Active() })
		reachable := func(p rdma.Port) bool { return !p.ByIPOnly || len(p.Addresses()) > 0 }
		unreachable := report.Error
		if slices.ContainsFunc(ports, reachable) {
			unreachable = report.Info
		}
		for _, port := range ports {
			const whyByIP = "port %s is InfiniBand, but port 1 of its card is Ethernet, so ib_srpt takes logins there only by IP address"
			switch {
			case port.Ethernet && !reachable(port):
				found.Add(unreachable, "", fault.New(fault.NoRoute, "port %s has no IP address, which a login over RoCE needs", port).WithFix("give %s one", port.Netdev))
			case port.Ethernet:
				continue
			case !reachable(port):
				found.Add(unreachable, "", fault.New(fault.ByIPOnly, whyByIP+", and it has none", port).
					WithFix("give its IPoIB interface an address, then give each client a new `ramswap-target client-config`"))
			case port.ByIPOnly:
				found.Add(report.Info, "", fault.New(fault.ByIPOnly, whyByIP+"; `client-config` allows for that", port))
			case t.Host.Service != 0 && !port.Discoverable() && !port.VirtualFunction():
				found.Add(report.Info, "", fault.New(fault.NoDiscovery, "port %s does not answer discovery; logins work all the same", port).
					WithFix("use `ramswap-target client-config` in place of `discover`"))
			}
			if !port.Ethernet {
				t.partitions(found, port)
			}
		}
		return nil
	}}
}

// examplePartition serves where the port is a full member of no partition but the default one.
const examplePartition address.PKey = 0x8004

func (t Target) partitions(found *doctor.Findings, port rdma.Port) {
	table, pkey := port.Partitions(), examplePartition
	if i := slices.IndexFunc(table, func(p address.PKey) bool { return p.Full() && p != address.DefaultPKey }); i >= 0 {
		pkey = table[i]
	}
	var clients []address.GUID
	for _, client := range t.Config.Clients {
		clients = append(clients, client.Ports...)
	}
	severity, member := report.Info, fault.New(fault.Partitions, "port %s is in %s", port, doctor.Memberships(port))
	if !slices.ContainsFunc(table, address.PKey.Full) {
		severity = report.Warning
		member.Reason += ", so no limited member can reach it"
	}
	member.Reason += "; an ACL holds in every partition"
	member = member.WithFix("to give the declared clients a partition of their own, use `client-config --pkey %s` and these lines in OpenSM's partitions.conf; "+
		"others can still reach this port if they or it are full members of the default partition", pkey)
	found.Add(severity, "", member, doctor.PartitionRule(pkey, []address.GUID{port.GID.GUID}, clients)...)
}
