package area

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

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
	// roomDelay lets the rescue drop page cache, which it only starts.
	roomDelay = 2 * pollInterval
)

type rescueControl interface {
	BeginStall() error
	DuringStall() (acted bool, err error)
	Swapping() []string
	Recover() (done bool, err error)
	Leave() error
}

// verdict is Active, Stalled or Lost, and why.
type verdict struct {
	state string
	why   error
}

// watcher notices a stall and runs the rescue. It uses only files that are open already, and waits for nobody.
// It alone pauses, resumes and fails the queues of live swap.
type watcher struct {
	name    string
	journal *systemd.Journal
	rescue  rescueControl

	// Shared with other goroutines.
	roster                          atomic.Pointer[[]*leg]
	rosterChange                    sync.Mutex
	victims                         atomic.Pointer[[]string]
	current                         atomic.Pointer[verdict]
	order                           atomic.Pointer[fault.Error]
	giveUpAfter                     atomic.Int64
	hasPages, settled, shuttingDown atomic.Bool
	// wantsRoom runs the rescue with no stall, and hasRoom says that it has had its effect.
	wantsRoom, hasRoom atomic.Bool
	changed            chan struct{}
	answers            chan heard
	cancel             context.CancelFunc
	done               chan struct{}

	// The watch loop's own. rescuedAt is zero unless the rescue is under way.
	stalledAt, rescuedAt time.Time
	lastError            string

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
	errGivenUp   = fault.New(fault.Abandoned, "the swap was given up before this service restarted")
	errNoneWhole = fault.New(fault.DiskGone, "no whole copy is left").WithFix("`journalctl -k` says why; fresh swap follows by itself")
)

func (w *watcher) verdict() verdict { return *w.current.Load() }

func (w *watcher) legs() []*leg { return *w.roster.Load() }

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

// begin takes up where an earlier owner may have left the queues.
func (w *watcher) begin(legs []*leg, stalledFor time.Duration, now time.Time) {
	w.changed, w.answers = make(chan struct{}, 1), make(chan heard, 1)
	w.stalledAt = now
	w.roster.Store(&legs)
	w.decide(Active, nil)
	for _, l := range legs {
		if l.stalls, l.lastSign = make(chan time.Time, 1), now; l.found.Failing {
			l.dropped.Store(errDroppedBefore)
			l.clogged = true
		} else if l.found.Paused {
			w.stall(l, now.Add(-stalledFor))
			l.postponeReconnect(now)
		}
	}
	if !slices.ContainsFunc(legs, (*leg).whole) {
		w.lose(errGivenUp)
	}
}

func (w *watcher) start(legs []*leg, stalledFor time.Duration, publish func()) {
	w.begin(legs, stalledFor, time.Now())
	ctx, cancel := context.WithCancel(context.Background())
	w.cancel, w.done = cancel, make(chan struct{})
	for _, l := range legs {
		w.listen(l)
	}
	go w.watchForShutdown(ctx)
	go func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-w.changed:
				publish()
			}
		}
	}()
	go func() {
		defer close(w.done)
		ticker := time.NewTicker(pollInterval)
		defer ticker.Stop()
		for {
			select {
			case <-ctx.Done():
				return
			case answer := <-w.answers:
				w.hear(answer, time.Now())
			case <-ticker.C:
				w.tick(time.Now())
			}
		}
	}()
}

// listen goes on until the leg is closed.
func (w *watcher) listen(l *leg) {
	if l.contact != nil {
		ctx, cancel := context.WithCancel(context.Background())
		l.cancel = cancel
		go l.beat(ctx, w.answers)
		go l.prepareReconnects(ctx, w.journal)
	}
}

// add watches a leg that has just logged in.
func (w *watcher) add(l *leg, now time.Time) {
	l.stalls, l.lastSign = make(chan time.Time, 1), now
	w.changeRoster(func(legs []*leg) []*leg { return append(legs, l) })
	w.listen(l)
}

func (w *watcher) forget(l *leg) {
	w.changeRoster(func(legs []*leg) []*leg { return slices.DeleteFunc(legs, func(other *leg) bool { return other == l }) })
}

func (w *watcher) changeRoster(change func([]*leg) []*leg) {
	w.rosterChange.Lock()
	defer w.rosterChange.Unlock()
	legs := change(slices.Clone(w.legs()))
	w.roster.Store(&legs)
}

func (w *watcher) stop() {
	w.cancel()
	<-w.done
}

