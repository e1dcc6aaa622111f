package area

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"time"

	"ramswap/internal/client/guard"
	"ramswap/internal/kernel/dm"
	"ramswap/internal/kernel/swap"
	"ramswap/internal/kernel/systemd"
	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/report"
)

// takeOff makes one try at getting the area out of /proc/swaps.
func (o *owner) takeOff(head dm.Map, area swap.Area, v verdict) error {
	if v.state == Lost {
		return o.takeOffLost(head, area, v.why)
	}
	obstacle := v.why
	if v.state == Active {
		obstacle = checkFit(o.name, area, !o.shuttingDown)
	}
	if obstacle == nil {
		o.leaving.Store(true)
		o.publish(Draining, nil)
		if obstacle = o.swapOff(head); !fault.Is(obstacle, fault.PagesDoNotFit) {
			return obstacle
		}
	}
	switch mustGo := o.shuttingDown || state.Held(o.name+forceSuffix); {
	case mustGo && v.state == Stalled:
		// The watcher gives up, at shutdown after a last chance for the link.
	case mustGo:
		o.watcher.abandon(fault.New(fault.Abandoned, "the swap had to go, and %s", fault.From(obstacle).Reason))
	default:
		refusal := *fault.From(obstacle)
		refusal.Reason = fmt.Sprintf("%s stays on: %s", o.name, refusal.Reason)
		if v.state == Stalled {
			refusal.Fix = "bring the link back first, or use --force, which kills the programs that have pages there"
		}
		o.leaving.Store(false)
		o.journal.Printf("%v", &refusal)
		o.edit(func(r *Record) { r.Refusal = report.NoteOf(o.name, &refusal) })
		return state.Remove(o.name + downSuffix)
	}
	time.Sleep(pollInterval)
	return nil
}

// takeOffLost needs no room in memory: a page that cannot be read is poisoned, and its program gets SIGBUS.
func (o *owner) takeOffLost(head dm.Map, area swap.Area, why error) error {
	o.leaving.Store(true)
	o.recordLoss(area, why)
	return o.swapOff(head)
}

func (o *owner) recordLoss(area swap.Area, why error) {
	if !o.watcher.lossRecorded {
		o.watcher.lossRecorded = true
		known, units := fault.From(why), *o.watcher.victims.Load()
		o.edit(func(r *Record) {
			r.LastLoss = &Loss{time.Now().Truncate(time.Second), int64(area.Used), string(known.Cause), known.Reason, units}
			r.set(Lost, why)
		})
		if len(units) > 0 {
			o.journal.Printf("%s of pages are lost; these units had pages in swap: %s", area.Used, strings.Join(units, " "))
		}
	}
}

// swapOff may find systemd's swapoff at work already. Only /proc/swaps says when either has finished.
func (o *owner) swapOff(head dm.Map) error {
	if err := head.EnsureNode(); err != nil {
		return err
	}
	// Each page is charged to its unit before it is read, and a unit at its limit could be OOM-killed for that.
	o.limitsBack = false
	if err := o.rescue.Lift(); err != nil && o.watcher.verdict().state != Lost && !o.shuttingDown {
		return err
	}
	err := guard.Run(swap.OffCommand(head.Node))
	if _, on, unknown := swap.Find(head.Number); !on && unknown == nil {
		return nil
	}
	const killed, outOfMemory = -1, 2
	if exit := (*exec.ExitError)(nil); errors.As(err, &exit) && (exit.ExitCode() == killed || exit.ExitCode() == outOfMemory) {
		return errNoRoom("memory ran out during swapoff")
	}
	return err
}

// putLimitsBack is for when the swap is on again, or is down until further notice.
func (o *owner) putLimitsBack() {
	if !o.limitsBack && !o.shuttingDown {
		err := o.rescue.Unlift()
		o.limitsBack = err == nil
		o.logChange(&o.lastError, err)
	}
}

// noteSwapoff runs once the area is no longer found in /proc/swaps. It respects a swapoff that was not ours.
func (o *owner) noteSwapoff(stack Stack, areas []swap.Area) error {
	if _, listed := swap.Among(areas, o.lastSeen.Number); listed {
		return fault.New(fault.DiskInUse, "the swap is on, but its map %s is not to be found", dm.Path(o.name)).
			WithFix("if it was renamed, give it its name back with `dmsetup rename`")
	}
	if err := awaitUnclaimed(dm.Path(o.name), stack.claimed); err != nil {
		return err
	}
	if o.watcher != nil {
		if v := o.watcher.verdict(); o.watcher.hasPages.Swap(false) && v.state == Lost {
			o.leaving.Store(true)
			o.recordLoss(o.lastSeen, v.why)
		}
	}
	if !o.leaving.Load() && !MarkedDown(o.name) {
		if stopping, _ := systemd.Stopping(); stopping {
			return state.Mark(shutdownMark)
		}
		o.publish(Draining, fault.New(fault.SwappedOff, "someone ran swapoff"))
		return RequestDown(o.name)
	}
	o.wasOn = false
	o.leaving.Store(false)
	o.journal.Printf("swapoff: %s has left /proc/swaps", dm.Path(o.name))
	return nil
}

// dismantle removes what lies under swap that is off, from the top down.
func (o *owner) dismantle(stack Stack) error {
	if err := awaitUnclaimed(dm.Path(o.name), stack.claimed); err != nil {
		return err
	}
	if err := o.stopWork(stack); err != nil {
		return err
	}
	if err := errors.Join(removeLayers(o.name), o.rescue.Leave()); err != nil {
		return err
	}
	o.leaveProfile()
	type result struct {
		deleted string
		err     error
	}
	results := make(chan result)
	for id := range o.keys {
		go func() {
			deleted, err := o.disconnect(context.Background(), id)
			results <- result{deleted, err}
		}()
	}
	var errs []error
	for range o.keys {
		switch r := <-results; {
		case errors.Is(r.err, errStillDeleting):
			o.journal.Printf("%v", r.err)
			o.loggedOut = true
		case r.err != nil:
			errs = append(errs, r.err)
		// A target that takes each login and then offers no swap must not fill the log.
		case r.deleted != "" && (o.backOff.pause == 0 || MarkedDown(o.name)):
			o.journal.Printf("deleted the remote port %s", r.deleted)
		}
	}
	return errors.Join(errs...)
}

// stopWork ends the watch and the crew, and with them all I/O.
func (o *owner) stopWork(stack Stack) error {
	if o.crew != nil {
		o.crew.cancel()
	}
	if o.watcher != nil {
		o.watcher.stop()
		o.watcher = nil
	}
	for _, queue := range stack.Queues {
		if err := failQueue(queue); err != nil {
			return err
		}
	}
	if o.crew != nil {
		o.crew.dismiss()
		o.crew = nil
	}
	return nil
}

// awaitUnclaimed asks the kernel once more, since what follows would lose the pages of swap that is on after all.
func awaitUnclaimed(path string, isClaimed func() (bool, error)) error {
	for try := 0; try < 20; try++ {
		if claimed, err := isClaimed(); err != nil || !claimed {
			return err
		}
		time.Sleep(pollInterval)
	}
	return fault.New(fault.DiskInUse, "%s is not in /proc/swaps, but something holds it", path).WithFix("`lsblk` and `swapon --show` say what")
}
