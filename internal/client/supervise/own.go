package supervise

import (
	"errors"
	"math/rand/v2"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"ramswap/internal/client/area"
	"ramswap/internal/client/control"
	"ramswap/internal/client/host"
	"ramswap/internal/client/machine"
	"ramswap/internal/client/realtime"
	"ramswap/internal/kernel/dm"
	"ramswap/internal/kernel/systemd"
	"ramswap/internal/plumbing/runstate"
)

// Own runs a swap until SIGTERM or, with untilDown, until it is down or has refused to go.
// It tears nothing down when it returns.
func Own(name string, untilDown bool) error {
	if err := realtime.Begin(); err != nil {
		return err
	}
	lock := area.ThisHost.State().TryLock
	if untilDown {
		signal.Ignore(syscall.SIGPIPE) // the command that waits for us may be killed
	} else {
		lock = area.ThisHost.State().Lock
		systemd.Ready()
	}
	stack, err := area.ThisHost.StackOf(name)
	if err != nil {
		return err
	}
	go startHeirs(name)
	stopWaiting := func() {}
	if slices.Contains(area.ThisHost.Renamed(), name) && !untilDown {
		if stopWaiting, err = area.ThisHost.State().Hold(stack + area.HeirSuffix); err != nil {
			return err
		}
	}
	unlock, err := lock(stack + area.LockSuffix)
	stopWaiting()
	if errors.Is(err, runstate.ErrLocked) {
		return nil
	} else if err != nil {
		return err
	}
	defer unlock()

	journal := systemd.NewJournal(os.Stderr)
	defer journal.Flush()
	h, err := host.Open(area.ThisHost, name, stack, journal, realtime.BecomeScanner)
	if err != nil {
		return err
	}
	h.StartUpkeep()
	exit := make(chan os.Signal, 1)
	signal.Notify(exit, syscall.SIGTERM)
	Run(machine.Options{Name: name, Stack: stack, UntilDown: untilDown, Seed: rand.Uint64()}, h, exit, NewLog(name, journal))
	return nil
}

// startHeirs is for an owner that was killed while its swap was being renamed. systemd starts only that one again,
// under a name that no longer has the pages.
func startHeirs(name string) {
	for _, other := range area.ThisHost.Renamed() {
		if s, _ := area.ThisHost.Look(other); other != name && s.On && !s.Owned {
			_ = systemd.Start(control.Unit(other)) // status says that it is not running
		}
	}
}

// NewLog returns what writes a swap's lines. A state that has come again in the same words is left out.
func NewLog(name string, journal *systemd.Journal) func(machine.Line) {
	status := ""
	return func(line machine.Line) {
		words := line.Words(name, dm.Path(name))
		if line.IsStatus() {
			if words == status {
				return
			}
			status = words
			journal.Status(words)
		}
		journal.Printf("%s", words)
	}
}
