package sim

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"ramswap/internal/client/area"
	"ramswap/internal/client/config"
	"ramswap/internal/client/machine"
	"ramswap/internal/client/stamp"
	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/size"
)

const (
	reserve = 32 * size.MiB
)

var (
	errBusy     = errors.New("device or resource busy")
	errNotFound = errors.New("no such device")
	errNoRoom   = fault.New(fault.PagesDoNotFit, "the pages do not fit")
)

// clientHost is the client's kernel, as one owner sees it. This file has the swap and the host as a whole.
type clientHost struct {
	*client
	owner *owner
	// The rest is what the real one keeps in memory.
	loaded      area.Record
	ledgers     [machine.Slots]*stamp.Ledger
	interrupted [machine.Sites]bool
	inLedger    bool
}

func (h *clientHost) call() error { return h.owner.call() }

// do is a call that makes one change.
func (h *clientHost) do(change func()) error {
	err := h.call()
	if err == nil {
		change()
	}
	return err
}

func (h *clientHost) Now() machine.Time    { return h.w.now }
func (h *clientHost) MarksVersion() int64  { return h.marksVersion }
func (h *clientHost) ReserveDrifted() bool { return h.drifted }
func (h *clientHost) DropCache(size.Bytes) {}

func (h *clientHost) Memory() (machine.Memory, error) {
	if err := h.owner.enter(); err != nil || !h.inLedger {
		return machine.Memory{}, err
	}
	free := 20 * reserve
	if h.swap.shortAt != 0 {
		free = reserve / 2
	}
	return machine.Memory{
		Known: true, Available: free, Spare: free, Usable: free, Headroom: free, CleanCache: free / 4, Reserve: reserve, Floor: reserve, Holding: h.held,
	}, nil
}

func (h *clientHost) ReleaseReserve() error {
	err := h.owner.enter()
	h.released = h.released || err == nil && h.inLedger
	return err
}

func (h *clientHost) Marks() (machine.Marks, error) {
	err := h.call()
	h.marks.NoRecord = h.record == nil
	return h.marks, err
}

func (h *clientHost) SetMark(mark machine.Mark, there bool) error {
	return h.do(func() {
		h.setMarks(func(m *machine.Marks) {
			*[...]*bool{machine.DownMark: &m.Down, machine.WakeMark: &m.Wake, machine.ShutdownMark: &m.Shutdown}[mark] = there
		})
	})
}

func (h *clientHost) Stopping() (bool, error) {
	err := h.call()
	return h.stopping && err == nil, err
}

func (h *clientHost) LoadConfig() (config.Config, error) {
	err := h.call()
	if h.configBroken {
		err = fault.Input("not valid TOML").At("client.toml:1")
	}
	c := h.config()
	c.GiveUpAfter = h.giveUpAfter
	return c, err
}

func (h *clientHost) LoadRecord() (*machine.Report, error) {
	if err := h.call(); err != nil {
		return nil, err
	}
	if h.record != nil {
		h.loaded = *h.record
	}
	return h.loaded.Report(), nil
}

func (h *clientHost) SaveRecord(report *machine.Report) error {
	h.loaded.Update(h.swapName, report)
	return h.do(func() {
		saved := h.loaded
		h.record = &saved
	})
}

func (h *clientHost) Survey(known string) (machine.Survey, error) {
	if err := h.call(); err != nil {
		return machine.Survey{}, err
	}
	survey, device := machine.Survey{On: machine.No, Claimed: machine.No}, h.swap.device()
	if h.swap.on && (known == device || !h.mapsHidden) {
		survey = machine.Survey{
			On: machine.Yes, Device: device, Used: size.Bytes(h.swap.used()) * 4 * size.KiB, Priority: h.swap.priority, Areas: 1,
			Fits: machine.Known(h.fits()), Roomy: machine.Known(h.swap.shortAt == 0),
		}
	}
	if survey.On == machine.Yes && known == device {
		return survey, nil
	}
	for slot := range h.queues {
		survey.Queues[slot] = h.queue(slot) != nil
	}
	for site := range h.sessions {
		survey.Sessions[site] = h.session(site) != nil
	}
	if survey.Encrypted = h.encrypted; h.mapsHidden {
		return survey, nil
	}
	for i, in := range h.swap.parts {
		if i == 0 {
			survey.Start, survey.Size = size.Bytes(in.from)*pageSize, size.Bytes(in.to)*pageSize
		}
		if in.on {
			survey.End, survey.Gap = size.Bytes(in.to)*pageSize, slices.ContainsFunc(h.swap.parts[:i], func(in *part) bool { return !in.on })
		}
	}
	if h.array != nil {
		survey.Members, survey.Size = h.array.copies, h.array.size
	}
	return survey, nil
}

func (h *clientHost) Prepare(config.Area) error { return h.call() }

