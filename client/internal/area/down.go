package area

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os/exec"
	"strings"
	"time"

	"ramswap/client/internal/guard"
	"ramswap/internal/dm"
	"ramswap/internal/fault"
	"ramswap/internal/report"
	"ramswap/internal/scsi"
	"ramswap/internal/srp"
	"ramswap/internal/swap"
	"ramswap/internal/systemd"
)

const (
	releasePatience = 5 * time.Second
	// A deletion waits behind any reconnect that is under way. A shutdown need not see that out.
	deletionPatienceAtShutdown = 10 * time.Second
)

// takeOff makes one try at getting the area out of /proc/swaps.
func (o *owner) takeOff(queue dm.Queue, area swap.Area, v verdict) error {
	if v.state == Lost {
		return o.takeOffLost(queue, area, v.why)
	}
	obstacle := v.why
	if v.state == Active {
		obstacle = checkFit(o.name, area)
	}
	if obstacle == nil {
		o.leaving.Store(true)
		o.publish(Draining, nil)
		if obstacle = o.swapOff(queue); !fault.Is(obstacle, fault.PagesDoNotFit) {
			return obstacle
		}
	}
	switch mustGo := state.Has(shutdownMark) || state.Has(o.name+forceSuffix); {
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
func (o *owner) takeOffLost(queue dm.Queue, area swap.Area, why error) error {
	o.leaving.Store(true)
	o.recordLoss(area, why)
	return o.swapOff(queue)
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
func (o *owner) swapOff(queue dm.Queue) error {
	if err := queue.EnsureNode(); err != nil {
		return err
	}
	err := guard.Run(swap.OffCommand(queue.Node))
	if _, on, unknown := swap.Find(queue.Number); !on && unknown == nil {
		return nil
	}
	const killed, outOfMemory = -1, 2
	if exit := (*exec.ExitError)(nil); errors.As(err, &exit) && (exit.ExitCode() == killed || exit.ExitCode() == outOfMemory) {
		return errNoRoom("memory ran out during swapoff")
	}
	return err
}

// noteSwapoff runs once the area has left /proc/swaps. It respects a swapoff that was not ours.
func (o *owner) noteSwapoff() error {
	if o.watcher != nil {
		if v := o.watcher.verdict(); o.watcher.hasPages.Swap(false) && v.state == Lost {
			o.leaving.Store(true)
			o.recordLoss(o.lastSeen, v.why)
		}
	}
	if !o.leaving.Load() && !markedDown(o.name) {
		if stopping, _ := systemd.Stopping(); stopping {
			return RequestShutdown()
		}
		o.publish(Draining, fault.New(fault.SwappedOff, "someone ran swapoff"))
		return RequestDown(o.name, false)
	}
	o.wasOn = false
	o.leaving.Store(false)
	o.journal.Printf("swapoff: %s has left /proc/swaps", dm.Path(o.name))
	return nil
}

// dismantle removes what lies under swap that is off, from the top down.
func (o *owner) dismantle(queue dm.Queue, hasQueue bool, session srp.Session, hasSession bool) error {
	if hasQueue {
		if err := o.removeQueue(queue, session, hasSession); err != nil {
			return err
		}
	}
	o.stopWatching()
	if err := o.rescue.Leave(); err != nil || !hasSession {
		return err
	}
	// The file is among the first things that a deletion takes away.
	if err := session.Delete(); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for start := time.Now(); !session.Gone(); time.Sleep(pollInterval / 2) {
		if state.Has(shutdownMark) && time.Since(start) > deletionPatienceAtShutdown {
			o.journal.Printf("the remote port %s is still being deleted", session)
			o.loggedOut = true
			return nil
		}
	}
	// A target that takes each login and then offers no swap must not fill the log.
	if o.backOff == 0 || markedDown(o.name) {
		o.journal.Printf("deleted the remote port %s", session)
	}
	return nil
}

func (o *owner) stopWatching() {
	if o.watcher != nil {
		o.watcher.stop()
		o.watcher = nil
	}
}

func (o *owner) removeQueue(queue dm.Queue, session srp.Session, hasSession bool) error {
	control, err := o.control()
	if err != nil {
		return err
	}
	if err := o.awaitUnclaimed(queue); err != nil {
		return err
	}
	o.stopWatching()
	// With nobody to resume it, I/O would wait in the queue for ever and keep it open.
	if queueState, err := control.State(); err == nil {
		if err := control.Fail(queueState.DiskNumber); err != nil {
			return err
		}
	}
	if disk, ours := diskUnder(session, queue); hasSession && ours && session.Running() {
		if err := o.releaseKey(session, disk); err != nil {
			o.journal.Printf("the target may still take this disk to be in use: %v", err)
		}
	}
	// udev may have it open for a moment.
	for try := 0; ; try++ {
		if err = control.Remove(); err == nil || try == 20 {
			return err
		}
		time.Sleep(pollInterval)
	}
}

// awaitUnclaimed asks the kernel once more, since what follows would lose the pages of swap that is on after all.
func (o *owner) awaitUnclaimed(queue dm.Queue) error {
	for try := 0; try < 20; try++ {
		if claimed, err := queue.Claimed(); err != nil || !claimed {
			return err
		}
		time.Sleep(pollInterval)
	}
	return fault.New(fault.DiskInUse, "%s is not in /proc/swaps, but something holds it", dm.Path(o.name)).WithFix("`lsblk` and `swapon --show` say what")
}

func (o *owner) releaseKey(session srp.Session, disk srp.Disk) error {
	contact, err := openContact(session, disk)
	if err != nil {
		return err
	}
	defer contact.Close()
	ctx, cancel := context.WithTimeout(context.Background(), releasePatience)
	defer cancel()
	err = within(ctx, func() error {
		o.keys.Lock()
		defer o.keys.Unlock()
		return contact.release()
	})
	if !errors.Is(err, scsi.ErrNoSuchLUN) {
		return err
	}
	return nil
}
