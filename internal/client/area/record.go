// Package area reads what the kernel and /run have of a swap area. It changes nothing, and needs no root.
package area

import (
	"slices"
	"time"

	"ramswap/internal/client/config"
	"ramswap/internal/client/machine"
	"ramswap/internal/plumbing/address"
	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/report"
	"ramswap/internal/plumbing/runstate"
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
	Refusal  report.Note    `json:"refusal"`
	LastLoss *Loss          `json:"last_loss"`
	Counts   machine.Counts `json:"counts"`
	// Slots has the area's copies, and empty ones. It is an array so that a Record can be compared.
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
	// Login is the target's section, as config.Target.Section has it.
	Login string                       `json:"login,omitzero"`
	Local bool                         `json:"local,omitzero"`
	Paths [config.MostPaths]PathRecord `json:"paths,omitzero"`
}

// PathRecord is one session of a copy's. One that the copy does not have has no State.
type PathRecord struct {
	State     string       `json:"state,omitzero"`
	Target    string       `json:"target,omitzero"`
	LocalPort address.GUID `json:"local_port,omitzero"`
	Why       report.Note  `json:"why,omitzero"`
}

// Copies is empty until the first login.
func (r *Record) Copies() []Copy {
	return slices.DeleteFunc(slices.Clone(r.Slots[:]), func(c Copy) bool { return c.Name == "" })
}

// Report returns what a new owner takes over.
func (r *Record) Report() *machine.Report {
	taken := &machine.Report{
		Status: r.State, Why: whyOf(r.Why), Target: r.Target, Fingerprint: r.Fingerprint, Settings: r.Settings,
		GiveUpAfter: r.GiveUpAfter, StalledAt: machine.Time(r.StalledAt), Drained: r.Drained, Counts: r.Counts,
	}
	for i, c := range r.Slots {
		taken.Members[i] = machine.MemberReport{
			Name: c.Name, Status: c.State, Why: whyOf(c.Why), Target: c.Target, Fingerprint: c.Fingerprint,
			Service: c.Service, DiskTimeout: c.DiskTimeout, Drained: c.Drained, Local: c.Local, Login: config.ParseSection(c.Login),
		}
		for j, path := range c.Paths {
			taken.Members[i].Paths[j] = machine.PathReport{Status: path.State, Target: path.Target, LocalPort: path.LocalPort}
		}
	}
	return taken
}

func whyOf(note report.Note) machine.Why {
	if note == (report.Note{}) {
		return machine.Why{}
	}
	return machine.Why{Err: fault.From(note.Err())}
}

// Update puts an owner's report into words. The last refusal and the last loss stay, if that owner has had none.
func (r *Record) Update(name string, from *machine.Report) {
	words := func(why machine.Why) report.Note {
		if !why.IsSet() {
			return report.Note{}
		}
		return report.NoteOf("", why.Words(name))
	}
	r.State, r.Why, r.Target, r.Fingerprint, r.Settings = from.Status, words(from.Why), from.Target, from.Fingerprint, from.Settings
	r.GiveUpAfter, r.StalledAt, r.Drained, r.Counts = from.GiveUpAfter, runstate.Moment(from.StalledAt), from.Drained, from.Counts
	for i, m := range from.Members {
		r.Slots[i] = Copy{m.Name, m.Status, words(m.Why), m.Target, m.Fingerprint, m.Service, m.DiskTimeout, m.Drained, "", m.Local, [config.MostPaths]PathRecord{}}
		if m.Login != nil && !m.Local {
			r.Slots[i].Login = m.Login.Section()
		}
		for j, path := range m.Paths {
			r.Slots[i].Paths[j] = PathRecord{path.Status, path.Target, path.LocalPort, words(path.Why)}
		}
	}
	if from.Refusal.IsSet() {
		r.Refusal = report.NoteOf(name, from.Refusal.Words(name))
	}
	if loss := from.Loss; loss.At != 0 && (r.LastLoss == nil || r.LastLoss.at != loss.At) {
		why := words(loss.Why)
		r.LastLoss = &Loss{Time: time.Now().Truncate(time.Second), Bytes: int64(loss.Size), Cause: why.Cause, Reason: why.Reason, at: loss.At}
		if loss.Victims != nil {
			r.LastLoss.Units = loss.Victims.Units
		}
	}
}
