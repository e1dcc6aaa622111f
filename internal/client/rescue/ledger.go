package rescue

import (
	"bytes"
	"encoding/json"
	"slices"
	"sync"
	"sync/atomic"

	"ramswap/internal/kernel/cgroup"
	"ramswap/internal/kernel/memory"
	"ramswap/internal/plumbing/runstate"
	"ramswap/internal/plumbing/size"
)

const (
	rescueRecord = "_rescue.json"
	rescueLock   = "_rescue.lock"
)

// Shared is the rescue's state. The reserve and the hold are host-wide, so all areas share it.
// Each change to the host is noted here before it is made, so that whoever comes after a crash can undo it.
type Shared struct {
	// Base is what the admin wants: as the host was before the first area, or as it has been set since.
	Base memory.Watermarks `json:"base"`
	// Known are the values that the sysctls may have with no word from the admin. A record of 0.2.0 has none.
	Known []memory.Watermarks `json:"known"`
	// HostReserve is the part of the reserve that grows with the host.
	HostReserve size.Bytes     `json:"host_reserve"`
	Channels    map[string]int `json:"channels"`
	Priorities  map[string]int `json:"priorities"`

	Stalled []string `json:"stalled"`
	// CalmSince is when the last stall ended.
	CalmSince runstate.Moment `json:"calm_since"`
	// Holding is set while the whole workload is held. Held may also have units that are near their own limit.
	Holding bool           `json:"holding"`
	Held    []cgroup.Group `json:"held"`
	// Logins are those that were open when a hold began. No other is held.
	Logins []cgroup.Group `json:"logins"`
	// Killers are the OOM daemons that we have frozen.
	Killers []cgroup.Group `json:"killers"`

	Eased []Eased `json:"eased"`
	// Lifting are the areas for whose pages the limits are lifted.
	Lifting []string `json:"lifting"`
}

// ReadShared needs no root.
func ReadShared(state runstate.Dir) (Shared, error) {
	shared := emptyShared()
	if err := state.Load(rescueRecord, &shared); err != nil {
		return emptyShared(), err
	}
	return shared, nil
}

// ledger changes the shared record. The rescue must go on if that cannot be read or saved, so it keeps a copy.
type ledger struct {
	state runstate.Dir
	// latest is what the last update left. Nothing in it is ever changed, so anyone may read it without waiting.
	latest atomic.Pointer[Shared]
	// unsaved is why the record is behind latest.
	unsaved atomic.Pointer[error]

	// These belong to the update that is running. damaged says that the record could not be read, with no copy at hand.
	updating sync.Mutex
	written  []byte
	damaged  bool
}

// view needs no file, but may not have what another area has changed.
func (l *ledger) view() *Shared {
	if shared := l.latest.Load(); shared != nil {
		return shared
	}
	return &nothingShared
}

var nothingShared Shared

// read returns a copy of the record, or of our own if that is newer or the only one.
func (l *ledger) read() (Shared, error) {
	shared, err := ReadShared(l.state)
	if own := l.latest.Load(); own != nil && (err != nil || l.unsaved.Load() != nil) {
		shared = emptyShared()
		_ = json.Unmarshal(encode(own), &shared) // it was made from one
	}
	return shared, err
}

func encode(shared *Shared) []byte {
	raw, _ := json.Marshal(shared) // it has only plain fields
	return raw
}

// update returns only the error of change. Its own failures are for trouble to tell.
func (l *ledger) update(change func(*Shared) error) error {
	l.updating.Lock()
	defer l.updating.Unlock()
	if unlock, err := l.state.Lock(rescueLock); err == nil {
		defer unlock()
	}
	shared, unreadable := l.read()
	if l.written, l.damaged = nil, unreadable != nil && l.latest.Load() == nil; unreadable == nil {
		l.written = encode(&shared)
	}
	err := change(&shared)
	l.note(&shared)
	l.latest.Store(&shared)
	return err
}

// note saves the record in the midst of an update.
func (l *ledger) note(shared *Shared) {
	raw := encode(shared)
	if bytes.Equal(raw, l.written) && l.unsaved.Load() == nil {
		return
	}
	if err := l.state.Save(rescueRecord, shared); err != nil {
		l.unsaved.Store(&err)
		return
	}
	l.written = raw
	l.unsaved.Store(nil)
}

// trouble is why the record is not up to date.
func (l *ledger) trouble() error {
	if err := l.unsaved.Load(); err != nil {
		return *err
	}
	return nil
}

// union is sorted, and has nothing twice.
func union[T ~string](list []T, more ...T) []T {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(list, more))))
}

func without(list []string, item string) []string {
	return slices.DeleteFunc(list, func(other string) bool { return other == item })
}

func emptyShared() Shared { return Shared{Channels: map[string]int{}, Priorities: map[string]int{}} }

// AnyStalled is also true if the record cannot be read.
func AnyStalled(state runstate.Dir) bool {
	shared, err := ReadShared(state)
	return err != nil || len(shared.Stalled) > 0
}
