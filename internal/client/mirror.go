package client

import (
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
	DiskBytes   int64  `json:"disk_bytes"`
	SizeBytes   int64  `json:"size_bytes"`
	FilledBytes int64  `json:"filled_bytes"`
	Cause       string `json:"cause"`
	Reason      string `json:"reason"`
	Fix         string `json:"fix"`
}

// describeMirror is nil for swap that is not one. While the swap is off, the config says what it will be.
func describeMirror(declared config.Area, s area.Snapshot) *Mirror {
	copies := s.Copies()
	if !s.On && declared.Name != "" {
		copies = nil
		for index, target := range declared.Targets {
			c := area.Copy{Name: target.Name, State: machine.CopyMissing, Target: target.Logins(1)[0].Destination()}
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
	for index, c := range copies {
		if c.Target == "" && index < len(declared.Targets) && declared.Targets[index].Name == c.Name {
			c.Target = declared.Targets[index].Logins(1)[0].Destination()
		}
		mirror.Copies = append(mirror.Copies, describeCopy(index, c, s))
	}
	return mirror
}

func describeCopy(index int, c area.Copy, s area.Snapshot) Copy {
	described := Copy{Name: c.Name, Target: c.Target, State: machine.CopyMissing}
	if s.On {
		disk, length := s.Stack.Queues[config.CopyID(s.Name, true, index)].Size, s.Stack.Head.Size
		described.State, described.DiskBytes, described.SizeBytes = c.State, int64(disk), int64(length)
		switch standing := s.Standing(index); {
		case c.State == machine.CopyMissing:
		case standing == machine.CopyWhole:
			described.FilledBytes = int64(length)
		case standing == machine.CopyFilling:
			described.FilledBytes = int64(s.Stack.Array.Filled())
		}
		if c.State == machine.StatusStalled {
			c.Why = blameOwnPort(c.Why, config.CopyID(s.Name, true, index))
		}
		if c.State == machine.CopyWhole && disk > length {
			c.Why = report.NoteOf("", fault.New(fault.UnequalDisks, "only %s of its %s is used, as a mirror has the size of its smallest disk", length, disk).
				WithFix("give the disks one size with `ramswap-target set`; the swap grows at its next `ramswap-client down` and `up`"))
		}
	}
	described.Cause, described.Reason, described.Fix = c.Why.Cause, c.Why.Reason, c.Why.Fix
	return described
}
