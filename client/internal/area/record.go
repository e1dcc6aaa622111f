// Package area owns one swap area: its session, its queue and its swap.
package area

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"ramswap/internal/dm"
	"ramswap/internal/report"
	"ramswap/internal/runstate"
	"ramswap/internal/swap"
	"ramswap/internal/sysfs"
)

// The states of a swap area.
const (
	Waiting  = "waiting"
	Active   = "active"
	Stalled  = "stalled"
	Draining = "draining"
	Lost     = "lost"
	Down     = "down"
)

const (
	state = runstate.Client
	// An area's files are its name and one of these. No name starts with an underscore.
	recordSuffix = ".json"
	lockSuffix   = ".lock"
	downSuffix   = ".down"
	forceSuffix  = ".force"
	wakeSuffix   = ".wake"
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
}

// Loss is a time when pages were lost.
type Loss struct {
	Time   time.Time `json:"time"`
	Bytes  int64     `json:"bytes"`
	Cause  string    `json:"cause"`
	Reason string    `json:"reason"`
	Units  []string  `json:"units"`
}

// Snapshot is an area as the kernel and its owner describe it.
type Snapshot struct {
	Record
	Queue    dm.Queue
	HasQueue bool
	Swap     swap.Area
	On       bool
	// Owned is set while an owner runs, and MarkedDown while it is not to log in.
	Owned, MarkedDown bool
}

// Look needs no root.
func Look(name string) (Snapshot, error) {
	// The mark is read first: an owner that refuses saves its reason before it removes the mark.
	s := Snapshot{MarkedDown: markedDown(name)}
	err := state.Load(name+recordSuffix, &s.Record)
	if err != nil {
		return s, err
	}
	s.Owned = s.PID != 0 && sysfs.Dir("/proc").Sub(strconv.Itoa(s.PID)).Text("cmdline") != ""
	s.Queue, s.HasQueue = dm.Find(name)
	s.Swap, s.On, err = swap.Find(s.Queue.Number)
	return s, err
}

func markedDown(name string) bool { return state.Has(name+downSuffix) || state.Has(shutdownMark) }

// Known lists the areas that have a queue or have had an owner, whatever the config now says.
func Known() []string {
	var names []string
	for _, queue := range dm.Queues(sysfs.Sys) {
		names = append(names, queue.Area)
	}
	for _, record := range sysfs.Dir(state).Glob("[^_.]*" + recordSuffix) {
		names = append(names, strings.TrimSuffix(record.Name(), recordSuffix))
	}
	slices.Sort(names)
	return slices.Compact(names)
}
