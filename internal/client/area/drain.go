package area

import (
	"time"

	"ramswap/internal/kernel/dm"
	"ramswap/internal/kernel/memory"
	"ramswap/internal/kernel/scsi"
	"ramswap/internal/kernel/swap"
	"ramswap/internal/plumbing/fault"
)

const (
	// swapoffRetry follows a swapoff that ran out of memory, which is dear to repeat.
	swapoffRetry = 30 * time.Second
	// returnDelay gives the target time to free the disk before we knock again.
	returnDelay = 10 * time.Second
	// reliefPatience lets a mirror's other target log in before the pages are taken back from its last.
	reliefPatience = 20 * time.Second
	// forecastCalm is how long the pages must have fitted before the target is told. It writes a file at each change.
	forecastCalm = 10 * time.Second
)

var (
	errAskedToLeave = fault.New(fault.Drained, "the target has asked for its memory back")
	errDrained      = fault.New(fault.Drained, "the target has drained this host").
			WithFix("swap returns by itself after `ramswap-target resume` there, or the target's next boot")
)

// lastIfAsked returns the area's only whole copy if its target wants it gone. The watcher drops any other.
func (w *watcher) lastIfAsked() *leg {
	for _, l := range w.legs() {
		if l.askedAt.Load() != nil && w.isLast(l) {
			return l
		}
	}
	return nil
}

// leaveIfDue swaps off for a drain or for a smaller disk, and reports whether it has.
func (o *owner) leaveIfDue(head dm.Map, area swap.Area, areas []swap.Area, asked *leg) (left bool, err error) {
	var small *leg
	relief := false
	for _, l := range o.watcher.legs() {
		if condition, why := l.condition(); condition == Filling {
			relief = true
		} else if why != nil && why.Cause == fault.UnequalDisks {
			small = l
		}
	}
	o.forecast(area, areas, asked, relief)
	switch {
	case asked != nil && relief:
		asked.staying.Store(&stay{answer: scsi.Copying})
	case asked != nil && len(o.crew.replicas) == 1:
		return o.answerDrain(head, area, asked, scsi.NoRoom)
	case asked != nil:
		if askedAt := asked.askedAt.Load(); askedAt != nil && time.Since(*askedAt) >= reliefPatience {
			return o.answerDrain(head, area, asked, scsi.OnlyCopy)
		}
		o.crew.hurry()
	case small != nil:
		return o.shrink(head, area, small)
	}
	return false, nil
}

// forecast tells the targets that have not asked what a drain would meet, so that they can refuse a reboot beforehand.
func (o *owner) forecast(area swap.Area, areas []swap.Area, asked *leg, relief bool) {
	if info, err := memory.Read(); err == nil && fit(areas, []string{area.Number}, info, "", 0) != nil {
		o.fitsSince = time.Now()
	}
	refusal := &stay{answer: scsi.NoRoom}
	if len(o.crew.replicas) > 1 {
		refusal.answer = scsi.OnlyCopy
	}
	for _, l := range o.watcher.legs() {
		switch staying := l.staying.Load(); {
		case l == asked:
			// A mirror answers only after reliefPatience, and the target would take the forecast for that answer.
			if staying != nil && staying.why == nil && staying.answer == scsi.OnlyCopy {
				l.staying.Store(nil)
			}
		case time.Since(o.fitsSince) < forecastCalm && !relief && o.watcher.isLast(l):
			l.staying.Store(refusal)
		default:
			l.staying.Store(nil)
		}
	}
}

// answerDrain takes the pages back if they fit, and otherwise tells the target that they stay.
func (o *owner) answerDrain(head dm.Map, area swap.Area, asked *leg, refusal scsi.Answer) (left bool, err error) {
	if !o.backOff.due() {
		return false, nil
	}
	o.backOff.nextTry = time.Now().Add(heartbeatInterval)
	obstacle := checkFit(o.name, area, false)
	if obstacle == nil {
		asked.staying.Store(nil)
		o.leaving.Store(true)
		o.edit(func(r *Record) {
			r.Drained, r.Slots[asked.index].Drained = true, true
			r.set(Draining, errAskedToLeave)
		})
		if obstacle = o.swapOff(head); obstacle == nil {
			o.backOff.nextTry = time.Now().Add(returnDelay)
			return true, nil
		}
		o.backOff.nextTry = time.Now().Add(swapoffRetry)
	}
	if !fault.Is(obstacle, fault.PagesDoNotFit) {
		return false, obstacle
	}
	// The first figures stand, or each look would log a line.
	if staying := asked.staying.Load(); staying == nil || staying.why == nil || staying.answer != refusal {
		asked.staying.Store(&stay{refusal, fault.New(fault.PagesDoNotFit, "%s, but %s", errAskedToLeave.Reason, fault.From(obstacle).Reason).
			WithFix("stop some programs, and the swap leaves by itself; if the target reboots first, they lose their pages")})
	}
	return false, nil
}

// shrink has a mirror made anew at the size of a disk that came late. Nobody has asked for that, and the host is
// without the swap for some seconds, so it waits until a quarter of the memory would still be free.
func (o *owner) shrink(head dm.Map, area swap.Area, small *leg) (left bool, err error) {
	info, err := memory.Read()
	if err != nil || !o.backOff.due() || info.Available-area.Used < info.Total/4 {
		return false, err
	}
	o.backOff.nextTry = time.Now().Add(swapoffRetry)
	obstacle := checkFit(o.name, area, false)
	if obstacle == nil {
		o.leaving.Store(true)
		o.publish(Draining, fault.New(fault.UnequalDisks, "making the swap anew with %s, the size of the disk on %s", small.device.Size, small.name))
		if obstacle = o.swapOff(head); obstacle == nil {
			o.shrinkTo, o.backOff = small.device.Size, backOff{}
			return true, nil
		}
	}
	if fault.Is(obstacle, fault.PagesDoNotFit) {
		return false, nil
	}
	return false, obstacle
}

// blameDrain corrects a refusal, since a drained client and an undeclared one get the same.
func blameDrain(err error) error {
	if fault.Is(err, fault.ACLMismatch) || fault.Is(err, fault.NoDisk) {
		return errDrained
	}
	return err
}
