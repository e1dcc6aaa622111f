package offload

import (
	"slices"
	"strconv"

	"ramswap/internal/client/area"
	"ramswap/internal/client/config"
	"ramswap/internal/kernel/cgroup"
	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/report"
	"ramswap/internal/plumbing/runstate"
	"ramswap/internal/plumbing/size"
)

// Service runs the offloader.
const Service = "ramswap-client-offload.service"

// The owners write the orders, and the offloader its progress.
const ordersRecord, ordersLock, progressRecord = "_offload.json", "_offload.lock", "_offloaded.json"

type orders struct {
	Areas    []string         `json:"areas"`
	Offloads []config.Offload `json:"offloads"`
}

// Manager starts and stops a unit, and does not wait for that.
type Manager func(unit string, running bool) error

// Join puts the config's sections in force for as long as any area is on.
func Join(state runstate.Dir, swapName string, offloads []config.Offload, manage Manager) error {
	return updateOrders(state, manage, func(o *orders) {
		if o.Offloads = offloads; !slices.Contains(o.Areas, swapName) {
			o.Areas = append(o.Areas, swapName)
		}
	})
}

// Leave stops the offloader once no area is left.
func Leave(state runstate.Dir, swapName string, manage Manager) error {
	return updateOrders(state, manage, func(o *orders) {
		if o.Areas = slices.DeleteFunc(o.Areas, func(other string) bool { return other == swapName }); len(o.Areas) == 0 {
			o.Offloads = nil
		}
	})
}

func updateOrders(state runstate.Dir, manage Manager, change func(*orders)) error {
	unlock, err := state.Lock(ordersLock)
	if err != nil {
		return err
	}
	defer unlock()
	var o orders
	if err := state.Load(ordersRecord, &o); err != nil {
		return err
	}
	had := len(o.Offloads) > 0
	change(&o)
	if err := state.Save(ordersRecord, o); err != nil || !had && len(o.Offloads) == 0 {
		return err
	}
	return manage(Service, len(o.Offloads) > 0)
}

// State is what the offloader is doing with a group.
type State string

// The states, from the busiest.
const (
	Offloading State = "offloading"
	BackingOff State = "backing-off"
	// Settled has nothing more to give for now.
	Settled State = "settled"
	Paused  State = "paused"
	// Kept is never offloaded.
	Kept State = "kept"
)

var states = []State{Offloading, BackingOff, Settled, Paused, Kept}

// Part is one group's progress.
type Part struct {
	State State  `json:"state"`
	Why   string `json:"why,omitzero"`
	// Freed is what the steps have moved, less what has come back.
	Freed    size.Bytes `json:"freed,omitzero"`
	Instance uint64     `json:"instance"`
}

// With sums two parts of one unit, whose state is the busier one's.
func (p Part) With(other Part) Part {
	freed := p.Freed + other.Freed
	if p.State == "" || slices.Index(states, other.State) < slices.Index(states, p.State) {
		p = other
	}
	p.Freed = freed
	return p
}

// Progress is what the offloader has last said.
type Progress struct {
	PID int `json:"pid"`
	// Pause is why it offloads nothing at all.
	Pause report.Note           `json:"pause"`
	Parts map[cgroup.Group]Part `json:"parts"`
}

// Read needs no root. The progress is nil if no section is in force.
func Read(host area.Host) (*Progress, error) {
	var o orders
	if err := host.State().Load(ordersRecord, &o); err != nil || len(o.Offloads) == 0 {
		return nil, err
	}
	var p Progress
	if err := host.State().Load(progressRecord, &p); err != nil {
		return nil, err
	}
	// The offloader may itself be waiting for the swap.
	pause := lookAtSwaps(host).pause
	if p.PID == 0 || host.Proc().Sub(strconv.Itoa(p.PID)).Text("cmdline") == "" {
		pause = fault.New(fault.NotRunning, "%s is not running", Service).
			WithFix("if that lasts, run `systemctl start %[1]s`, and see `journalctl -u %[1]s`", Service)
	}
	if pause == nil {
		return &p, nil
	}
	p.Pause = report.NoteOf("", pause)
	for group, part := range p.Parts {
		if part.State != Kept {
			part.State, part.Why = Paused, ""
			p.Parts[group] = part
		}
	}
	return &p, nil
}
