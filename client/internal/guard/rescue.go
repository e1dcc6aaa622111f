package guard

import (
	"errors"
	"slices"
	"time"

	"ramswap/internal/cgroup"
	"ramswap/internal/memory"
	"ramswap/internal/runstate"
	"ramswap/internal/size"
)

const (
	rescueRecord = "_rescue.json"
	rescueLock   = "_rescue.lock"

	firstChannelReserve   = 28 * size.MiB
	furtherChannelReserve = 4 * size.MiB
	// holdPatience bounds the wait for a hold, which needs locks that a stuck task may have.
	holdPatience = 2 * time.Second
	// retakePatience bounds the steps by which the reserve is taken back.
	retakePatience = 10 * time.Second
)

// Shared is the rescue's state. The reserve and the hold are host-wide, so all areas share it.
type Shared struct {
	// Base is vm.min_free_kbytes as it was before the first area.
	Base     size.Bytes     `json:"base"`
	Channels map[string]int `json:"channels"`
	Stalled  []string       `json:"stalled"`
	// Holding is set from when Held is frozen until it is thawed.
	Holding bool           `json:"holding"`
	Held    []cgroup.Group `json:"held"`
}

// ReadShared needs no root.
func ReadShared() (Shared, error) { return readShared(runstate.Client) }

func readShared(state runstate.Dir) (Shared, error) {
	shared := Shared{Channels: map[string]int{}}
	return shared, state.Load(rescueRecord, &shared)
}

// Reserve is the free memory that is kept for reconnecting.
func (s Shared) Reserve() size.Bytes {
	channels := 0
	for _, count := range s.Channels {
		channels += count
	}
	if channels == 0 {
		return 0
	}
	return firstChannelReserve + size.Bytes(channels-1)*furtherChannelReserve
}

type memoryControl interface {
	Info() (memory.Info, error)
	MinFree() (size.Bytes, error)
	SetMinFree(size.Bytes) error
}

// Rescue is one area's part in the rescue. A reconnect allocates memory, and reclaim would write to the
// very swap that is away. So the host keeps a reserve, and holds its workload while it spends that.
type Rescue struct {
	area    string
	memory  memoryControl
	state   runstate.Dir
	cgroups cgroup.Tree
	// dropCache starts to free that much page cache, and does not wait.
	dropCache func(size.Bytes)
	// These are copies, so that the reserve can be released with no file to open.
	base, reserve     size.Bytes
	stalled, released bool
	retakeBy          time.Time
	// late is an update that outlasted its patience, and must end before the next begins.
	late chan error
}

// NewRescue opens what the rescue will need.
func NewRescue(area string) (*Rescue, error) {
	control, err := memory.OpenControl()
	if err != nil {
		return nil, err
	}
	dropCache, err := startCacheDropper()
	return &Rescue{area: area, memory: control, state: runstate.Client, cgroups: cgroup.Host, dropCache: dropCache}, err
}

func (r *Rescue) update(change func(*Shared) error) error {
	unlock, err := r.state.Lock(rescueLock)
	if err != nil {
		return err
	}
	defer unlock()
	shared, err := readShared(r.state)
	if err != nil {
		return err
	}
	return errors.Join(change(&shared), r.state.Save(rescueRecord, shared))
}

var errSlow = errors.New("the rescue's bookkeeping is slow, so it goes on without")

// hurry is update for a caller that must not get stuck.
func (r *Rescue) hurry(change func(*Shared) error) error {
	previous, done := r.late, make(chan error, 1)
	go func() {
		if previous != nil {
			_ = <-previous // its caller has moved on
		}
		done <- r.update(change)
	}()
	select {
	case err := <-done:
		r.late = nil
		return err
	case <-time.After(holdPatience):
		r.late = done
		return errSlow
	}
}

// calmly is update for a caller that can wait.
func (r *Rescue) calmly(change func(*Shared) error) error {
	if r.late != nil {
		_ = <-r.late // its caller has moved on
		r.late = nil
	}
	return r.update(change)
}

// Join adds the area's channels to the reserve. Recover then takes it.
func (r *Rescue) Join(channels int) error {
	return r.calmly(func(shared *Shared) (err error) {
		if len(shared.Channels) == 0 {
			if shared.Base, err = r.memory.MinFree(); err != nil {
				return err
			}
		}
		shared.Channels[r.area] = max(channels, 1)
		r.base, r.reserve = shared.Base, shared.Reserve()
		return nil
	})
}

