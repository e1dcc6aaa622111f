package client

import (
	"cmp"
	"fmt"
	"strings"

	"ramswap/internal/client/area"
	"ramswap/internal/client/config"
	"ramswap/internal/client/control"
	"ramswap/internal/client/machine"
	"ramswap/internal/kernel/rdma"
	"ramswap/internal/kernel/srp"
	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/report"
)

// Swap is one swap area. State is waiting, active, degraded, stalled, draining, lost or down.
type Swap struct {
	Name      string `json:"name"`
	Target    string `json:"target"`
	State     string `json:"state"`
	Device    string `json:"device"`
	SizeBytes int64  `json:"size_bytes"`
	UsedBytes int64  `json:"used_bytes"`
	Cause     string `json:"cause"`
	Reason    string `json:"reason"`
	Fix       string `json:"fix"`
	LastLoss  *Loss  `json:"last_loss"`
	// The counters start at 0 with each fresh login.
	ReadBytes    int64 `json:"read_bytes"`
	WrittenBytes int64 `json:"written_bytes"`
	// ReadSeconds sums the time that each of the Reads took.
	Reads       int64   `json:"reads"`
	ReadSeconds float64 `json:"read_seconds"`
	Encrypted   bool    `json:"encrypted"`
	// Mirror is nil for swap on one target.
	Mirror *Mirror `json:"mirror"`
	Paths  []Path  `json:"paths"`
	// MovingBytes is what a shrink has yet to move.
	MovingBytes int64 `json:"moving_bytes"`
	machine.Counts
}

// sessionOf returns the one under a copy's queue.
func sessionOf(s area.Snapshot, name string) (srp.Session, bool) {
	_, queue, _ := s.Copy(name)
	if queue.Node == "" && len(s.Copies()) == 0 {
		for _, only := range s.Stack.Queues {
			queue = only
		}
	}
	return s.Stack.SessionAt(queue.Site)
}

// blameOwnPort corrects the reason for a stall, as the owner only knows that the target does not answer.
func blameOwnPort(why report.Note, s area.Snapshot, name string) report.Note {
	session, _ := sessionOf(s, name)
	if port, here := rdma.Find(rdma.Ports(owners.Sys()), session.LocalPort()); here && why.Cause == string(fault.LinkLost) {
		if down := port.CheckLink(); down != nil {
			why = report.NoteOf(why.Name, down)
			why.Reason = "this host's " + why.Reason + "; nothing is lost, and programs that need swap wait"
		}
	}
	return why
}

func describe(name string, c config.Config, configRead bool, s area.Snapshot, hasPort bool) Swap {
	swap := Swap{Name: name, Target: s.Target, State: s.State, LastLoss: lossOf(s.LastLoss), MovingBytes: int64(s.Moving), Counts: s.Counts}
	wanted, declared := c.Area(name)
	if s.On {
		swap.Device, swap.SizeBytes, swap.UsedBytes = s.Stack.Head.Path, int64(s.Swap.Size), int64(s.Swap.Used)
		traffic := s.Stack.Traffic()
		swap.ReadBytes, swap.WrittenBytes, swap.Encrypted = int64(traffic.Read), int64(traffic.Written), s.Stack.Encrypted()
		swap.Reads, swap.ReadSeconds = traffic.Reads, traffic.ReadTime.Seconds()
	} else if declared {
		swap.Target, swap.Encrypted = wanted.Targets[0].Destination(), wanted.Encrypt
	}
	if copies := s.Copies(); s.On && len(copies) == 1 {
		swap.Target = cmp.Or(copies[0].Target, s.Target)
	}
	swap.Paths = describePaths(wanted, s)
	if swap.Mirror = describeMirror(wanted, s); swap.Mirror != nil {
		var targets []string
		for _, c := range swap.Mirror.Copies {
			targets = append(targets, c.Target)
		}
		swap.Target = strings.Join(targets, ",")
	}
	relayout, waits, _ := relayoutOf(c, s) // a record that cannot be read fails the status at its own turn
	why := s.Why
	switch {
	case !s.On && s.MarkedDown && s.State == machine.StatusDown:
	case !s.Owned && s.On:
		why = report.NoteOf(name, control.ErrNoOwner(name))
		why.Reason += ", so nothing would rescue this swap in an outage"
	case !s.On && waits:
		swap.State, why = machine.StatusWaiting, relayout
	case !s.Owned && !hasPort:
		swap.State, why = machine.StatusWaiting, report.NoteOf(name, rdma.ErrNoPort("ramswap-client"))
	case !s.Owned:
		swap.State, why = machine.StatusWaiting, report.NoteOf(name, control.ErrNoOwner(name))
	case s.State == "" || (s.State == machine.StatusActive || s.State == machine.StatusDegraded) && !s.On:
		swap.State, why = machine.StatusWaiting, report.NoteOf(name, fault.New(fault.LoggingIn, "starting"))
	case s.State == machine.StatusStalled && swap.Mirror == nil:
		why = blameOwnPort(why, s, s.TargetNames()[0])
	case s.State != machine.StatusActive || !configRead || why.Reason != "":
	case waits:
		why = relayout
	case !declared:
		why = report.NoteOf(name, fault.New(fault.NotApplied, "the config no longer has this swap").WithFix("run `ramswap-client apply`"))
	case s.Differs(wanted):
		why = pendingRelogin(wanted, s)
	case s.Unsettled(wanted):
		why = unsettled(s)
	}
	if swap.Mirror != nil {
		why = swap.Mirror.withFillNews(why)
	}
	if s.Moving > 0 && why.Cause == string(fault.Changing) {
		why.Reason += fmt.Sprintf("; %s are left", s.Moving)
	}
	swap.Cause, swap.Reason, swap.Fix = why.Cause, why.Reason, why.Fix
	return swap
}
