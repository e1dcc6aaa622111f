package area

import (
	"slices"
	"time"

	"ramswap/internal/kernel/md"
	"ramswap/internal/plumbing/fault"
)

// returnGrace is how much later than the first copy the others may come back from an outage of them all.
const returnGrace = 15 * time.Second

var (
	errCopySilent = fault.New(fault.LinkLost, "the target stopped answering").
			WithFix("bring back the target, or its cable, and it joins by itself")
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
	case l.stalled.Load() && !l.broken.Load() && now.Sub(l.lastSign) < silenceLimit:
		return // a hiccup is not worth a fill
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
