package area

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"ramswap/internal/kernel/systemd"
	"ramswap/internal/plumbing/fault"
)

const heartbeatInterval = 2 * time.Second

type rescueControl interface {
	Short() bool
	Drifted() bool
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
	stalledAt, rescuedAt, checkedAt time.Time
	lastError                       string

	// The owner's own.
	lossRecorded bool
}

var (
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
		if l.lastSign = now; l.found.Failing {
			l.dropped.Store(errDroppedBefore)
			l.clogged = true
			w.sweep(l, now)
		} else if l.found.Paused {
			w.stall(l, now, true)
			w.stalledAt = now.Add(-stalledFor)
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
	l.lastSign = now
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
	switch l, ruined := answer.from, ruin(answer.err); {
	case w.verdict().state == Lost || l.dropped.Load() != nil || l.fate.Load() == queueMoved:
	case ruined != nil && w.isLast(l):
		w.lose(ruined)
	case ruined != nil:
		w.drop(l, fault.New(ruined.Cause, "%s", ruined.Reason).WithFix(joinsByItself))
	case answer.err != nil:
	case l.stalled.Load():
		w.resumeIfProven(answer, now)
	default:
		l.lastSign, l.provenAt, l.lull.ticks = now, answer.sentAt, 0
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
		if l.dropped.Load() == nil && !l.stalled.Load() {
			w.stallIfDue(l, now)
		}
	}
	for _, l := range legs {
		w.dropIfDue(l, now)
	}
	for _, l := range legs {
		if l.clogged = l.clogged && !l.backlog.Empty(); l.clogged || l.stalled.Load() {
			w.flushIfDue(l, now)
			waiting = true
		}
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
		w.recover(now)
	}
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
	if l.fate.CompareAndSwap(queueAsFound, queueFailed); l.fate.Load() != queueFailed || !w.try(l.queue.Fail(l.found.DiskNumber)) {
		return false
	}
	if !l.removed() {
		w.try(l.link.StopReconnecting())
	}
	return true
}
