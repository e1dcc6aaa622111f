package area

import (
	"slices"
	"time"

	"ramswap/internal/kernel/srp"
	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/sabotage"
)

const (
	// silenceLimit is well under the 20 s at which the kernel would reconnect by itself, with no rescue.
	silenceLimit = 8 * time.Second
	// channelSilenceLimit is the same for one channel, while others answer.
	channelSilenceLimit = 14 * time.Second
	// abortDelay leaves a stall's sweep the time to show a dead connection for what it is.
	abortDelay = srp.SweepTime + pollInterval
	// shutdownPatience is how long a stall may last once the host is shutting down.
	shutdownPatience = 20 * time.Second
	// roomDelay lets the rescue drop page cache, which it only starts.
	roomDelay = 2 * pollInterval
	// driftInterval is how often the reserve is checked against the kernel.
	driftInterval = 2 * time.Second
)

var (
	errLinkLost = fault.New(fault.LinkLost, "the target does not answer; nothing is lost, and programs that need swap wait").
			WithFix("bring back the target, or the cable to the same port; `ramswap-client doctor` looks for the cause, and `ramswap-client down --force` gives the pages up")
	errSessionRemoved = fault.New(fault.LinkLost, "the session has gone with this host's RDMA port; nothing is lost, and programs that need swap wait").
				WithFix("bring back the port, and the swap goes on by itself; `ramswap-client down --force` gives the pages up")
)

// stallIfDue counts finished I/O as a sign of life, since a heartbeat can wait long behind it.
func (w *watcher) stallIfDue(l *leg, now time.Time) {
	if l.link == nil {
		w.stall(l, now, true)
		return
	}
	if completed := l.link.Completed(); completed != l.completed {
		l.completed, l.lastSign = completed, now
		l.lull.answered(now)
	} else if l.lull.ticks++; l.backlog.Empty() {
		l.lull.ticks = 0
	}
	if writes := l.link.Writes(); writes != l.writes {
		l.writes = writes
		announce(l.nudge, struct{}{})
	}
	running, _ := l.link.Running()
	switch queueState, _ := l.queue.State(); {
	case !running || queueState.Paused:
		w.stall(l, now, true)
	case now.Sub(l.lastSign) >= silenceLimit || l.link.Unanswered(now.Add(-channelSilenceLimit)):
		w.stall(l, now, false)
	case l.lull.tooLong() && w.hasPages.Load() && w.rescue.Short():
		w.stall(l, now, false)
	}
}

// stall pauses a leg. It is broken if its connection may have been replaced, and not merely be silent.
func (w *watcher) stall(l *leg, now time.Time, broken bool) {
	if w.beginRescue(now); !sabotage.NoRescue {
		if w.rescue.Short() {
			w.makeRoom(now) // first, or reclaim would fill the paused queue
		}
		w.try(l.queue.Pause(l.found.DiskNumber))
	}
	if w.verdict().state != Stalled {
		w.stalledAt = now
	}
	l.stalledAt, l.flushed, l.aborted = now, false, false
	l.broken.Store(broken)
	l.stalled.Store(true)
	l.reconnect.Store(true)
	l.postponeReconnect(now)
	w.sweep(l, now)
	w.decide(Stalled, errLinkLost)
	announce(l.stalls, struct{}{})
}

func (w *watcher) sweep(l *leg, now time.Time) {
	if l.sweptAt = now; l.link != nil && !sabotage.NoRescue {
		l.completed = l.link.Completed()
		l.sweep(w.journal)
	}
}

// flushIfDue gets the I/O that a stalled or dropped leg's disk still has back into its queue. A reconnect would
// send that I/O to a disk that nobody has proven, and tasks wait for it.
func (w *watcher) flushIfDue(l *leg, now time.Time) {
	if l.link == nil || sabotage.NoRescue {
		return
	}
	switch running, _ := l.link.Running(); {
	case !running:
		l.broken.Store(true)
		l.flushed = l.flushed || l.link.Failing()
	case l.flushed || l.aborted || now.Sub(l.sweptAt) < abortDelay:
	case l.link.Completed() != l.completed:
		w.sweep(l, now) // the last one has not seen the sends of this I/O
	default:
		w.journal.Printf("resetting the connection to %s, which neither answers nor fails", l.name)
		l.aborted = true
		l.broken.Store(true)
		l.abort(w.journal)
	}
}

// resumeIfProven takes an answer that has no error.
func (w *watcher) resumeIfProven(answer heard, now time.Time) {
	l := answer.from
	running, _ := l.link.Running()
	if !running || answer.sentAt.Before(l.stalledAt) || l.broken.Load() && !answer.fenced || l.aborting.Load() || l.link.Unanswered(now) {
		return
	}
	if w.try(l.queue.Resume(l.found.DiskNumber)) {
		w.try(l.link.StopReconnecting())
		l.lastSign, l.provenAt, l.resumedAt = now, answer.sentAt, now
		if l.broken.Load() {
			l.lull.ticks = 0
		} else {
			l.lull.answered(now) // the link was only slow
		}
		l.stalled.Store(false)
		w.journal.Printf("the target %s answers again after a stall of %s", l.name, now.Sub(l.stalledAt).Round(time.Second))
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

func (w *watcher) recover(now time.Time) {
	w.hasRoom.Store(false)
	if w.rescuedAt = (time.Time{}); now.Sub(w.checkedAt) >= driftInterval {
		if w.checkedAt = now; w.rescue.Drifted() {
			w.settled.Store(false)
		}
	}
	if !w.settled.Load() {
		done, err := w.rescue.Recover()
		w.settled.Store(done)
		w.try(err)
	}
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
		// A copy that is about to be dropped gets none.
		if why = errLinkLost; l.stalled.Load() && l.flushed && len(w.standIns(l, now)) == 0 && l.mayReconnect(now) {
			w.try(l.link.Reconnect())
		}
	}
	w.decide(Stalled, why)
}

// reasonToGiveUp heeds a mark only while the command that left it is running.
func (w *watcher) reasonToGiveUp(stalledFor time.Duration) error {
	switch limit := time.Duration(w.giveUpAfter.Load()); {
	case !w.hasPages.Load():
		return fault.New(fault.LinkLost, "the link broke before swapon").WithFix("check the cable and the target")
	case state.Held(w.name + forceSuffix):
		return fault.New(fault.Abandoned, "down --force was run while the target did not answer")
	case stalledFor >= shutdownPatience && (w.shuttingDown.Load() || state.Held(shutdownMark)):
		w.try(state.Mark(shutdownMark))
		return fault.New(fault.Abandoned, "this host is shutting down, and the target does not answer")
	case limit > 0 && stalledFor >= limit:
		return fault.New(fault.Abandoned, "the target did not answer within give_up_after (%s)", limit)
	}
	return nil
}
