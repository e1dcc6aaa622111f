package area

import (
	"strconv"

	"ramswap/internal/client/config"
	"ramswap/internal/client/machine"
	"ramswap/internal/kernel/md"
	"ramswap/internal/kernel/swap"
	"ramswap/internal/plumbing/report"
)

// Snapshot is an area as the kernel and its owner describe it.
type Snapshot struct {
	Record
	Name  string
	Stack Stack
	Swap  swap.Area
	On    bool
	// Owned is set while an owner runs, and MarkedDown while it is not to log in.
	Owned, MarkedDown bool
}

// Look reads one area.
func (h Host) Look(name string) (Snapshot, error) {
	// The mark is read first: an owner that refuses saves its reason before it removes the mark.
	s := Snapshot{Name: name, MarkedDown: h.MarkedDown(name)}
	err := h.State().Load(name+RecordSuffix, &s.Record)
	if err != nil {
		return s, err
	}
	s.Owned = s.PID != 0 && h.Proc().Sub(strconv.Itoa(s.PID)).Text("cmdline") != ""
	if s.Stack, err = h.FindStack(name); err != nil {
		return s, err
	}
	areas, err := h.Swaps()
	s.Swap, s.On = swap.Among(areas, s.Stack.Head.Number)
	// The kernel outranks a record that nobody has kept up.
	if s.Serving() && s.Stack.cutOff() {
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
func (s Snapshot) Differs(declared config.Area) bool {
	if s.Fingerprint != declared.Fingerprint() {
		return s.On
	}
	for index, c := range s.Copies() {
		// A missing copy takes the config as it is at its next login.
		if c.State != machine.CopyMissing && index < len(declared.Targets) && c.Fingerprint != declared.Targets[index].Fingerprint() {
			return s.On
		}
	}
	return false
}

// Standing is what md takes a mirror's copy for: whole, filling or missing.
func (s Snapshot) Standing(index int) string {
	if queue, found := s.Stack.Queues[config.CopyID(s.Name, true, index)]; found {
		switch s.Stack.Array.Member(queue.Device()).Standing() {
		case md.Whole:
			return machine.CopyWhole
		case md.Spare:
			return machine.CopyFilling
		}
	}
	return machine.CopyMissing
}
