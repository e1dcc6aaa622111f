package machine

import (
	"time"

	"ramswap/internal/kernel/scsi"
	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/size"
)

// swapoffRetry follows a swapoff that has failed, which is dear to repeat.
const swapoffRetry = 30 * time.Second

// purpose is why the swap is being taken off.
type purpose uint8

const (
	staying purpose = iota
	forDown
	forLoss
	forDrain
	// forShrink makes a mirror anew at the size of a disk that came late.
	forShrink
)

// leaving is one try at getting the swap out of /proc/swaps.
type leaving struct {
	purpose purpose
	// begun is set once the pages are known to fit, and why is what status then says.
	begun bool
	why   Why
	// slot is the member whose target drains or whose disk is small, and refusal what a drain is told if it must wait.
	slot    int
	refusal scsi.Answer
	size    size.Bytes
	// err is what the swapoff has said. Only /proc/swaps tells whether it has worked.
	err *fault.Error
	// notBefore spaces out the tries for a drain or a shrink, and retryAt all others.
	notBefore, retryAt Time
	// unfitAt is when the pages last did not fit in memory.
	unfitAt, hurriedAt Time
}

// keepOn looks after live swap.
func (s *State) keepOn() {
	if s.leaving.purpose == staying {
		s.considerLeaving()
	}
	l := &s.leaving
	switch op := s.main.op; {
	case op == None:
	case op == SurveySwap:
		s.runSurvey()
	case op == CheckFit:
		// With no swap to return to, each unit's pages must also fit under its memory limit.
		s.run(&s.main, Action{Yes: l.purpose == forDown && !s.marks.shuttingDown})
	case op == SwapOff && !s.main.started && l.purpose == forDown && !s.markedDown():
		s.stay()
	case op == LiftLimits:
		s.settings.limitsBack = false
		s.run(&s.main, Action{})
	// A kill must not hide a loss or a drain, and the command reads a refusal once its mark has gone.
	case s.recorded():
		s.run(&s.main, Action{Mark: DownMark})
	}
	s.surveyIfDue()
}

func (s *State) considerLeaving() {
	switch health := s.watch.health; {
	case !s.passed(s.leaving.retryAt) || !s.allKnown():
	case health == Lost:
		// This needs no room in memory: a page that cannot be read is poisoned, and its program gets SIGBUS.
		if s.watch.lossNoted {
			s.beginLeaving(forLoss, LiftLimits)
			s.leaving.begun = true
		}
	case s.watch.doom.IsSet():
		// Someone has turned off one of its areas, and most likely takes that for the whole swap.
	case s.shape.Gap && !s.markedDown() && s.keeper() == nil:
		s.start(Action{Op: SetMark, Mark: DownMark, Yes: true})
	case s.markedDown() && health == Sound:
		s.shape.Gap = false
		s.beginLeaving(forDown, CheckFit)
	case s.markedDown():
		// If it must go, the watch gives up, at shutdown after a last chance for the link. A brief stall is waited out.
		if !s.mustGo() && !s.watch.brief && s.marks.Down && s.now-s.marks.readAt <= heldFor {
			s.refuse(Why{Err: s.stallReason(), Wording: staysOnInStall})
		}
	case health == Sound:
		s.considerDrain()
	}
}

func (s *State) beginLeaving(why purpose, first Op) {
	s.leaving.purpose, s.leaving.why, s.leaving.err = why, Why{}, nil
	s.main.next(first, s.now)
}

func (s *State) stay() {
	s.leaving.purpose, s.leaving.begun = staying, false
	s.main.next(None, s.now)
}

// refuse turns down a request to go down.
func (s *State) refuse(why Why) {
	s.record.report.Refusal = why
	s.log(Line{Kind: failure, Why: why})
	s.beginLeaving(forDown, SetMark)
	s.leaving.begun = false
}

func (s *State) leaveStepEnded(e *Event) {
	l := &s.leaving
	next := func(op Op) { s.main.next(op, s.now) }
	noRoom := e.Err != nil && e.Err.Cause == fault.PagesDoNotFit
	switch {
	case e.Op == SwapOff:
		l.err = e.Err
		next(SurveySwap)
	case e.Op == CheckFit && noRoom:
		s.pagesDoNotFit(e.Err)
	// If it is unknown whether they fit, only the swapoff can tell.
	case e.Op == CheckFit && (e.Err == nil || l.purpose == forDown && s.mustGo()):
		s.pagesFit()
		next(LiftLimits)
	case e.Op == CheckFit && l.purpose == forDown:
		s.refuse(Why{Err: e.Err, Wording: staysOn})
	// Each page is charged to its unit before it is read, and a unit at its limit could be OOM-killed for that.
	case e.Op == LiftLimits && (e.Err == nil || s.watch.health == Lost || s.mustGo()):
		next(SwapOff)
	case e.Err != nil:
		s.fail(e)
		l.retryAt = s.now + retryDelay
		s.stay()
	default:
		s.stay()
	}
}

func (s *State) pagesFit() {
	l, r := &s.leaving, &s.record.report
	m := &s.slots[l.slot]
	l.begun = true
	switch l.purpose {
	case forDrain:
		m.staying, l.why = stay{}, Why{Err: errAskedToLeave}
		r.Drained = true
	case forShrink:
		l.why = Why{Err: errShrinking, Wording: shrinking, Name: s.nameOf(m), Size: l.size}
	}
}

func (s *State) pagesDoNotFit(err *fault.Error) {
	l := &s.leaving
	switch m := &s.slots[l.slot]; {
	case l.purpose == forDown && s.mustGo():
		s.lose(Why{Err: err, Wording: hadToGo})
	case l.purpose == forDown && s.marks.Down:
		s.refuse(Why{Err: err, Wording: staysOn})
		return
	// The first figures stand, or each look would log a line.
	case l.purpose == forDrain && (!m.staying.why.IsSet() || m.staying.answer != l.refusal):
		m.staying = stay{l.refusal, Why{Err: err, Wording: cannotLeave}}
	}
	s.stay()
}

// swapoffFailed follows a survey that has found the swap still on. systemd's own swapoff may be at work.
func (s *State) swapoffFailed() {
	l := &s.leaving
	s.record.report.Drained = false
	l.notBefore, l.retryAt = s.now+swapoffRetry, s.now+retryDelay
	if l.err != nil && l.err.Cause == fault.PagesDoNotFit {
		s.pagesDoNotFit(l.err)
		return
	}
	if l.err != nil {
		s.noteTrouble(SurveySwap, l.err)
	}
	s.stay()
}

// explainSwapoff respects a swapoff that was not ours.
func (s *State) explainSwapoff() {
	l := &s.leaving
	switch {
	case s.watch.health == Lost && !s.watch.lossNoted:
	case l.begun || s.watch.health == Lost || s.markedDown():
		switch l.purpose {
		case forDrain:
			s.login.nextTry = s.now + returnDelay
		case forShrink:
			s.shrinkTo = l.size
		}
		s.log(Line{Kind: swappedOff})
		s.beginDismantling()
	case s.main.op == AskStopping || s.recorded():
		s.run(&s.main, Action{Mark: DownMark, Yes: true})
	}
}

func (s *State) explainStepEnded(e *Event) {
	switch {
	case e.Op == AskStopping && e.Yes:
		s.marks.markShutdown = true
	case e.Op == AskStopping:
		s.record.report.set(StatusDraining, Why{Err: errSomeoneSwappedOff})
		s.main.next(SetMark, s.now)
	default:
		s.retry(&s.main, retryDelay, 0)
	}
}
