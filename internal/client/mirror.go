package client

import (
	"fmt"
	"slices"
	"strings"

	"ramswap/internal/client/area"
	"ramswap/internal/client/config"
	"ramswap/internal/client/control"
	"ramswap/internal/client/machine"
	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/report"
)

// Mirror is the part of a swap's status that only a mirror has.
type Mirror struct {
	Copies []Copy `json:"copies"`
}

// Copy is one target's part in a mirror. State is whole, filling, stalled or missing.
type Copy struct {
	Name   string `json:"name"`
	Target string `json:"target"`
	State  string `json:"state"`
	// DiskBytes is what the target lends. FilledBytes is how much of the mirror's SizeBytes it holds.
	DiskBytes   int64 `json:"disk_bytes"`
	SizeBytes   int64 `json:"size_bytes"`
	FilledBytes int64 `json:"filled_bytes"`
	// Local is set for a disk of this host's, whose device is the Target.
	Local  bool   `json:"local"`
	Cause  string `json:"cause"`
	Reason string `json:"reason"`
	Fix    string `json:"fix"`
}

// describeMirror is nil for swap that is not one. While the swap is off, the config says what it will be.
func describeMirror(declared config.Area, s area.Snapshot) *Mirror {
	copies := s.Copies()
	if !s.On && declared.Name != "" {
		copies = nil
		for index, target := range declared.Targets {
			c := area.Copy{Name: target.Name, State: machine.CopyMissing, Target: target.Destination(), Local: target.IsLocal()}
			if last := s.Slots[index]; last.Name == c.Name && s.State == machine.StatusWaiting && s.Owned {
				c.Why = last.Why
			}
			copies = append(copies, c)
		}
	}
	if len(copies) < 2 {
		return nil
	}
	mirror := &Mirror{}
	for _, c := range copies {
		if target, found := declared.Target(c.Name); found && c.Target == "" {
			c.Target, c.Local = target.Destination(), target.IsLocal()
		}
		mirror.Copies = append(mirror.Copies, describeCopy(c, s))
	}
	slices.SortFunc(mirror.Copies, func(a, b Copy) int { return strings.Compare(a.Name, b.Name) })
	for i, c := range mirror.Copies {
		if c.State == machine.CopyFilling {
			mirror.Copies[i] = explainFill(c, mirror.Copies, s)
		}
	}
	return mirror
}

// explainFill keeps a fill that cannot end, or that keeps starting over, from reading as one that only needs time.
func explainFill(c Copy, all []Copy, s area.Snapshot) Copy {
	stalled := slices.IndexFunc(all, func(other Copy) bool { return other.State == machine.StatusStalled })
	switch {
	case slices.ContainsFunc(all, func(other Copy) bool { return other.State == machine.CopyWhole }):
		if restarts := s.Counts.RestartedFills; restarts > 0 {
			c.Reason += fmt.Sprintf("; of this swap's fills since the boot, %d had to start over", restarts)
			c.Fix = fmt.Sprintf("`journalctl -u %s` says why each one ended; if they go on ending, check the link to %s", control.Unit(s.Name), c.Name)
		}
	case stalled >= 0:
		c.Reason = fmt.Sprintf("its fill cannot go on, since %s has the only whole copy and does not answer", all[stalled].Name)
		c.Fix = fmt.Sprintf("bring back %s; this copy alone would save no page", all[stalled].Name)
	default:
		c.Reason, c.Fix = "its fill cannot end, since no whole copy is left", "restart the programs that die of SIGBUS; fresh swap follows by itself"
	}
	return c
}

// withFillNews gives a swap's reason the words that explainFill has found for the copy that it is about.
func (m *Mirror) withFillNews(why report.Note) report.Note {
	for _, c := range m.Copies {
		if before, _, about := strings.Cut(why.Reason, " on "+c.Name+": "); about && why.Cause == c.Cause && c.State == machine.CopyFilling {
			why.Reason, why.Fix = fmt.Sprintf("%s on %s: %s", before, c.Name, c.Reason), c.Fix
		}
	}
	return why
}

func describeCopy(c area.Copy, s area.Snapshot) Copy {
	described := Copy{Name: c.Name, Target: c.Target, State: machine.CopyMissing, Local: c.Local}
	if s.On {
		_, queue, _ := s.Copy(c.Name)
		disk, length := queue.Size-queue.Layout.Hole, s.Stack.Length()
		described.State, described.DiskBytes, described.SizeBytes = c.State, int64(disk), int64(length)
		switch standing := s.Standing(queue); {
		case c.State == machine.CopyMissing:
		case standing == machine.CopyWhole:
			described.FilledBytes = int64(length)
		case standing == machine.CopyFilling:
			described.FilledBytes = int64(max(s.Stack.Array.Filled()-queue.Layout.Hole, 0))
		}
		if c.State == machine.StatusStalled {
			c.Why = blameOwnPort(c.Why, s, c.Name)
		}
		if c.State == machine.CopyWhole && disk > length && !c.Local {
			c.Why = report.NoteOf("", fault.New(fault.UnequalDisks, "only %s of its %s is used, as a mirror has the size of its smallest disk", length, disk).
				WithFix("give the disks one size with `ramswap-target set`, and the swap grows by itself"))
		}
	}
	described.Cause, described.Reason, described.Fix = c.Why.Cause, c.Why.Reason, c.Why.Fix
	return described
}
