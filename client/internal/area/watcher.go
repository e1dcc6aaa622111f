package area

import (
	"context"
	"errors"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"ramswap/internal/dm"
	"ramswap/internal/fault"
	"ramswap/internal/sabotage"
	"ramswap/internal/scsi"
	"ramswap/internal/systemd"
)

const (
	heartbeatInterval = 2 * time.Second
	// silenceLimit is well under the 20 s at which the kernel would reconnect by itself, with no rescue.
	silenceLimit = 8 * time.Second
	// shutdownPatience is how long a stall may last once the host is shutting down.
	shutdownPatience = 20 * time.Second
)

// These are the watcher's seams with the kernel.
type (
	queueControl interface {
		State() (dm.State, error)
		Pause(diskNumber string) error
		Resume(diskNumber string) error
		Fail(diskNumber string) error
	}
	linkControl interface {
		Running() (bool, error)
		Completed() uint64
		Reconnect() error
		StopReconnecting() error
	}
	rescueControl interface {
		BeginStall() error
		DuringStall() (acted bool, err error)
		Swapping() []string
		Recover() (done bool, err error)
		Leave() error
	}
)

// verdict is Active, Stalled or Lost, and why.
type verdict struct {
	state string
	why   error
}

// watcher notices a stall and runs the rescue. It uses only files that are open already, and waits for nobody.
type watcher struct {
	name       string
	journal    *systemd.Journal
	queue      queueControl
	diskNumber string
	rescue     rescueControl
	target     netip.AddrPort
	// Both are nil if the session was gone when the watch began.
	contact *contact
	link    linkControl
	// keys is held while a key is changed, so that none is registered after the owner has released it.
	keys *sync.Mutex

	// Shared with other goroutines.
	asked                                      atomic.Bool                 // the target wants its memory back
	staying                                    atomic.Pointer[fault.Error] // why it cannot have it
	victims                                    atomic.Pointer[[]string]
	current                                    atomic.Pointer[verdict]
	order                                      atomic.Pointer[fault.Error]
	giveUpAfter                                atomic.Int64
	hasPages, settled, shuttingDown, reconnect atomic.Bool
	reconnectAt                                atomic.Pointer[time.Time] // no reconnect starts before it
	changed                                    chan struct{}
	stalls                                     chan time.Time // when each began
	cancel                                     context.CancelFunc
	done                                       chan struct{}

	// The watch loop's own.
	lastSign, stalledAt time.Time
	completed           uint64
	lastError           string

	// The owner's own.
	lossRecorded bool
}

var (
	errLinkLost = fault.New(fault.LinkLost, "the target does not answer; nothing is lost, and programs that need swap wait").
			WithFix("bring back the target, or the cable to the same port; `ramswap-client doctor` looks for the cause, and `ramswap-client down --force` gives the pages up")
	errSessionRemoved = fault.New(fault.LinkLost, "the session was removed under live swap, so its pages cannot be reached").
				WithFix("run `ramswap-client down --force`, then `ramswap-client up`")
	errDiskGone = fault.New(fault.DiskGone, "the target restarted, or took the disk away").
			WithFix("restart the programs that died of SIGBUS; fresh swap follows by itself")
)

func (w *watcher) verdict() verdict { return *w.current.Load() }

func (w *watcher) decide(newState string, why error) {
	if next := (verdict{newState, why}); w.current.Load() == nil || next != w.verdict() {
		w.current.Store(&next)
		announce(w.changed, struct{}{})
	}
}

func announce[T any](to chan<- T, news T) {
	select {
	case to <- news:
	default:
	}
}

// abandon gives up the pages.
func (w *watcher) abandon(why *fault.Error) { w.order.CompareAndSwap(nil, why) }

// begin takes up where an earlier owner may have left the queue.
func (w *watcher) begin(found dm.State, stalledFor time.Duration, now time.Time) {
	w.changed, w.stalls, w.lastSign = make(chan struct{}, 1), make(chan time.Time, 1), now
	w.decide(Active, nil)
	if found.Failing {
		w.lose(fault.New(fault.Abandoned, "the swap was given up before this service restarted"))
	} else if found.Paused {
		w.stall(now.Add(-stalledFor))
		w.postponeReconnect(now)
	}
}

func (w *watcher) start(found dm.State, stalledFor time.Duration, publish func()) {
	w.begin(found, stalledFor, time.Now())
	ctx, cancel := context.WithCancel(context.Background())
	w.cancel, w.done = cancel, make(chan struct{})
	answers := make(chan error, 1)
	if w.contact != nil {
		go w.beat(ctx, answers)
		go w.prepareReconnects(ctx)
	}
	go w.watchForShutdown(ctx)
	go func() {
		for range w.changed {
			publish()
		}
	}()
	go func() {
		defer close(w.done)
		defer close(w.changed)
		ticker := time.NewTicker(pollInterval)
		defer ticker.Stop()
		for {
			select {
			case <-ctx.Done():
				return
			case answer := <-answers:
				w.hear(answer, time.Now())
			case <-ticker.C:
				w.tick(time.Now())
			}
		}
	}()
}