// DuringStall holds the workload and releases the reserve once memory is short. Call it again and again.
// It reports whether this call did so.
func (r *Rescue) DuringStall() (acted bool, err error) {
	if !r.stalled {
		r.stalled, r.retakeBy = true, time.Time{}
		err = r.hurry(func(shared *Shared) error {
			shared.Stalled = with(shared.Stalled, r.area)
			return nil
		})
	}
	info, unknown := r.memory.Info()
	if r.released {
		return false, errors.Join(err, unknown, r.topUp(info))
	}
	if unknown == nil && info.Available >= 2*r.reserve {
		return false, err
	}
	r.released = true
	return true, errors.Join(err, r.hurry(r.hold), r.memory.SetMinFree(r.base))
}

// topUp keeps part of the released reserve free. One ssh login fills it all with page cache, and the
// kernel's own reclaim then gets stuck on swap before it has dropped any.
func (r *Rescue) topUp(info memory.Info) error {
	short := r.base + r.reserve/2 - info.Free
	if short <= 0 {
		return nil
	}
	if amount := min(max(short, size.MiB), info.CleanCache()/2); amount > 0 {
		r.dropCache(amount)
	}
	// Writing it again undoes the kernel's boost of the watermark.
	return r.memory.SetMinFree(r.base)
}

func (r *Rescue) hold(shared *Shared) error {
	if !shared.Holding {
		var record essentials
		if err := r.state.Load(essentialRecord, &record); err != nil {
			return err
		}
		essential := slices.Concat(alwaysEssential, record.Units)
		shared.Holding, shared.Held = true, r.cgroups.Running(func(g cgroup.Group) bool { return spared(g, essential) })
		// Saved first, so that whoever comes after a crash knows what to thaw.
		if err := r.state.Save(rescueRecord, shared); err != nil {
			return err
		}
	}
	var errs []error
	for _, group := range shared.Held {
		errs = append(errs, r.cgroups.Freeze(group))
	}
	return errors.Join(errs...)
}

func (r *Rescue) thaw(shared *Shared) error {
	var errs []error
	shared.Held = slices.DeleteFunc(shared.Held, func(group cgroup.Group) bool {
		err := r.cgroups.Thaw(group)
		errs = append(errs, err)
		return err == nil
	})
	shared.Holding = len(shared.Held) > 0
	return errors.Join(errs...)
}

// Recover takes the reserve back by one step, and thaws after the last. Call it until it is done.
// While another area is stalled, that is left to the other.
func (r *Rescue) Recover() (done bool, err error) {
	if r.stalled, r.released = false, false; r.retakeBy.IsZero() {
		r.retakeBy = time.Now().Add(retakePatience)
	}
	hurried, finished := time.Now().After(r.retakeBy), make(chan struct{})
	err = r.hurry(func(shared *Shared) error {
		if shared.Stalled = without(shared.Stalled, r.area); len(shared.Stalled) == 0 {
			if full, err := r.retake(shared.Base+shared.Reserve(), hurried); err != nil || !full {
				return err
			}
			if err := r.thaw(shared); err != nil {
				return err
			}
		}
		close(finished)
		return nil
	})
	select {
	case <-finished:
		r.retakeBy = time.Time{}
		return true, err
	default:
		return false, err
	}
}

// retake keeps the watermark under the free memory, or the link's own allocations would fail.
func (r *Rescue) retake(wanted size.Bytes, hurried bool) (full bool, err error) {
	current, err := r.memory.MinFree()
	if err != nil || current >= wanted {
		return true, err
	}
	info, err := r.memory.Info()
	if err != nil {
		return false, err
	}
	next := min(wanted, max(current, info.Free*9/10))
	if hurried {
		next = wanted
	}
	return next == wanted, r.memory.SetMinFree(next)
}

// Leave ends the area's part. The last area puts the host back as it was.
func (r *Rescue) Leave() error {
	r.stalled, r.released = false, false
	return r.calmly(func(shared *Shared) error {
		if _, joined := shared.Channels[r.area]; !joined {
			return nil
		}
		shared.Stalled = without(shared.Stalled, r.area)
		delete(shared.Channels, r.area)
		if len(shared.Stalled) > 0 {
			return nil
		}
		return errors.Join(r.memory.SetMinFree(shared.Base+shared.Reserve()), r.thaw(shared))
	})
}
