package area

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"ramswap/internal/client/config"
	"ramswap/internal/client/guard"
	"ramswap/internal/client/profile"
	"ramswap/internal/client/stamp"
	"ramswap/internal/kernel/dm"
	"ramswap/internal/kernel/srp"
	"ramswap/internal/kernel/swap"
	"ramswap/internal/kernel/sysfs"
	"ramswap/internal/kernel/systemd"
	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/runstate"
	"ramswap/internal/plumbing/size"
)

const (
	tendInterval = 2 * time.Second
	// recordRoom is set aside for the record, which must tell of an outage even when /run is full.
	recordRoom = 32 << 10
)

// owner's loop reads the kernel and takes the next step, so it can be killed anywhere and run again.
// Any step may block on swap. The watcher runs beside it, and never does.
type owner struct {
	name    string
	journal *systemd.Journal
	rescue  *guard.Rescue
	pins    guard.Pins
	veto    guard.HibernationVeto
	config  config.Config
	// badConfig is why config is not what the files say.
	badConfig error
	watcher   *watcher
	crew      *crew
	// wasOn is set from swapon until the swap has gone, and leaving from when we began to take it off.
	wasOn   bool
	leaving atomic.Bool
	// keys has a lock for each copy ID; see leg.
	keys      map[string]*sync.Mutex
	addresses sync.Mutex
	// exiting is held for reading during a step that an exit must not cut short.
	exiting sync.RWMutex
	// shuttingDown is set once the shutdown mark is known to be no stray one.
	shuttingDown bool
	// limitsBack is set while no memory limit is lifted for this area's sake.
	limitsBack bool
	// fitsSince is when the pages last came to fit in memory.
	fitsSince time.Time
	lastError string
	vetoError string
	lastSeen  swap.Area
	// loggedOut is set once a shutdown has waited long enough for the session to go.
	loggedOut bool
	backOff   backOff
	// shrinkTo is the size of a disk that came too late to count, until the next swapon.
	shrinkTo size.Bytes
	// justOn has the config read again after a swapon, since an apply during the login tells no owner.
	justOn bool
	// areasSeen is how many swap areas the host had when the profile was last applied for that reason.
	areasSeen int

	mutex  sync.Mutex
	record Record
	stamps map[string]*stamp.Ledger
}

// Own runs an area until SIGTERM or, with untilDown, until the area is down or has refused to go.
// It tears nothing down when it returns.
func Own(name string, untilDown bool) error {
	if err := guard.BecomeRescuer(); err != nil {
		return err
	}
	lock := state.TryLock
	if !untilDown {
		lock = state.Lock
		systemd.Ready()
	} else {
		signal.Ignore(syscall.SIGPIPE) // the command that waits for us may be killed
	}
	unlock, err := lock(name + lockSuffix)
	if errors.Is(err, runstate.ErrLocked) {
		return nil
	} else if err != nil {
		return err
	}
	defer unlock()

	o := &owner{name: name, journal: systemd.NewJournal(os.Stderr), keys: map[string]*sync.Mutex{}, stamps: map[string]*stamp.Ledger{}}
	for _, id := range config.CopyIDs(name) {
		o.keys[id] = new(sync.Mutex)
	}
	defer o.journal.Flush()
	if o.rescue, err = guard.NewRescue(name); err != nil {
		return err
	}
	if err := state.Load(name+recordSuffix, &o.record); err != nil {
		return err
	}
	o.edit(func(r *Record) { r.PID = os.Getpid() })
	o.logChange(&o.lastError, state.MakeRoom(name+recordSuffix, recordRoom))
	defer o.edit(func(r *Record) { r.PID = 0 })

	lastComplaint := ""
	go o.rescue.Keep(func(err error) { o.logChange(&lastComplaint, err) })
	shieldComplaint := ""
	go guard.Shield(name, func(err error) { o.logChange(&shieldComplaint, err) })
	ctx, cancel := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer cancel()
	go func() {
		o.loadConfig()
		for _, id := range config.CopyIDs(name) {
			if err := dm.RemoveUnfinished(id); err != nil {
				o.journal.Printf("%v", err)
			}
		}
		for resting := false; !untilDown || !resting && MarkedDown(name); {
			resting = o.step()
		}
		cancel()
	}()
	<-ctx.Done()
	o.exiting.Lock() // and never unlocked
	srp.EndLogins()
	return nil
}

// logChange logs an error, unless it is the one last logged there.
func (o *owner) logChange(last *string, err error) {
	if err != nil && err.Error() != *last {
		*last = err.Error()
		o.journal.Printf("%v", err)
	}
}

func (o *owner) loadConfig() {
	_, loaded, err := config.Load()
	if o.badConfig = err; err == nil {
		o.config = loaded
	}
}

// step reports whether the area is down.
func (o *owner) step() bool {
	stack, badStack := findStack(o.name)
	areas, badAreas := swap.List()
	area, on := swap.Among(areas, stack.Head.Number)
	err := errors.Join(badStack, badAreas, o.checkShutdownMark())
	switch {
	case err != nil:
	case on:
		err = o.tend(stack, area, areas)
	case o.wasOn:
		err = o.noteSwapoff(stack, areas)
	case o.crew != nil || !stack.Empty() || !o.loggedOut && o.hasSession():
		err = o.dismantle(stack)
	case MarkedDown(o.name):
		if err = o.rest(); err == nil {
			return true
		}
	case !o.backOff.due() && !state.Has(o.name+wakeSuffix):
		if record := o.snapshot(); record.Drained && record.State == Draining {
			o.publish(Waiting, errDrained)
		}
		time.Sleep(pollInterval)
	default:
		o.tryUp()
	}
	if err != nil {
		// Nothing may hide the cause of a loss.
		if o.snapshot().State == Lost {
			o.logChange(&o.lastError, err)
		} else {
			o.publish("", err)
		}
		time.Sleep(time.Second)
	}
	return false
}

