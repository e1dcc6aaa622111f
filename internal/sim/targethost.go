package sim

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"ramswap/internal/kernel/lio"
	kernelmemory "ramswap/internal/kernel/memory"
	"ramswap/internal/kernel/rdma"
	"ramswap/internal/kernel/scsi"
	"ramswap/internal/plumbing/address"
	"ramswap/internal/plumbing/runstate"
	"ramswap/internal/plumbing/sabotage"
	"ramswap/internal/plumbing/size"
	"ramswap/internal/target/host"
	"ramswap/internal/target/plan"
)

// targetHost is a target's kernel, as one of its processes sees it.
type targetHost struct {
	t *target
	*process
}

func (h targetHost) Now() runstate.Moment           { return runstate.Moment(h.w.now) }
func (h targetHost) Sleep(length time.Duration)     { h.w.running.sleep(length) }
func (h targetHost) Available() (size.Bytes, error) { return 4 * size.GiB, h.enter() }
func (h targetHost) Nodes() []kernelmemory.Node     { return nil }
func (h targetHost) ShrinkZFS() bool                { return false }
func (h targetHost) MakeRoom(string, int) error     { return nil }
func (h targetHost) Has(name string) bool           { return h.t.records[name] != nil }
func (h targetHost) Lock(name string) (func(), error) {
	h.w.running.until(func() bool { return !h.t.locks[name] })
	return h.TryLock(name)
}

func (h targetHost) TryLock(name string) (func(), error) {
	locks, held := h.t.locks, true
	if locks[name] {
		return nil, runstate.ErrLocked
	}
	locks[name] = true
	h.atDeath = append(h.atDeath, func() { locks[name] = locks[name] && !held })
	count := len(h.atDeath)
	return func() {
		if !h.dead {
			locks[name], held, h.atDeath = false, false, h.atDeath[:count-1]
		}
	}, nil
}

func (h targetHost) Load(name string, record any) error {
	if err := h.enter(); err != nil || h.t.records[name] == nil {
		return err
	}
	return json.Unmarshal(h.t.records[name], record)
}

func (h targetHost) Save(name string, record any) (err error) {
	if err = h.call(); err == nil {
		h.t.records[name], err = json.Marshal(record)
	}
	return err
}

func (h targetHost) SetMark(name string, marked bool) error {
	if marked {
		return h.Save(name, nil)
	}
	return h.Remove(name)
}

func (h targetHost) Remove(names ...string) error {
	for _, name := range names {
		delete(h.t.records, name)
	}
	return nil
}

func (h targetHost) Observe() (plan.Host, error) {
	exports, err := h.Exports()
	t := h.t
	seen := plan.Host{
		Memory: kernelmemory.Info{Total: 8 * size.GiB, Available: 4 * size.GiB}, PageSize: 4 * size.KiB, Service: t.port, Pinned: t.pinned,
		Disturbed: map[address.GUID]bool{t.port: t.disturbances != t.mended},
		Exports:   exports, Replaced: map[address.GUID]bool{t.port: t.tpg && t.boundTo != t.device},
	}
	if t.device != 0 {
		seen.Ports = []rdma.Port{{GID: address.GID{Prefix: address.DefaultPrefix, GUID: t.port}}}
	}
	return seen, err
}

func (h targetHost) NotePorts(host.Glimpse) error      { return h.enter() }
func (h targetHost) LoadModule(address.GUID) error     { return h.enter() }
func (h targetHost) StartSoftRoCE([]string) error      { return nil }
func (h targetHost) MendSoftRoCE() ([]string, error)   { return nil, nil }
func (h targetHost) KeepAddress(rdma.Port, bool) error { return nil }

// Glimpse sees neither the disk nor the ACL.
func (h targetHost) Glimpse() host.Glimpse {
	return host.Glimpse{Fingerprint: fmt.Sprint(h.t.device, h.t.tpg, h.t.enabled, h.t.disturbances)}
}

func (h targetHost) Exports() (map[address.GUID]lio.Export, error) {
	err := h.call()
	exports := map[address.GUID]lio.Export{}
	if t := h.t; t.tpg || t.hasNeighbour() {
		export := lio.Export{Port: t.port, Ours: t.tpg, Enabled: t.enabled, Neighbours: t.neighbours(), ACLs: map[address.InitiatorID]string{}}
		if t.admitted {
			export.ACLs[clientID] = ""
		}
		export.LUNs = map[address.InitiatorID][]uint64{}
		for _, d := range t.disks() {
			if d.shown {
				export.ACLs[clientID], export.Connected = ClientName, map[address.InitiatorID]bool{clientID: true}
				export.LUNs[clientID] = append(export.LUNs[clientID], d.label.LUN)
			}
		}
		exports[t.port] = export
	}
	return exports, err
}

