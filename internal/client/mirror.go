package client

import (
	"slices"
	"strings"

	"ramswap/internal/client/area"
	"ramswap/internal/client/config"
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
	return mirror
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
