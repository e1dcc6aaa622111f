// Package area owns one swap area: its sessions, their queues, the layers above them, and its swap.
package area

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"ramswap/internal/client/config"
	"ramswap/internal/kernel/dm"
	"ramswap/internal/kernel/md"
	"ramswap/internal/kernel/swap"
	"ramswap/internal/kernel/sysfs"
	"ramswap/internal/plumbing/address"
	"ramswap/internal/plumbing/report"
	"ramswap/internal/plumbing/runstate"
)

// The states of a swap area.
const (
	Waiting  = "waiting"
	Active   = "active"
	Degraded = "degraded"
	Stalled  = "stalled"
	Draining = "draining"
	Lost     = "lost"
	Down     = "down"
)

// The states of a mirror's copy, which may also be Stalled.
const (
	Whole   = "whole"
	Filling = "filling"
	Missing = "missing"
)

const (
	state = runstate.Client
	// An area's files are its name and one of these. No name starts with an underscore.
	recordSuffix = ".json"
	lockSuffix   = ".lock"
	downSuffix   = ".down"
	forceSuffix  = ".force"
	wakeSuffix   = ".wake"
	stampSuffix  = ".stamp"
	shutdownMark = "_shutdown"
)

// Record is what an area's owner tells the commands.
type Record struct {
	PID   int         `json:"pid"`
	State string      `json:"state"`
	Why   report.Note `json:"why"`
	// Target is the port or address that was logged in to.
	Target string `json:"target"`
	// Fingerprint and Settings are those of the config in force.
	Fingerprint string `json:"fingerprint"`
	Settings    string `json:"settings"`
	// GiveUpAfter and StalledAt let a new owner keep the deadline, even if it cannot read the config.
	GiveUpAfter time.Duration   `json:"give_up_after"`
	StalledAt   runstate.Moment `json:"stalled_at"`
	// Drained is set from when the area leaves at the target's request until it is back.
	Drained bool `json:"drained"`
	// Refusal is why the last request to go down was turned away.
	Refusal  report.Note `json:"refusal"`
	LastLoss *Loss       `json:"last_loss"`
	// Slots has the area's copies, and then empty ones. It is an array so that a Record can be compared.
	Slots [config.MostCopies]Copy `json:"copies"`
}

// Copy is one target's part in an area.
type Copy struct {
	Name  string      `json:"name"`
	State string      `json:"state"`
	Why   report.Note `json:"why"`
	// Target and Fingerprint are those of the last login.
	Target      string       `json:"target"`
	Fingerprint string       `json:"fingerprint"`
	Service     address.GUID `json:"service,omitzero"`
	// DiskTimeout is the one that ib_srp chose at the last login, in seconds.
	DiskTimeout int64 `json:"disk_timeout,omitzero"`
	// Drained is set from when the target asks for its memory until the copy is back.
	Drained bool `json:"drained"`
}

// Copies is empty until the first login.
func (r *Record) Copies() []Copy {
	if end := slices.IndexFunc(r.Slots[:], func(c Copy) bool { return c.Name == "" }); end >= 0 {
		return r.Slots[:end]
	}
	return r.Slots[:]
}

func (r *Record) mirrored() bool { return len(r.Copies()) > 1 }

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

// Look needs no root.
func Look(name string) (Snapshot, error) {
	// The mark is read first: an owner that refuses saves its reason before it removes the mark.
	s := Snapshot{Name: name, MarkedDown: MarkedDown(name)}
	err := state.Load(name+recordSuffix, &s.Record)
	if err != nil {
		return s, err
	}
	s.Owned = s.PID != 0 && sysfs.Dir("/proc").Sub(strconv.Itoa(s.PID)).Text("cmdline") != ""
	if s.Stack, err = findStack(name); err != nil {
		return s, err
	}
	s.Swap, s.On, err = swap.Find(s.Stack.Head.Number)
	// The kernel outranks a record that nobody has kept up.
	if s.On && (s.State == Active || s.State == Degraded) && s.Stack.cutOff() {
		s.set(Stalled, errLinkLost)
	}
	return s, err
}

// Differs reports whether the live swap is not what the config says.
func (s Snapshot) Differs(declared config.Area) bool {
	if s.Fingerprint != declared.Fingerprint() {
		return s.On
	}
	for index, c := range s.Copies() {
		// A missing copy takes the config as it is at its next login.
		if c.State != Missing && index < len(declared.Targets) && c.Fingerprint != declared.Targets[index].Fingerprint() {
			return s.On
		}
	}
	return false
}

// Standing is what md takes a mirror's copy for: Whole, Filling or Missing.
func (s Snapshot) Standing(index int) string {
	if queue, found := s.Stack.Queues[config.CopyID(s.Name, true, index)]; found {
		switch s.Stack.Array.Member(queue.Device()).Standing() {
		case md.Whole:
			return Whole
		case md.Spare:
			return Filling
		}
	}
	return Missing
}

// MarkedDown reports whether an area is not to log in.
func MarkedDown(name string) bool { return state.Has(name+downSuffix) || state.Has(shutdownMark) }

// Known lists the areas that have a map or have had an owner, whatever the config now says.
func Known() []string {
	var names []string
	maps, _ := dm.Maps(sysfs.Sys) // the records name the same areas, and Look then reports the error
	for _, m := range maps {
		if m.Name != "" {
			names = append(names, config.AreaOfCopy(m.Name))
		}
	}
	for _, record := range sysfs.Dir(state).Glob("[^_.]*" + recordSuffix) {
		names = append(names, strings.TrimSuffix(record.Name(), recordSuffix))
	}
	slices.Sort(names)
	return slices.Compact(names)
}