func (h *clientHost) RaiseLayers(declared config.Area, members [machine.Slots]bool, length size.Bytes) error {
	if err := h.call(); err != nil {
		return err
	}
	if h.array != nil || h.hasHead {
		return errBusy
	}
	a := &array{c: h.client, copies: len(declared.Targets), size: length, frozen: true}
	for slot, initial := range members {
		if q := h.queue(slot); initial && (q == nil || q.size < length) {
			return errNotFound
		} else if initial {
			a.members = append(a.members, &member{queue: q, placed: true, inSync: true, writeMostly: q.session.target.local})
		}
	}
	if h.swap.parts = []*part{{to: pagesIn(length)}}; declared.Mirrored() {
		h.array = a
	}
	return h.do(func() { h.hasHead = declared.Stacked() })
}

func (h *clientHost) Format() error {
	if err := h.call(); err != nil {
		return err
	} else if !h.hasTop() || h.mapsHidden {
		return errNotFound
	}
	h.w.checkFormat()
	ended, written := false, false
	h.write(0, func(_ uint64, good bool) { ended, written = true, good })
	if h.w.running.until(func() bool { return ended }); !written {
		return errInjected
	}
	return nil
}

func (h *clientHost) SwapOn(priority int) (string, error) {
	switch err := h.call(); {
	case err != nil:
		return "", err
	case !h.hasTop() || h.mapsHidden || len(h.carriers()) == 0:
		return "", errNotFound
	}
	h.w.checkSwapOn()
	h.swapons++
	h.swap.on, h.swap.parts[0].on, h.swap.priority, h.swap.instance = true, true, priority, h.w.serial()
	return h.swap.device(), h.call()
}

func (h *clientHost) CheckFit(_ bool, below, extra size.Bytes) error {
	err := h.call()
	if err == nil && !h.fitsBeside(cmp.Or(pagesIn(below), pages), extra) {
		return errNoRoom
	}
	return err
}

// Lab: "upkeep: down with no room". The OOM killer takes the swapoff, and the swap stays on.
func (h *clientHost) SwapOff() error {
	s := h.swap
	switch err := h.call(); {
	case err != nil:
		return err
	case !s.on || h.mapsHidden:
		return errNotFound
	case !h.fits() && len(h.carriers()) > 0:
		return errNoRoom
	}
	h.w.checkSwapOff()
	s.leaving++
	defer func() { s.leaving-- }()
	h.w.running.until(func() bool { return h.swapOff(pages) })
	return h.call()
}

func (h *clientHost) Claimed() (bool, error) {
	err := h.call()
	return h.swap.on && !h.mapsHidden, err
}

func (h *clientHost) FailUnclaimedQueues() (bool, error) {
	if claimed, err := h.Claimed(); claimed || err != nil {
		return claimed, err
	}
	for slot := range h.queues {
		if q := h.queue(slot); q != nil {
			h.fail(q)
		}
	}
	return false, h.call()
}

func (h *clientHost) RemoveLayers() error {
	switch err := h.call(); {
	case err != nil || h.mapsHidden:
		return err
	case h.swap.on && h.hasHead:
		return errBusy
	}
	h.hasHead, h.scaffold, h.swap.parts = false, nil, slices.DeleteFunc(h.swap.parts, func(in *part) bool { return !in.on })
	if err := h.call(); err != nil || h.array == nil {
		return err
	}
	if slices.ContainsFunc(h.array.members, func(m *member) bool { return m.queue.inFlight > 0 }) {
		return errBusy
	}
	h.array = nil
	return nil
}

func (h *clientHost) Victims(string) *machine.Victims {
	h.owner.delay()
	return &machine.Victims{Units: []string{"job.service"}, Used: size.Bytes(h.swap.used()) * 4 * size.KiB}
}

func (h *clientHost) JoinRescue(int) error {
	return h.do(func() { h.joined, h.inLedger = true, true })
}

func (h *clientHost) NotePriority(int) error { return h.call() }
func (h *clientHost) LiftLimits() error      { return h.do(func() { h.lifted = true }) }
func (h *clientHost) RestoreLimits() error   { return h.do(func() { h.lifted = false }) }

func (h *clientHost) ScanUnits() error {
	return h.do(func() { h.eased, h.released = true, h.held })
}

func (h *clientHost) HoldWorkload() error {
	return h.do(func() { h.held, h.released = true, true })
}

func (h *clientHost) RecoverReserve(atOnce bool) (done bool, err error) {
	err = h.do(func() {
		h.eased, h.released, h.drifted = false, false, false
		done = atOnce || h.swap.shortAt == 0
		h.held = h.held && !done
	})
	return done, err
}

func (h *clientHost) LeaveRescue() error {
	return h.do(func() { h.joined, h.inLedger, h.eased, h.held, h.released = false, false, false, false, false })
}

func (h *clientHost) ApplySettings(*config.Config) error {
	// Keeping PID 1 out of swap takes a daemon-reexec.
	if !h.protected {
		h.w.running.sleep(h.w.between(0, 3*time.Second))
	}
	return h.do(func() { h.protected = true })
}

func (h *clientHost) ApplyProfile(*config.Config) { h.owner.delay() }
func (h *clientHost) LeaveProfile()               { h.owner.delay() }
func (h *clientHost) PinFiles()                   { h.owner.delay() }
func (h *clientHost) VetoHibernation() error      { return h.call() }

func (h *clientHost) RestoreHost(atShutdown bool) error {
	return h.do(func() { h.protected, h.lifted = h.protected && atShutdown, h.lifted && atShutdown })
}
