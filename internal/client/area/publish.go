package area

import (
	"ramswap/internal/kernel/md"
	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/report"
	"ramswap/internal/plumbing/runstate"
)

func (o *owner) snapshot() Record {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	return o.record
}

// edit saves and logs the record if it has changed.
func (o *owner) edit(change func(*Record)) {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	before := o.record
	if change(&o.record); o.record == before {
		return
	}
	if line := o.record.State; line != before.State || o.record.Why != before.Why {
		if o.record.Why.Reason != "" {
			line += ": " + o.record.Why.String()
		}
		o.journal.Printf("%s", line)
		o.journal.Status(line)
	}
	if err := state.Save(o.name+recordSuffix, o.record); err != nil {
		o.journal.Printf("%v", err)
	}
}

func (r *Record) set(newState string, why error) {
	if r.Why = (report.Note{}); why != nil {
		r.Why = report.NoteOf("", why)
	}
	if newState == Stalled && r.State != Stalled {
		r.StalledAt = runstate.Now()
	}
	if newState != "" {
		r.State = newState
	}
}

// publish keeps the state if the new one is "".
func (o *owner) publish(newState string, why error) {
	o.edit(func(r *Record) { r.set(newState, why) })
}

// publishVerdict reads the verdict under the record's lock, so that an old one never replaces a newer.
func (o *owner) publishVerdict(w *watcher) {
	o.edit(func(r *Record) {
		verdict, legs := w.verdict(), w.legs()
		if !w.hasPages.Load() || verdict.state == Lost { // recordLoss publishes that, with what was lost
			return
		}
		r.noteCopies(legs)
		newState, why := Active, r.shortage()
		if why != nil {
			newState = Degraded
		}
		for _, l := range legs {
			if staying := l.staying.Load(); staying != nil && staying.why != nil {
				why = staying.why
			}
		}
		switch {
		case verdict.state != Active:
			r.set(verdict.state, verdict.why)
		case o.leaving.Load():
			r.set(Draining, nil)
		default:
			r.set(newState, why)
		}
	})
}

var errFilling = fault.New(fault.CopyFilling, "it is being filled").WithFix("wait; until it is whole, it would not save the pages")

// noteCopies leaves a copy that has no leg with the reason that it last had.
func (r *Record) noteCopies(legs []*leg) {
	for index := range r.Copies() {
		r.Slots[index].State = Missing
	}
	for _, l := range legs {
		newState, why := l.condition()
		c := &r.Slots[l.index]
		if c.State, c.Why = newState, (report.Note{}); why != nil {
			c.Why = report.NoteOf("", why)
		}
		c.Drained = l.askedAt.Load() != nil || why == errCopyDrained
	}
}

func (l *leg) condition() (string, *fault.Error) {
	switch standing := l.standing(); {
	case l.dropped.Load() != nil:
		return Missing, l.dropped.Load()
	case standing == md.Faulty:
		return Missing, errCopyFaulty
	case l.stalled.Load():
		return Stalled, errCopySilent
	case standing == md.Whole:
		return Whole, nil
	case l.obstacle.Load() != nil:
		return Missing, l.obstacle.Load()
	}
	return Filling, errFilling
}

// shortage says why a mirror is short of a copy, or is nil.
func (r *Record) shortage() error {
	for _, c := range r.Copies() {
		if c.State != Whole && r.mirrored() {
			return fault.New(fault.Cause(c.Why.Cause), "no whole copy on %s: %s", c.Name, c.Why.Reason).WithFix("%s", c.Why.Fix)
		}
	}
	return nil
}
