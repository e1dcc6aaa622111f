package area

import (
	"slices"
	"strconv"

	"ramswap/internal/client/config"
	"ramswap/internal/client/machine"
	"ramswap/internal/kernel/md"
	"ramswap/internal/kernel/swap"
	"ramswap/internal/plumbing/report"
	"ramswap/internal/plumbing/size"
)

// Snapshot is an area as the kernel and its owner describe it.
type Snapshot struct {
	Record
	Name  string
	Stack Stack
	// Swap sums the areas that are on.
	Swap swap.Area
	On   bool
	// Moving is what a shrink has yet to bring out of the old areas.
	Moving size.Bytes
	// Owned is set while an owner runs, and MarkedDown while it is not to log in.
	Owned, MarkedDown bool
}

// Look reads one area.
func (h Host) Look(name string) (Snapshot, error) {
	// The mark is read first: an owner that refuses saves its reason before it removes the mark.
	s := Snapshot{Name: name, MarkedDown: h.MarkedDown(name)}
	stack, err := h.StackOf(name)
	if err == nil {
		err = h.State().Load(stack+RecordSuffix, &s.Record)
	}
	if err != nil {
		return s, err
	}
	s.Owned = s.PID != 0 && h.Proc().Sub(strconv.Itoa(s.PID)).Text("cmdline") != ""
	if s.Stack, err = h.FindStack(name); err != nil {
		return s, err
	}
	areas, err := h.Swaps()
	s.Swap, s.On = Sum(s.Stack.AreasAmong(areas))
	for _, queue := range s.Stack.Queues {
		for _, head := range s.Stack.Heads {
			if old, on := swap.Among(areas, head.Number); on && head.Offset < queue.Layout.Seam {
				s.Moving += old.Used
			}
		}
	}
	// The kernel outranks a record that nobody has kept up.
	if s.Serving() && s.Stack.cutOff() && (!s.Owned || !s.hasSpare()) {
		s.State, s.Why = machine.StatusStalled, report.NoteOf("", machine.ErrLinkLost)
	}
	return s, err
}

// Serving reports whether pages come and go.
func (s Snapshot) Serving() bool {
	return s.On && (s.State == machine.StatusActive || s.State == machine.StatusDegraded)
}

// Unreachable reports whether the swap is on, yet takes no pages and gives none back.
func (s Snapshot) Unreachable() bool {
	return s.On && (s.State == machine.StatusStalled || s.State == machine.StatusLost)
}

// Differs reports whether the live swap is not what the config says.
func (s Snapshot) hasSpare() bool {
	return slices.ContainsFunc(s.Slots[:], func(c Copy) bool {
		return slices.ContainsFunc(c.Paths[:], func(p PathRecord) bool { return p.State == machine.PathStandsBy })
	})
}

// Differs reports whether the config has a change that must wait for the next swapon.
func (s Snapshot) Differs(declared config.Area) bool {
	if s.Fingerprint == "" || s.Swap.Priority != declared.Priority || s.Stack.Encrypted() != declared.Encrypt || !declared.HasCipherOf(s.Fingerprint) {
		return s.On
	}
	return s.anyCopy(declared, func(has, wants string) bool { return !config.DifferOnlyInPaths(has, wants) })
}

// Unsettled reports whether the swap has yet to get the config's copies or paths, which it does under load.
func (s Snapshot) Unsettled(declared config.Area) bool {
	sameNames := slices.Equal(slices.Sorted(slices.Values(s.TargetNames())), declared.TargetNames())
	return s.On && !sameNames || s.anyCopy(declared, func(has, wants string) bool { return has != wants && config.DifferOnlyInPaths(has, wants) })
}

// anyCopy compares fingerprints. A missing copy takes the config as it is at its next login.
func (s Snapshot) anyCopy(declared config.Area, differ func(has, wants string) bool) bool {
	for _, target := range declared.Targets {
		if c, _, found := s.Copy(target.Name); found && c.State != machine.CopyMissing && differ(c.Fingerprint, target.Fingerprint()) {
			return s.On
		}
	}
	return false
}

// Copy returns the one on a target or a local disk, and its queue if it has one.
func (s Snapshot) Copy(name string) (c Copy, queue Queue, found bool) {
	index := slices.IndexFunc(s.Slots[:], func(c Copy) bool { return c.Name == name })
	if index < 0 {
		return Copy{}, Queue{}, false
	}
	queue, has := s.Stack.Queues[index+1]
	if !has && index == 0 {
		queue = s.Stack.Queues[0]
	}
	return s.Slots[index], queue, true
}

// Standing is what md takes a mirror's copy for: whole, filling or missing.
func (s Snapshot) Standing(queue Queue) string {
	switch standing := s.Stack.Array.Member(queue.Device()).Standing(); {
	case queue.Node == "":
	case standing == md.Whole || !s.Stack.UnderArray() && machine.SlotOf(queue.Site) <= 1:
		return machine.CopyWhole
	case standing == md.Spare:
		return machine.CopyFilling
	}
	return machine.CopyMissing
}