func (h targetHost) Disks() ([]lio.Disk, error) {
	found, err := h.Disk(ClientName)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return []lio.Disk{found}, nil
}

// Lab: "crash: the client is reset". A key outlasts its session.
func (h targetHost) Disk(name string) (lio.Disk, error) {
	if err := h.call(); err != nil {
		return lio.Disk{}, err
	} else if h.t.lending == 0 {
		return lio.Disk{}, fs.ErrNotExist
	}
	var pieces []lio.Piece
	for _, d := range h.t.disks() {
		found := lio.Piece{Place: d.place, Size: d.size, Label: d.label, Closing: d.closing, KeyChanges: d.generation}
		found.Traffic = lio.Traffic{Commands: d.commands, Read: size.Bytes(d.reads) * pageSize}
		for _, key := range d.keys {
			if answer, _ := scsi.AnswerOf(key, uint64(clientPort)); key != 0 {
				found.Users, found.Staying = []address.InitiatorID{clientID}, cmp.Or(found.Staying, answer)
			}
		}
		pieces = append(pieces, found)
	}
	return lio.Join(name, pieces...), nil
}

func (h targetHost) SetClosing(_ string, place scsi.Piece, closing bool) error {
	if err := h.call(); err != nil {
		return err
	} else if h.t.in(place) == nil {
		return fs.ErrNotExist
	}
	h.t.in(place).closing = closing
	return nil
}

// Allocate runs on a goroutine of the runner's while that waits, so it cannot give up its turn.
// Lab: "control: a fixed LUN corrupts". New memory reads as zeros.
func (h targetHost) Allocate(step plan.Step) error {
	t := h.t
	if t.in(step.Piece.Place) != nil {
		return fs.ErrExist
	}
	label := lio.Label{LUN: h.w.serial(), Owners: step.Owners}
	if sabotage.Without(sabotage.LUNFence) {
		label.LUN = step.Piece.Place.LUN(0)
	}
	if t.lending == 0 {
		t.lending, t.forgetful = h.w.serial(), false
	}
	free := slices.IndexFunc(t.pieces[:], func(d disk) bool { return d.label.LUN == 0 })
	t.pieces[free] = disk{place: step.Piece.Place, size: step.Piece.Size, label: label}
	return nil
}

func (h targetHost) Take(step plan.Step) error {
	t := h.t
	if err := h.call(); err != nil {
		return err
	}
	switch step.Action {
	case plan.Pin:
		t.pinned = step.GUID
	case plan.Open:
		if t.device == 0 {
			return fs.ErrInvalid
		}
		t.tpg, t.boundTo = true, t.device
	case plan.Grant:
		if !t.tpg || t.in(step.Piece.Place) == nil {
			return fs.ErrNotExist
		}
		t.admitted, t.in(step.Piece.Place).shown = true, true
	case plan.Enable:
		t.enabled, t.shut, t.mended = t.tpg, t.shut && !t.tpg, t.disturbances
	case plan.Hold:
		t.shut = true
	case plan.Revive:
		t.shut = t.shut && !t.neighbourIsLive()
	case plan.Revoke:
		t.revoke()
	case plan.Unbind:
		t.removeTPG()
	default:
		h.w.violate("the model has no step %q", step)
	}
	return nil
}

func (h targetHost) Change(change plan.Change) error {
	t := h.t
	if err := h.call(); err != nil {
		return err
	}
	t.w.checkTakingAway(t, change)
	switch change.Kind {
	case plan.Unmap:
		t.unmap()
	case plan.RemoveACL:
		t.revoke()
	case plan.ClosePort:
		t.closePort()
	case plan.RemoveTPG:
		t.removeTPG()
	default:
		if d := t.in(change.Piece.Place); d != nil {
			*d = disk{}
		}
		if len(t.disks()) == 0 {
			t.lending = 0
		}
	}
	return nil
}

// Lab: "devices: removed and added". Unmapping clears the key, and does not count as a change to the keys.
func (t *target) unmap() {
	for _, d := range t.disks() {
		d.shown, d.keys, d.holder = false, [cables]uint64{}, 0
	}
	t.strays = [cables][]func(){}
}

func (t *target) revoke() {
	t.unmap()
	t.admitted = false
	t.closeConnections()
}

func (t *target) removeTPG() {
	t.revoke()
	t.tpg, t.enabled, t.shut = false, false, t.shut || t.boundTo == t.device
	if t.dieAtRemoval {
		t.hazards.killIn, t.dieAtRemoval = 1, false
	}
}
