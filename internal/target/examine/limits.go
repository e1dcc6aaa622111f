package examine

import (
	"cmp"
	"fmt"

	"ramswap/internal/diagnosis/doctor"
	"ramswap/internal/kernel/lio"
	"ramswap/internal/kernel/rdma"
	"ramswap/internal/kernel/srp"
	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/report"
)

// credits is how many requests ib_srpt lets each channel have under way.
const credits = 128

// Limits holds each card against all the declared clients, since any of them may be cabled to it.
func (t Target) Limits(limitsOf func(rdma.Port) (rdma.Limits, error)) doctor.Check {
	return doctor.Check{What: "the cards' limits", Look: func(found *doctor.Findings) error {
		seen := map[string]bool{}
		for _, port := range t.Plan.Ports {
			card, err := limitsOf(port)
			switch {
			case seen[port.Device]:
			case err != nil:
				found.Add(report.Info, "", fault.New(fault.NotChecked, "the limits of %s are unknown: %v", port.Device, err))
			default:
				queuePairs(found, port.Device, card, len(t.Config.Clients))
			}
			seen[port.Device] = true
			if asked := lio.TPGOf(t.Host.ExportName(port).GUID).SharedQueue(); asked > 0 {
				sharedQueue(found, port, asked, card.SharedRequests, len(t.Config.Clients))
			}
		}
		return nil
	}}
}

func queuePairs(found *doctor.Findings, device string, card rdma.Limits, clients int) {
	channels, severity := clients*srp.MostChannels, report.Info
	finding := fault.New(fault.CardLimits, "clients x channels x commands is at most %d x %d x %d, which takes %d of the %d queue pairs of %s; each can have %d work requests%s",
		clients, srp.MostChannels, credits, channels, card.QueuePairs, device, card.WorkRequests, doctor.Segments(card))
	switch {
	case clients > card.QueuePairs:
		severity, finding.Fix = report.Error, "spread the clients over more cards or targets, as each needs at least one queue pair"
	case channels > card.QueuePairs:
		severity, finding.Fix = report.Warning, "spread the clients over more cards or targets, as the last to log in may be refused"
	case card.WorkRequests < credits:
		finding.Reason += "; ib_srpt offers shorter queues to fit"
	}
	figures := report.Found(severity, finding)
	figures.Routine = severity == report.Info
	*found = append(*found, figures)
}

// sharedQueue takes the card's largest, or 0 if that is unknown.
func sharedQueue(found *doctor.Findings, port rdma.Port, asked, largest, clients int) {
	entries, safe := min(asked, cmp.Or(largest, asked)), clients*srp.MostChannels*credits
	// A client has one disk, which has no more commands under way than one channel's credits.
	used := clients * (credits - 1)
	finding := fault.New(fault.SharedQueue, "port %s uses a shared receive queue of %d entries; the clients (%d) can have %d commands under way, and hold credits for %d",
		port, entries, clients, used, safe)
	if entries >= used {
		finding.Reason += ", so they cannot overflow it"
		found.Add(report.Info, "", finding)
		return
	}
	const mostEntries = 65535
	finding.Reason += ", so they can overflow it, which stalls paging for a moment each time"
	finding.Fix = "run `ramswap-target drain`, write 0 to attrib/use_srq of the port's TPG, and run `ramswap-target resume`"
	if need := min(safe, mostEntries, cmp.Or(largest, mostEntries)); need >= used {
		finding.Fix += fmt.Sprintf("; or put `options ib_srpt srpt_srq_size=%d` in /etc/modprobe.d, and reboot", need)
	}
	found.Add(report.Warning, "", finding)
}
