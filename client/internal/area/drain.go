package area

import (
	"time"

	"ramswap/internal/dm"
	"ramswap/internal/fault"
	"ramswap/internal/swap"
)

const (
	// swapoffRetry follows a swapoff that ran out of memory, which is dear to repeat.
	swapoffRetry = 30 * time.Second
	// returnDelay gives the target time to free the disk before we knock again.
	returnDelay = 10 * time.Second
)

var (
	errAskedToLeave = fault.New(fault.Drained, "the target has asked for its memory back")
	errDrained      = fault.New(fault.Drained, "the target has drained this host").
			WithFix("swap returns by itself after `ramswap-target resume` there, or the target's next boot")
)

// answerDrain takes the pages back if they fit, and otherwise tells the target that they stay.
// It reports whether it has swapped off.
func (o *owner) answerDrain(queue dm.Queue, area swap.Area) (left bool, err error) {
	if time.Now().Before(o.nextTry) {
		return false, nil
	}
	o.nextTry = time.Now().Add(heartbeatInterval)
	obstacle := checkFit(o.name, area)
	if obstacle == nil {
		o.watcher.staying.Store(nil)
		o.leaving.Store(true)
		o.edit(func(r *Record) {
			r.Drained = true
			r.set(Draining, errAskedToLeave)
		})
		if obstacle = o.swapOff(queue); obstacle == nil {
			o.nextTry = time.Now().Add(returnDelay)
			return true, nil
		}
		o.nextTry = time.Now().Add(swapoffRetry)
	}
	if !fault.Is(obstacle, fault.PagesDoNotFit) {
		return false, obstacle
	}
	// The first figures stand, or each look would log a line.
	o.watcher.staying.CompareAndSwap(nil, fault.New(fault.PagesDoNotFit, "%s, but %s", errAskedToLeave.Reason, fault.From(obstacle).Reason).
		WithFix("stop some programs, and the swap leaves by itself; if the target reboots first, they lose their pages"))
	return false, nil
}

// blameDrain corrects a refusal, since a drained client and an undeclared one get the same.
func blameDrain(err error) error {
	if fault.Is(err, fault.ACLMismatch) || fault.Is(err, fault.NoDisk) {
		return errDrained
	}
	return err
}
