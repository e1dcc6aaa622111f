package area

import (
	"context"
	"errors"
	"math/rand/v2"
	"os"
	"os/signal"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"ramswap/client/internal/config"
	"ramswap/client/internal/guard"
	"ramswap/internal/dm"
	"ramswap/internal/fault"
	"ramswap/internal/kmod"
	"ramswap/internal/report"
	"ramswap/internal/runstate"
	"ramswap/internal/srp"
	"ramswap/internal/swap"
	"ramswap/internal/sysfs"
	"ramswap/internal/systemd"
)

const (
	tendInterval   = 2 * time.Second
	longestBackOff = 30 * time.Second
)

// Modules are what a swap area is made of.
var Modules = []string{"ib_srp", "sd_mod", "sg", "dm_multipath", "dm_round_robin"}

// LoadModules loads them.
func LoadModules() error { return kmod.Load(Modules...) }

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
	queue     *dm.Control
	// wasOn is set from swapon until the swap has gone, and leaving from when we began to take it off.
	wasOn     bool
	leaving   atomic.Bool
	keys      sync.Mutex
	lastError string
	vetoError string
	lastSeen  swap.Area
	// loggedOut is set once a shutdown has waited long enough for the session to go.
	loggedOut bool
	backOff   time.Duration
	nextTry   time.Time
	// justOn has the config read again after a swapon, since an apply during the login tells no owner.
	justOn bool

	mutex  sync.Mutex
	record Record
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

	o := &owner{name: name, journal: systemd.NewJournal(os.Stderr)}
	defer o.journal.Flush()
	if o.rescue, err = guard.NewRescue(name); err != nil {
		return err
	}
	if err := state.Load(name+recordSuffix, &o.record); err != nil {
		return err
	}
	o.edit(func(r *Record) { r.PID = os.Getpid() })
	defer o.edit(func(r *Record) { r.PID = 0 })

	lastComplaint := ""
	go o.rescue.Keep(func(err error) { o.logChange(&lastComplaint, err) })
	ctx, cancel := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer cancel()
	go func() {
		o.loadConfig()
		if err := dm.RemoveUnfinished(name); err != nil {
			o.journal.Printf("%v", err)
		}
		for resting := false; !untilDown || !resting && markedDown(name); {
			resting = o.step()
		}
		cancel()
	}()
	<-ctx.Done()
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
	queue, hasQueue := dm.Find(o.name)
	area, on, err := swap.Find(queue.Number)
	session, hasSession := srp.Find(sysfs.Sys, srp.TagOf(o.name))
	switch {
	case err != nil:
	case on:
		err = o.tend(queue, area)
	case o.wasOn:
		err = o.noteSwapoff()
	case hasQueue || hasSession && !o.loggedOut || o.watcher != nil:
		err = o.dismantle(queue, hasQueue, session, hasSession)
	case markedDown(o.name):
		if err = o.rest(); err == nil {
			return true
		}
	case time.Now().Before(o.nextTry) && !state.Has(o.name+wakeSuffix):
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

// tend looks after live swap, which may be an earlier owner's.
func (o *owner) tend(queue dm.Queue, area swap.Area) error {
	o.wasOn, o.lastSeen = true, area
	if o.watcher == nil {
		if err := o.adopt(queue, o.snapshot().Target); err != nil {
			return err
		}
	}
	verdict := o.watcher.verdict()
	switch {
	case verdict.state == Lost || markedDown(o.name):
		return o.takeOff(queue, area, verdict)
	case o.justOn:
		o.justOn = false
		o.loadConfig()
		if err := o.applySettings(); err != nil {
			return err
		}
	case state.Has(o.name + wakeSuffix):
		o.loadConfig()
		if err := o.applySettings(); err != nil {
			return err
		}
		if err := state.Remove(o.name + wakeSuffix); err != nil {
			return err
		}
	}
	o.logChange(&o.vetoError, o.veto.Hold())
	asked := o.watcher.asked.Load()
	if !asked {
		o.watcher.staying.Store(nil)
	} else if verdict.state == Active {
		if left, err := o.answerDrain(queue, area); left || err != nil {
			return err
		}
	}
	o.leaving.Store(false)
	o.publishVerdict(o.watcher)
	if verdict.state == Active {
		o.pins.Refresh()
	}
	// Only the marks are cheap enough to look at all the time.
	for start := time.Now(); time.Since(start) < tendInterval; {
		time.Sleep(2 * pollInterval)
		if markedDown(o.name) || state.Has(o.name+wakeSuffix) || o.watcher.verdict() != verdict || o.watcher.asked.Load() != asked {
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
	o.edit(func(r *Record) { r.Settings, r.GiveUpAfter = o.config.Settings(), o.config.GiveUpAfter })
	return nil
}

// tryUp makes one try. If that fails, the next step undoes it.
func (o *owner) tryUp() {
	if o.snapshot().State != Waiting || state.Has(o.name+wakeSuffix) {
		o.backOff = 0
		o.publish(Waiting, errLoggingIn)
	}
	err := errors.Join(state.Remove(o.name+wakeSuffix), o.bringUp())
	if err == nil || markedDown(o.name) {
		return
	}
	if o.snapshot().Drained {
		err = blameDrain(err)
	}
	o.publish(Waiting, err)
	switch fault.From(err).Cause {
	case fault.NoRDMAPort, fault.PortDown, fault.NoRoute: // asking again troubles nobody
		o.backOff = time.Second
	default:
		o.backOff = min(max(2*o.backOff, time.Second), longestBackOff)
	}
	// Jitter keeps a cluster from logging in all at once.
	o.nextTry = time.Now().Add(o.backOff/2 + rand.N(o.backOff/2))
}

// rest puts the host back, and waits for `up`.
func (o *owner) rest() error {
	if record := o.snapshot(); record.State != Down {
		if err := o.rescue.Leave(); err != nil {
			return err
		}
		o.pins.Release()
		o.veto.Release()
		if !state.Has(shutdownMark) {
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
	return state.Remove(o.name + forceSuffix)
}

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
		switch verdict, staying := w.verdict(), w.staying.Load(); {
		case !w.hasPages.Load() || verdict.state == Lost: // recordLoss publishes that, with what was lost
		case verdict.state != Active:
			r.set(verdict.state, verdict.why)
		case o.leaving.Load():
			r.set(Draining, nil)
		case staying != nil:
			r.set(Active, staying)
		default:
			r.set(Active, nil)
		}
	})
}
