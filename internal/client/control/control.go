// Package control is the commands' side of an owner: it leaves requests, waits, and reads the record.
package control

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"time"

	"ramswap/internal/client/area"
	"ramswap/internal/client/config"
	"ramswap/internal/client/machine"
	"ramswap/internal/kernel/systemd"
	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/size"
)

// Owners are those of one host's areas.
type Owners struct {
	area.Host
	// Start and Stop are PID 1's, and StandIn runs an owner until its area is down.
	Start, Stop, StandIn func(name string) error
	// PollInterval is the pause between two looks.
	PollInterval time.Duration
}

// ThisHost has those of the running host.
var ThisHost = Owners{area.ThisHost, systemd.Start, systemd.Stop, standIn, machine.Tick}

// Unit is the service that owns an area.
func Unit(name string) string { return "ramswap@" + name + ".service" }

// Wake starts an area's owner, and has it read the config and try again now.
func (o Owners) Wake(name string) error {
	if err := o.State().Mark(name + area.WakeSuffix); err != nil {
		return err
	}
	return o.Start(Unit(name))
}

// RequestUp is Wake for an area that may be marked down.
func (o Owners) RequestUp(name string) error {
	if err := o.State().Remove(name+area.DownSuffix, name+area.ForceSuffix); err != nil {
		return err
	}
	return o.Wake(name)
}

// AwaitUp returns once the swap is on, or at the deadline with the reason why it is not.
func (o Owners) AwaitUp(name string, deadline time.Time, progress func(string)) error {
	for said := ""; ; time.Sleep(o.PollInterval) {
		s, err := o.Look(name)
		awake := s.Owned && !o.State().Has(name+area.WakeSuffix)
		switch {
		case err != nil || awake && s.Serving():
			return err
		case time.Now().Before(deadline):
			if awake && s.Why.Reason != said && s.Why.Reason != "" {
				said = s.Why.Reason
				progress(name + ": " + said)
			}
		case !s.Owned:
			return ErrNoOwner(name)
		default:
			// Even if the config is at fault, the caller's own input was good.
			return fault.New(fault.Failed, "%s is not on yet, and keeps trying: %s", name, s.Why)
		}
	}
}

// ErrNoOwner is the error for an area whose service is not running.
func ErrNoOwner(name string) error {
	return fault.New(fault.NotRunning, "%s is not running", Unit(name)).
		WithFix("run `ramswap-client up`; if that fails, see `journalctl -u %s`", Unit(name))
}

// RequestDown marks an area down.
func (o Owners) RequestDown(name string) error { return o.State().Mark(name + area.DownSuffix) }

// AllowLoss has a request to go down give up the pages that cannot come back, until it is withdrawn or this process ends.
func (o Owners) AllowLoss(name string) (withdraw func(), err error) {
	return o.State().Hold(name + area.ForceSuffix)
}

// RequestShutdown marks every area down, and allows a loss in the same way.
func (o Owners) RequestShutdown() (withdraw func(), err error) {
	return o.State().Hold(area.ShutdownMark)
}

// ClearShutdown is for a soft reboot, which keeps /run.
func (o Owners) ClearShutdown() error { return o.State().Remove(area.ShutdownMark) }

// AwaitDown returns once the areas are off and logged out, or have refused. It stands in for a missing owner.
// Progress is told, now and then, how much is left to come back.
func (o Owners) AwaitDown(names []string, progress func(name string, left size.Bytes)) error {
	results := make(chan error)
	for _, name := range names {
		go func() { results <- o.awaitDown(name, progress) }()
	}
	var errs []error
	for range names {
		errs = append(errs, <-results)
	}
	return errors.Join(errs...)
}

func (o Owners) awaitDown(name string, progress func(name string, left size.Bytes)) error {
	var standIn <-chan error
	const progressInterval = 2 * time.Second
	left, toldAt := size.Bytes(0), time.Now()
	for ; ; time.Sleep(o.PollInterval) {
		s, err := o.Look(name)
		switch {
		case err != nil || s.State == machine.StatusDown && s.Stack.Empty():
			return err
		case !s.MarkedDown && s.Refusal.Reason != "":
			return s.Refusal.Err()
		case !s.MarkedDown:
			return fault.New(fault.Failed, "%s was brought up again meanwhile", name)
		case !s.Owned && standIn == nil:
			done := make(chan error, 1)
			standIn = done
			go func() { done <- o.StandIn(name) }()
		case s.Swap.Used > left:
			left = s.Swap.Used
		case s.On && s.Swap.Used < left && time.Since(toldAt) >= progressInterval:
			left, toldAt = s.Swap.Used, time.Now()
			progress(name, left)
		}
		select {
		case err := <-standIn:
			standIn = nil
			if err != nil {
				return fmt.Errorf("taking %s down: %w", name, err)
			}
		default:
		}
	}
}

// standIn exists because a swapoff may need a rescue.
func standIn(name string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	command := exec.Command(self, "hook", "stand-in", name)
	command.Stderr, command.SysProcAttr = os.Stderr, &syscall.SysProcAttr{Setsid: true}
	return command.Run()
}

// Forget stops the owner of an area that is down, and deletes its files. Its last loss is kept.
func (o Owners) Forget(name string) error {
	if err := o.Stop(Unit(name)); err != nil {
		return err
	}
	stack, err := o.StackOf(name)
	if err == nil {
		err = o.keepLoss(name, stack)
	}
	if err != nil {
		return err
	}
	files := []string{stack + area.RecordSuffix, name + area.DownSuffix, name + area.ForceSuffix, name + area.WakeSuffix}
	for _, id := range config.CopyIDs(stack) {
		files = append(files, id+area.StampSuffix)
	}
	return o.State().Remove(files...)
}

// AwaitWoken gives an owner some time to act on Wake. One that is stuck in a login will do so later.
func (o Owners) AwaitWoken(name string) {
	const timeout = 30 * time.Second
	for start := time.Now(); o.State().Has(name+area.WakeSuffix) && time.Since(start) < timeout; {
		time.Sleep(o.PollInterval)
	}
}

// keepLoss comes before an area's record is deleted.
func (o Owners) keepLoss(name, stack string) error {
	var record area.Record
	if o.State().Load(stack+area.RecordSuffix, &record) != nil || record.LastLoss == nil {
		return nil
	}
	unlock, err := o.State().Lock("_losses.lock")
	if err != nil {
		return err
	}
	defer unlock()
	losses, err := o.PastLosses()
	if err != nil {
		return err
	}
	losses = slices.DeleteFunc(losses, func(past area.PastLoss) bool { return past.Area == name })
	return o.State().Save(area.LossesRecord, append(losses, area.PastLoss{Area: name, Loss: *record.LastLoss}))
}

// Rename gives live swap a name that has none. The new owner waits for the old one's lock, so one or the other always runs.
func (o Owners) Rename(old, name string) error {
	before, err := o.Look(old)
	if err == nil {
		err = o.Forget(name)
	}
	if err != nil {
		return err
	}
	if err := o.ExchangeStacks(old, name); err != nil {
		return err
	}
	if err := o.RequestUp(name); err != nil {
		return err
	}
	const timeout = 2 * time.Minute // a host that thrashes is slow to start a program
	for start := time.Now(); time.Since(start) < timeout; time.Sleep(o.PollInterval) {
		if s, err := o.Look(name); err != nil {
			return err
		} else if s.Owned && s.PID != before.PID {
			return o.Forget(old)
		}
	}
	return fault.New(fault.NotRunning, "%s has not taken over from %s yet", Unit(name), Unit(old)).WithFix("it goes on by itself; then run `ramswap-client apply`")
}