// checkShutdownMark removes a mark that neither a running teardown nor PID 1 stands behind.
func (o *owner) checkShutdownMark() (err error) {
	if o.shuttingDown || !state.Has(shutdownMark) {
		return nil
	}
	if o.shuttingDown = state.Held(shutdownMark); !o.shuttingDown {
		o.shuttingDown, err = systemd.Stopping()
	}
	if o.shuttingDown || err != nil {
		return err
	}
	return ClearShutdown()
}

func (o *owner) hasSession() bool {
	var tags []srp.Tag
	for id := range o.keys {
		tags = append(tags, srp.TagOf(id))
	}
	_, found := srp.Find(sysfs.Sys, tags...)
	return found
}

// tend looks after live swap, which may be an earlier owner's. The areas are all the host's, whoever's they are.
func (o *owner) tend(stack Stack, area swap.Area, areas []swap.Area) error {
	o.wasOn, o.lastSeen = true, area
	if o.watcher == nil {
		if err := o.adopt(stack, area.Priority); err != nil {
			return err
		}
	}
	verdict := o.watcher.verdict()
	switch {
	case verdict.state == Lost || o.shuttingDown || state.Has(o.name+downSuffix):
		return o.takeOff(stack.Head, area, verdict)
	case o.justOn:
		o.justOn = false
		o.loadConfig()
		if err := o.applySettings(); err != nil {
			return err
		}
	case state.Has(o.name + wakeSuffix):
		o.crew.hurry()
		o.loadConfig()
		if err := o.applySettings(); err != nil {
			return err
		}
		if err := state.Remove(o.name + wakeSuffix); err != nil {
			return err
		}
	}
	o.logChange(&o.vetoError, o.veto.Hold())
	asked := o.watcher.lastIfAsked()
	if verdict.state == Active {
		if left, err := o.leaveIfDue(stack.Head, area, areas, asked); left || err != nil {
			return err
		}
	}
	o.leaving.Store(false)
	o.publishVerdict(o.watcher)
	if verdict.state == Active {
		o.putLimitsBack()
		if len(areas) != o.areasSeen {
			o.areasSeen = len(areas)
			o.applyProfile()
		}
		o.pins.Refresh()
	}
	// Only the marks are cheap enough to look at all the time.
	for start := time.Now(); time.Since(start) < tendInterval; {
		time.Sleep(2 * pollInterval)
		if MarkedDown(o.name) || state.Has(o.name+wakeSuffix) || o.watcher.verdict() != verdict || o.watcher.lastIfAsked() != asked {
			break
		}
	}
	return nil
}

func (o *owner) applySettings() error {
	if o.badConfig != nil {
		return nil
	}
	if o.watcher != nil {
		o.watcher.giveUpAfter.Store(int64(o.config.GiveUpAfter))
	}
	if err := guard.Protect(o.name, o.config.Essential); err != nil {
		return err
	}
	o.applyProfile()
	o.edit(func(r *Record) { r.Settings, r.GiveUpAfter = o.config.Settings(), o.config.GiveUpAfter })
	return nil
}

// applyProfile stops nothing if it fails, as only speed depends on it.
func (o *owner) applyProfile() {
	if o.badConfig == nil {
		o.logProfile(profile.ThisHost.Apply(o.name, o.config.Profile))
	}
}

// leaveProfile is for whenever the swap is off, as the host's other swap may then be in use for long.
func (o *owner) leaveProfile() {
	if !state.Has(shutdownMark) {
		o.logProfile(profile.ThisHost.Leave(o.name))
	}
}

func (o *owner) logProfile(choice profile.Choice, err error) {
	if err != nil {
		o.journal.Printf("changing the swap readahead: %v", err)
	} else if choice.Changes() {
		o.journal.Printf("%s", choice)
	}
}

// tryUp makes one try. If that fails, the next step undoes it.
func (o *owner) tryUp() {
	if o.snapshot().State != Waiting || state.Has(o.name+wakeSuffix) {
		o.backOff.pause = 0
		o.publish(Waiting, errLoggingIn)
	}
	err := errors.Join(state.Remove(o.name+wakeSuffix), o.bringUp())
	if err == nil || MarkedDown(o.name) {
		return
	}
	if o.snapshot().Drained {
		err = blameDrain(err)
	}
	o.publish(Waiting, err)
	o.backOff.failed(err)
}

// rest puts the host back, and waits for `up`.
func (o *owner) rest() error {
	if record := o.snapshot(); record.State != Down {
		if err := o.rescue.Leave(); err != nil {
			return err
		}
		o.putLimitsBack()
		o.pins.Release()
		o.veto.Release()
		if o.leaveProfile(); !state.Has(shutdownMark) {
			if err := errors.Join(o.rescue.Finish(), guard.Unprotect(o.name)); err != nil {
				return err
			}
		}
		why := fault.New(fault.TakenDown, "taken down by command")
		switch {
		case state.Has(shutdownMark):
			why.Reason = "this host is shutting down"
		case record.Why.Cause == string(fault.SwappedOff):
			why = fault.New(fault.SwappedOff, "%s", record.Why.Reason)
		}
		o.publish(Down, why.WithFix("run `ramswap-client up`"))
	}
	time.Sleep(pollInterval)
	return nil
}