func (w *watcher) stop() {
	w.cancel()
	<-w.done
	w.contact.Close()
}

// awaitReserve returns once a rescue would have memory to spend.
func (w *watcher) awaitReserve(ctx context.Context) error {
	for ; ctx.Err() == nil; time.Sleep(pollInterval / 5) {
		if v := w.verdict(); v.state != Active || w.settled.Load() {
			return v.why
		}
	}
	return ctx.Err()
}

// watchForShutdown asks PID 1, because services may hang on swap long before our teardown is reached.
func (w *watcher) watchForShutdown(ctx context.Context) {
	for ; ctx.Err() == nil; time.Sleep(heartbeatInterval) {
		if w.verdict().state != Stalled {
			continue
		}
		if stopping, _ := systemd.Stopping(); stopping {
			w.shuttingDown.Store(true)
		}
	}
}

// try logs a failure, once, and goes on: a rescue with a step missing beats none.
func (w *watcher) try(err error) bool {
	if err != nil && err.Error() != w.lastError {
		w.lastError = err.Error()
		w.journal.Printf("%v", err)
	}
	return err == nil
}

func (w *watcher) hear(answer error, now time.Time) {
	switch current := w.verdict().state; {
	case current == Lost:
	case errors.Is(answer, scsi.ErrNoSuchLUN):
		w.lose(errDiskGone)
	case answer != nil:
	case current == Active:
		w.lastSign = now
	default:
		if running, _ := w.link.Running(); running && w.try(w.queue.Resume(w.diskNumber)) {
			w.try(w.link.StopReconnecting())
			w.lastSign = now
			w.journal.Printf("the target answers again after a stall of %s", now.Sub(w.stalledAt).Round(time.Second))
			w.decide(Active, nil)
		}
	}
}

func (w *watcher) tick(now time.Time) {
	if w.verdict().state == Lost {
		return
	}
	if why := w.order.Load(); why != nil {
		w.lose(why)
		return
	}
	if w.verdict().state == Active && !w.sound(now) {
		w.stall(now)
	}
	if w.verdict().state == Stalled {
		w.duringStall(now)
	} else if !w.settled.Load() {
		done, err := w.rescue.Recover()
		w.settled.Store(done)
		w.try(err)
	}
}

// sound counts finished I/O as a sign of life, since a heartbeat can wait long behind it.
func (w *watcher) sound(now time.Time) bool {
	if w.link == nil {
		return false
	}
	if completed := w.link.Completed(); completed != w.completed {
		w.completed, w.lastSign = completed, now
	}
	running, _ := w.link.Running()
	queueState, _ := w.queue.State()
	return running && !queueState.Paused && now.Sub(w.lastSign) < silenceLimit
}

func (w *watcher) stall(now time.Time) {
	if !sabotage.NoRescue {
		w.try(w.rescue.BeginStall())
		w.try(w.queue.Pause(w.diskNumber))
	}
	w.stalledAt = now
	w.settled.Store(false)
	w.reconnect.Store(true)
	w.postponeReconnect(now)
	w.decide(Stalled, errLinkLost)
	announce(w.stalls, now)
}

func (w *watcher) duringStall(now time.Time) {
	if why := w.reasonToGiveUp(now.Sub(w.stalledAt)); why != nil {
		w.lose(why)
		return
	}
	if sabotage.NoRescue {
		return
	}
	acted, err := w.rescue.DuringStall()
	if w.try(err); acted {
		w.journal.Printf("memory is short: holding the workload and releasing the rescue reserve")
	}
	if w.link == nil {
		w.decide(Stalled, errSessionRemoved)
	} else if _, err := w.link.Running(); err != nil {
		w.decide(Stalled, errSessionRemoved)
	} else if w.mayReconnect(now) {
		w.try(w.link.Reconnect())
	}
}

func (w *watcher) reasonToGiveUp(stalledFor time.Duration) error {
	switch limit := time.Duration(w.giveUpAfter.Load()); {
	case !w.hasPages.Load():
		return fault.New(fault.LinkLost, "the link broke before swapon").WithFix("check the cable and the target")
	case state.Has(w.name + forceSuffix):
		return fault.New(fault.Abandoned, "down --force was run while the target did not answer")
	case stalledFor >= shutdownPatience && (w.shuttingDown.Load() || state.Has(shutdownMark)):
		w.try(RequestShutdown())
		return fault.New(fault.Abandoned, "this host is shutting down, and the target does not answer")
	case limit > 0 && stalledFor >= limit:
		return fault.New(fault.Abandoned, "the target did not answer within give_up_after (%s)", limit)
	}
	return nil
}

// lose is final. If the queue cannot be failed, the next tick or heartbeat comes here again.
func (w *watcher) lose(why error) {
	// First, since those that die take their cgroups with them.
	if w.victims.Load() == nil {
		units := w.rescue.Swapping()
		w.victims.Store(&units)
	}
	if !w.try(w.queue.Fail(w.diskNumber)) {
		return
	}
	if w.link != nil {
		w.try(w.link.StopReconnecting())
	}
	w.decide(Lost, why)
	w.try(w.rescue.Leave())
}
