package guard

import (
	"errors"
	"fmt"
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
	releasedMinFree       = 4 * size.MiB
	// holdPatience bounds the wait for a hold, which needs locks that a stuck task may have.
	holdPatience = 2 * time.Second
	// retakePatience bounds the steps by which the reserve is taken back.
	retakePatience = 3 * time.Second
)

// Shared is the rescue's state. The reserve and the hold are host-wide, so all areas share it.
type Shared struct {
	// Base is as the host was before the first area.
	Base     memory.Watermarks `json:"base"`
	Channels map[string]int    `json:"channels"`
	Stalled  []string          `json:"stalled"`
	// Holding is set while the whole workload is held. Held may also have units that are near their own limit.
	Holding bool           `json:"holding"`
	Held    []cgroup.Group `json:"held"`
	Eased   []Eased        `json:"eased"`
}

// ReadShared needs no root.
func ReadShared() (Shared, error) { return readShared(runstate.Client) }

func readShared(state runstate.Dir) (Shared, error) {
	shared := Shared{Channels: map[string]int{}}
	err := state.Load(rescueRecord, &shared)
	return shared, err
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

// normal is the base with the reserve on top.
func (s Shared) normal() memory.Watermarks {
	s.Base.MinFree += s.Reserve()
	return s.Base
}

type memoryControl interface {
	Info() (memory.Info, error)
	Watermarks() (memory.Watermarks, error)
	SetWatermarks(memory.Watermarks) error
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
	base, reserve      size.Bytes
	released           bool
	retakeBy, nextScan time.Time
	keeper             chan struct{}
	// latest closes when the last hurried update ends, which the next must wait for.
	latest chan struct{}
}

// NewRescue opens what the rescue will need.
func NewRescue(area string) (*Rescue, error) {
	control, err := memory.OpenControl()
	if err != nil {
		return nil, err
	}
	dropCache, err := startCacheDropper()
	return &Rescue{area: area, memory: control, state: runstate.Client, cgroups: cgroup.Host, dropCache: dropCache, keeper: make(chan struct{}, 1)}, err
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
	before := fmt.Sprint(shared)
	if err = change(&shared); fmt.Sprint(shared) == before {
		return err
	}
	return errors.Join(err, r.state.Save(rescueRecord, shared))
}

var errSlow = errors.New("the rescue's bookkeeping is slow, so it goes on without")

// hurry is update for a caller that must not get stuck.
func (r *Rescue) hurry(change func(*Shared) error) error {
	previous, finished, result := r.latest, make(chan struct{}), make(chan error, 1)
	r.latest = finished
	go func() {
		defer close(finished)
		if previous != nil {
			<-previous
		}
		result <- r.update(change)
	}()
	select {
	case err := <-result:
		return err
	case <-time.After(holdPatience):
		return errSlow
	}
}

// idle reports whether every hurried update has ended.
func (r *Rescue) idle() bool {
	select {
	case <-r.latest:
		return true
	default:
		return r.latest == nil
	}
}

// calmly is update for a caller that can wait.
func (r *Rescue) calmly(change func(*Shared) error) error {
	if r.latest != nil {
		<-r.latest
	}
	return r.update(change)
}

// Join adds the area's channels to the reserve. Recover then takes it.
func (r *Rescue) Join(channels int) error {
	return r.calmly(func(shared *Shared) (err error) {
		if len(shared.Channels) == 0 {
			if shared.Base, err = r.memory.Watermarks(); err != nil {
				return err
			}
		}
		shared.Channels[r.area] = max(channels, 1)
		r.base, r.reserve, r.released = shared.Base.MinFree, shared.Reserve(), shared.Holding
		// An earlier owner may have been killed between noting a unit and freezing it.
		return r.freeze(shared)
	})
}

// DuringStall holds the workload and releases the reserve once memory is short. Call it again and again,
// after BeginStall. It reports whether this call did so.
func (r *Rescue) DuringStall() (acted bool, err error) {
	err = r.scanLimits()
	info, unknown := r.memory.Info()
	// The base itself would not do. On a large host kswapd would still be short of its goal, and would spend
	// the reserve on queueing writes. So would any later reclaim that tried to swap.
	lowered := memory.Watermarks{MinFree: min(r.base, releasedMinFree), Scale: 1, Swappiness: 0}
	switch {
	case r.released:
		// One ssh login would fill all that was released with page cache.
		if short := (lowered.MinFree+r.base+r.reserve)/2 - info.Free; short > 0 {
			r.makeRoom(short, info)
			err = errors.Join(err, r.memory.SetWatermarks(lowered))
		}
		return false, errors.Join(err, unknown)
	case unknown == nil && info.Available-info.Dirty >= 2*r.reserve:
		r.makeRoom(2*r.reserve-info.Spare(), info)
		return false, err
	}
	r.released = true
	return true, errors.Join(err, r.hurry(r.hold), r.memory.SetWatermarks(lowered))
}

// makeRoom drops page cache, since the kernel's own reclaim can get stuck on swap before it comes to that.
func (r *Rescue) makeRoom(short size.Bytes, info memory.Info) {
	if amount := min(max(short, size.MiB), info.CleanCache()/2); short > 0 && amount > 0 {
		r.dropCache(amount)
	}
}

// Recover takes the reserve back by one step, and thaws after the last. Call it until it is done.
// While another area is stalled, that is left to the other.
func (r *Rescue) Recover() (done bool, err error) {
	if r.released = false; r.retakeBy.IsZero() {
		r.retakeBy = time.Now().Add(retakePatience)
	}
	hurried, finished := time.Now().After(r.retakeBy), make(chan struct{})
	err = r.hurry(func(shared *Shared) error {
		if shared.Stalled = without(shared.Stalled, r.area); len(shared.Stalled) == 0 {
			if full, err := r.retake(shared.normal(), hurried); err != nil || !full {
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
		r.wakeKeeper()
		return true, err
	default:
		return false, err
	}
}

// retake keeps the watermark under the free memory, or the link's own allocations would fail.
func (r *Rescue) retake(wanted memory.Watermarks, hurried bool) (full bool, err error) {
	current, err := r.memory.Watermarks()
	if err != nil || current.MinFree >= wanted.MinFree {
		return true, err
	}
	info, err := r.memory.Info()
	if err != nil {
		return false, err
	}
	next := wanted
	if !hurried {
		next.MinFree = min(wanted.MinFree, max(current.MinFree, info.Free*9/10))
	}
	return next == wanted, r.memory.SetWatermarks(next)
}

// Leave ends the area's part. The last area puts the host back as it was.
func (r *Rescue) Leave() error {
	r.released = false
	defer r.wakeKeeper()
	return r.calmly(func(shared *Shared) error {
		if _, joined := shared.Channels[r.area]; !joined {
			return nil
		}
		shared.Stalled = without(shared.Stalled, r.area)
		delete(shared.Channels, r.area)
		if len(shared.Stalled) > 0 {
			return nil
		}
		return errors.Join(r.memory.SetWatermarks(shared.normal()), r.thaw(shared))
	})
}
