package host

import (
	"errors"
	"io/fs"
	"os"
	"sync"

	"ramswap/internal/client/area"
	"ramswap/internal/client/config"
	"ramswap/internal/client/control"
	"ramswap/internal/client/machine"
	"ramswap/internal/client/protect"
	"ramswap/internal/client/rescue"
	"ramswap/internal/client/stamp"
	"ramswap/internal/kernel/memory"
	"ramswap/internal/kernel/srp"
	"ramswap/internal/kernel/swap"
	"ramswap/internal/kernel/sysfs"
	"ramswap/internal/kernel/systemd"
	"ramswap/internal/plumbing/runstate"
	"ramswap/internal/plumbing/size"
)

// recordRoom is set aside for the record, which must tell of an outage even when /run is full.
const recordRoom = 32 << 10

// Linux is the kernel that a host's roots show. The machine gives each field that changes to one lane.
type Linux struct {
	*rescue.Rescue
	*rescue.Gauge
	roots area.Host
	// id is that of the swap's stack.
	name, id string
	journal  *systemd.Journal
	guard    *protect.Guard
	marks    sysfs.ChangeWatch
	// The surveys have files of their own.
	swaps  swap.Table
	memory *memory.Control

	record area.Record
	saved  bool
	pins   protect.Pins
	veto   protect.HibernationVeto
	sites  [machine.Sites]site
	stamps [machine.Slots]*stamp.Ledger
	// areas has the devices that the last whole survey has found swap on.
	areas []string
	// fillSpeed is the one that the array was last given.
	fillSpeed size.Bytes
	fillTurns fillTurns
	// lifting is held while an array is made or removed under a swap that has none.
	lifting, startingHeir sync.Mutex
	// addresses makes the other members' logins wait while a port's address may be gone.
	addresses sync.Mutex
}

// Open reads neither the config nor a record. PrepareThread readies the thread that drops page cache.
func Open(roots area.Host, name, id string, journal *systemd.Journal, prepareThread func() error) (*Linux, error) {
	h := &Linux{roots: roots, name: name, id: id, fillSpeed: roots.ArrayOf(id).FillLimit(), journal: journal, marks: sysfs.Dir(roots.State()).WatchChanges()}
	for i := range h.sites {
		h.sites[i] = site{tag: srp.TagOf(machine.SessionID(id, i)), interrupt: make(chan struct{})}
	}
	h.guard = protect.New(roots, id, func() bool { return rescue.AnyStalled(roots.State()) })
	var err error
	if h.Rescue, err = rescue.New(roots, id, h.guard); err != nil {
		return nil, err
	}
	var errs [3]error
	h.Gauge, errs[0] = h.OpenGauge(roots.Proc(), prepareThread)
	h.swaps, errs[1] = swap.OpenTable(roots.Proc())
	h.memory, errs[2] = memory.OpenControl(roots.Proc())
	return h, errors.Join(errs[:]...)
}

// StartUpkeep starts the two parts that look after the host's units by themselves, for ever.
func (h *Linux) StartUpkeep() {
	go h.Keep(h.complainer())
	go h.guard.Shield(h.complainer())
}

// complainer logs an error, unless it is the last one that it logged.
func (h *Linux) complainer() func(error) {
	last := ""
	return func(err error) {
		if err != nil && err.Error() != last {
			last = err.Error()
			h.journal.Printf("%v", err)
		}
	}
}

// Now is part of FastLane.
func (h *Linux) Now() machine.Time { return machine.Time(runstate.Now()) }

// MarksVersion is part of FastLane.
func (h *Linux) MarksVersion() int64 { return h.marks.Version() }

// Marks reads the down mark before the force mark, as a command leaves them in the other order.
func (h *Linux) Marks() (machine.Marks, error) {
	state := h.roots.State()
	var errs []error
	has := func(name string) bool {
		_, err := os.Stat(state.Path(name))
		if !errors.Is(err, fs.ErrNotExist) {
			errs = append(errs, err)
		}
		return err == nil
	}
	marks := machine.Marks{Down: has(h.name + area.DownSuffix), Wake: has(h.name + area.WakeSuffix), Shutdown: has(area.ShutdownMark)}
	marks.NoRecord = !has(h.id + area.RecordSuffix)
	if name := h.roots.NameOf(h.id); name != "" && name != h.name {
		if marks.Renamed, marks.HeirWaits = true, state.Held(h.id+area.HeirSuffix); !marks.HeirWaits {
			go h.startHeir(name)
		}
	}
	marks.ForceHeld, marks.ShutdownHeld = state.Held(h.name+area.ForceSuffix), marks.Shutdown && state.Held(area.ShutdownMark)
	return marks, errors.Join(errs...)
}

// startHeir is for a command that was killed as it renamed the swap.
func (h *Linux) startHeir(name string) {
	if h.startingHeir.TryLock() {
		defer h.startingHeir.Unlock()
		if err := systemd.Start(control.Unit(name)); err != nil {
			h.journal.Printf("this service goes on looking after %s: %v", name, err)
		}
	}
}

// SetMark is part of Notes.
func (h *Linux) SetMark(mark machine.Mark, there bool) error {
	names := [...]string{machine.DownMark: h.name + area.DownSuffix, machine.WakeMark: h.name + area.WakeSuffix, machine.ShutdownMark: area.ShutdownMark}
	return h.roots.State().SetMark(names[mark], there)
}

// Stopping is part of Notes.
func (h *Linux) Stopping() (bool, error) { return systemd.Stopping() }

// LoadConfig also lists this host's addresses, which can block behind a task that waits for swap.
func (h *Linux) LoadConfig() (config.Config, error) {
	_, c, err := config.Load()
	return c, err
}

// LoadRecord is part of Notes.
func (h *Linux) LoadRecord() (*machine.Report, error) {
	var record area.Record
	if err := h.roots.State().Load(h.id+area.RecordSuffix, &record); err != nil {
		return nil, err
	}
	h.record = record
	return record.Report(), nil
}

// SaveRecord writes nothing if the words have not changed.
func (h *Linux) SaveRecord(report *machine.Report) error {
	state, file, before := h.roots.State(), h.id+area.RecordSuffix, h.record
	h.record.Update(h.name, report)
	h.record.PID = os.Getpid()
	if report.Exited {
		h.record.PID = 0
	}
	h.saved = h.saved && state.Has(file)
	if h.saved && h.record == before {
		return nil
	}
	err := state.Save(file, h.record)
	if !h.saved {
		err = errors.Join(err, state.MakeRoom(file, recordRoom))
	}
	h.saved = err == nil
	return err
}
