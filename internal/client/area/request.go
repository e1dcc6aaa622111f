package area

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"time"

	"ramswap/internal/client/config"
	"ramswap/internal/kernel/systemd"
	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/size"
)

const pollInterval = 250 * time.Millisecond

// Unit is the service that owns an area.
func Unit(name string) string { return "ramswap@" + name + ".service" }

// Wake starts an area's owner, and has it read the config and try again now.
func Wake(name string) error {
	if err := state.Mark(name + wakeSuffix); err != nil {
		return err
	}
	return systemd.Start(Unit(name))
}

// RequestUp is Wake for an area that may be marked down.
func RequestUp(name string) error {
	if err := state.Remove(name+downSuffix, name+forceSuffix); err != nil {
		return err
	}
	return Wake(name)
}

// AwaitUp returns once the swap is on, or at the deadline with the reason why it is not.
func AwaitUp(name string, deadline time.Time, progress func(string)) error {
	for said := ""; ; time.Sleep(pollInterval) {
		s, err := Look(name)
		awake := s.Owned && !state.Has(name+wakeSuffix)
		switch {
		case err != nil || awake && s.On && (s.State == Active || s.State == Degraded):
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
func RequestDown(name string) error { return state.Mark(name + downSuffix) }

// AllowLoss has a request to go down give up the pages that cannot come back, until it is withdrawn or this process ends.
func AllowLoss(name string) (withdraw func(), err error) { return state.Hold(name + forceSuffix) }

// RequestShutdown marks every area down, and allows a loss in the same way.
func RequestShutdown() (withdraw func(), err error) { return state.Hold(shutdownMark) }

// ClearShutdown is for a soft reboot, which keeps /run.
func ClearShutdown() error { return state.Remove(shutdownMark) }

// AwaitDown returns once the areas are off and logged out, or have refused. It stands in for a missing owner.
// Progress is told, now and then, how much is left to come back.
func AwaitDown(names []string, progress func(name string, left size.Bytes)) error {
	results := make(chan error)
	for _, name := range names {
		go func() { results <- awaitDown(name, progress) }()
	}
	var errs []error
	for range names {
		errs = append(errs, <-results)
	}
	return errors.Join(errs...)
}

func awaitDown(name string, progress func(name string, left size.Bytes)) error {
	var standIn <-chan error
	const progressInterval = 2 * time.Second
	left, toldAt := size.Bytes(0), time.Now()
	for ; ; time.Sleep(pollInterval) {
		s, err := Look(name)
		switch {
		case err != nil || s.State == Down && s.Stack.Empty():
			return err
		case !s.MarkedDown && s.Refusal.Reason != "":
			return s.Refusal.Err()
		case !s.MarkedDown:
			return fault.New(fault.Failed, "%s was brought up again meanwhile", name)
		case !s.Owned && standIn == nil:
			standIn = startStandIn(name)
		case s.Swap.Used > left:
			left = s.Swap.Used
		case s.On && s.Swap.Used < left && time.Since(toldAt) >= progressInterval:
			left, toldAt = s.Swap.Used, time.Now()
			progress(name, left)
		}
		select {
		case err := <-standIn:
			if standIn = nil; err != nil {
				return fmt.Errorf("taking %s down: %w", name, err)
			}
		default:
		}
	}
}

// startStandIn runs an owner until the area is down, since a swapoff may need a rescue.
func startStandIn(name string) <-chan error {
	done := make(chan error, 1)
	self, err := os.Executable()
	if err != nil {
		done <- err
		return done
	}
	command := exec.Command(self, "hook", "stand-in", name)
	command.Stderr, command.SysProcAttr = os.Stderr, &syscall.SysProcAttr{Setsid: true}
	go func() { done <- command.Run() }()
	return done
}

// Forget stops the owner of an area that is down, and deletes its files. Its last loss is kept.
func Forget(name string) error {
	if err := systemd.Stop(Unit(name)); err != nil {
		return err
	}
	if err := keepLoss(name); err != nil {
		return err
	}
	files := []string{name + recordSuffix, name + downSuffix, name + forceSuffix, name + wakeSuffix}
	for _, id := range config.CopyIDs(name) {
		files = append(files, id+stampSuffix)
	}
	return state.Remove(files...)
}

// AwaitWoken gives an owner some time to act on Wake. One that is stuck in a login will do so later.
func AwaitWoken(name string) {
	const patience = 30 * time.Second
	for start := time.Now(); state.Has(name+wakeSuffix) && time.Since(start) < patience; {
		time.Sleep(pollInterval)
	}
}