// awaitReserve returns once a rescue would have memory to spend.
func (w *watcher) awaitReserve(ctx context.Context) error {
	for ; ctx.Err() == nil; time.Sleep(pollInterval / 5) {
		if v := w.verdict(); v.state == Lost || v.state == Active && w.settled.Load() {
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

func (w *watcher) hear(answer heard, now time.Time) {
	switch l := answer.from; {
	case w.verdict().state == Lost || l.dropped.Load() != nil:
	case errors.Is(answer.err, scsi.ErrNoSuchLUN) && w.isLast(l):
		w.lose(errDiskGone)
	case errors.Is(answer.err, scsi.ErrNoSuchLUN):
		w.drop(l, errCopyGone)
	case answer.err != nil:
	case !l.stalled.Load():
		l.lastSign, l.provenAt = now, answer.sentAt
	default:
		if running, _ := l.link.Running(); running && w.try(l.queue.Resume(l.found.DiskNumber)) {
			w.try(l.link.StopReconnecting())
			l.lastSign, l.provenAt, l.resumedAt = now, answer.sentAt, now
			l.stalled.Store(false)
			w.journal.Printf("the target %s answers again after a stall of %s", l.name, now.Sub(l.stalledAt).Round(time.Second))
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
	legs, waiting := w.legs(), false
	for _, l := range legs {
		if l.dropped.Load() == nil && !l.stalled.Load() && !l.sound(now) {
			w.stall(l, now)
		}
	}
	for _, l := range legs {
		w.dropIfDue(l, now)
	}
	for _, l := range legs {
		if l.clogged = l.clogged && !l.backlog.Empty(); l.clogged {
			w.unclogIfDue(l, now)
		}
		waiting = waiting || l.clogged || l.stalled.Load()
	}
	switch {
	case !slices.ContainsFunc(legs, (*leg).whole):
		w.lose(errNoneWhole)
	case waiting:
		w.duringStall(now)
	case w.wantsRoom.Load():
		w.decide(Active, nil)
		w.makeRoom(now)
	default:
		w.decide(Active, nil)
		w.recover()
	}
}

// beginRescue must come before a queue is paused.
func (w *watcher) beginRescue(now time.Time) {
	if w.rescuedAt.IsZero() && !sabotage.NoRescue {
		w.try(w.rescue.BeginStall())
		w.rescuedAt = now
	}
	w.settled.Store(false)
}

func (w *watcher) makeRoom(now time.Time) {
	if w.beginRescue(now); !sabotage.NoRescue {
		acted, err := w.rescue.DuringStall()
		if w.try(err); acted {
			w.journal.Printf("memory is short: holding the workload and releasing the rescue reserve")
		}
	}
	w.hasRoom.Store(now.Sub(w.rescuedAt) >= roomDelay)
}

func (w *watcher) recover() {
	w.hasRoom.Store(false)
	if w.rescuedAt = (time.Time{}); !w.settled.Load() {
		done, err := w.rescue.Recover()
		w.settled.Store(done)
		w.try(err)
	}
}

func (w *watcher) stall(l *leg, now time.Time) {
	if w.beginRescue(now); !sabotage.NoRescue {
		w.try(l.queue.Pause(l.found.DiskNumber))
	}
	if w.verdict().state != Stalled {
		w.stalledAt = now
	}
	l.stalledAt = now
	l.stalled.Store(true)
	l.reconnect.Store(true)
	l.postponeReconnect(now)
	w.decide(Stalled, errLinkLost)
	announce(l.stalls, now)
}

func (w *watcher) duringStall(now time.Time) {
	// While a whole copy answers, dropping the others ends the stall, and nothing need be given up.
	legs := w.legs()
	if !slices.ContainsFunc(legs, func(l *leg) bool { return l.whole() && !l.stalled.Load() }) {
		if why := w.reasonToGiveUp(now.Sub(w.stalledAt)); why != nil {
			w.lose(why)
			return
		}
	}
	if sabotage.NoRescue {
		return
	}
	w.makeRoom(now)
	why := errSessionRemoved
	for _, l := range legs {
		if !l.whole() || l.removed() {
			continue
		}
		// A try at a silent target would keep the disk's I/O from failing, and so hold up the drop.
		if why = errLinkLost; l.stalled.Load() && len(w.standIns(l, now)) == 0 && l.mayReconnect(now) {
			w.try(l.link.Reconnect())
		}
	}
	w.decide(Stalled, why)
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

// lose is final. If a queue cannot be failed, the next tick or heartbeat comes here again.
func (w *watcher) lose(why error) {
	// First, since those that die take their cgroups with them.
	if w.victims.Load() == nil {
		units := w.rescue.Swapping()
		w.victims.Store(&units)
	}
	// The unfinished copies first, so that md cannot take one for the last.
	var inOrder []*leg
	for _, l := range w.legs() {
		if l.whole() {
			inOrder = append(inOrder, l)
		} else if l.dropped.Load() == nil {
			inOrder = slices.Insert(inOrder, 0, l)
		}
	}
	for _, l := range inOrder {
		if !w.cutOff(l) {
			return
		}
	}
	w.decide(Lost, why)
	w.try(w.rescue.Leave())
}

// cutOff fails a leg's queue. No queue ever comes back from that, so a disk that has missed a write is never read.
func (w *watcher) cutOff(l *leg) bool {
	if !w.try(l.queue.Fail(l.found.DiskNumber)) {
		return false
	}
	if !l.removed() {
		w.try(l.link.StopReconnecting())
	}
	return true
}
