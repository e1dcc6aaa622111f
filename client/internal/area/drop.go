package area

import (
	"slices"
	"time"

	"ramswap/internal/fault"
	"ramswap/internal/md"
	"ramswap/internal/srp"
)

// returnGrace is how much later than the first copy the others may come back from an outage of them all.
const returnGrace = 15 * time.Second

// unclogDelay leaves a stall's sweep the time to show a dead connection for what it is.
const unclogDelay = srp.SweepTime + pollInterval

var (
	errCopySilent = fault.New(fault.LinkLost, "the target stopped answering").
			WithFix("bring back the target, or its cable, and it joins by itself")
	errCopyGone      = fault.New(fault.DiskGone, "the target restarted, or took the disk away").WithFix(joinsByItself)
	errCopyFaulty    = fault.New(fault.Failed, "the kernel's md took it out").WithFix("`journalctl -k` says why; " + joinsByItself)
	errFillCutShort  = fault.New(fault.CopyFilling, "its filling was cut short").WithFix(joinsByItself)
	errDroppedBefore = fault.New(fault.LoggingIn, "it was leaving or joining when this service restarted").WithFix(joinsByItself)
	errCopyDrained   = fault.New(fault.Drained, "the target has drained this host").
				WithFix("it joins by itself after `ramswap-target resume` there, or the target's next boot")
)

const joinsByItself = "it joins again by itself"

// isLast reports whether the pages would go with a leg.
func (w *watcher) isLast(l *leg) bool {
	return l.whole() && !slices.ContainsFunc(w.legs(), func(other *leg) bool { return other != l && other.whole() })
}

// standIns lists the other legs that could carry the area alone.
func (w *watcher) standIns(l *leg, now time.Time) []*leg {
	return slices.DeleteFunc(slices.Clone(w.legs()), func(other *leg) bool {
		return other == l || !other.whole() || other.stalled.Load() || now.Sub(other.resumedAt) < returnGrace
	})
}

// dropIfDue drops a whole copy only for one that has answered since the trouble began: two cables can go together,
// and one be noticed first.
func (w *watcher) dropIfDue(l *leg, now time.Time) {
	var since time.Time
	why := l.unwanted.Load()
	switch askedAt := l.askedAt.Load(); {
	case l.dropped.Load() != nil:
		return
	case l.standing() == md.Faulty:
		why = errCopyFaulty
	case l.stalled.Load():
		why, since = errCopySilent, l.stalledAt
	case askedAt != nil:
		why, since = errCopyDrained, *askedAt
	case why == nil:
		return
	}
	if !l.whole() || slices.ContainsFunc(w.standIns(l, now), func(other *leg) bool { return other.provenAt.After(since) }) {
		w.drop(l, why)
	}
}

func (w *watcher) drop(l *leg, why *fault.Error) {
	// Losing a member interrupts a fill, and md may skip the copying when it takes that spare up again.
	for _, other := range w.legs() {
		if other != l && other.standing() == md.Spare && l.standing() != md.Outside && !w.dropAlone(other, errFillCutShort) {
			return
		}
	}
	w.dropAlone(l, why)
}

func (w *watcher) dropAlone(l *leg, why *fault.Error) bool {
	if !w.cutOff(l) {
		return false
	}
	l.dropped.Store(why)
	l.clogged = l.stalled.Swap(false)
	announce(w.changed, struct{}{})
	return true
}

// unclogIfDue ends the I/O of a dropped leg whose connection the kernel still takes for sound. Paging waits for it.
// I/O that has moved since the stall is left alone, as the sweep has not seen its sends.
func (w *watcher) unclogIfDue(l *leg, now time.Time) {
	if l.abort == nil || now.Sub(l.stalledAt) < unclogDelay || l.link.Completed() != l.completed {
		return
	}
	if running, _ := l.link.Running(); running {
		w.journal.Printf("resetting the connection to %s, whose I/O neither ends nor fails", l.name)
		l.abort(w.journal)
		l.abort = nil
	}
}
