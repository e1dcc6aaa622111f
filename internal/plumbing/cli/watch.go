package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"ramswap/internal/kernel/memory"
	"ramswap/internal/plumbing/conf"
	"ramswap/internal/plumbing/fault"
)

const shortestInterval = 100 * time.Millisecond

// Watchable adds --watch to a Reporter.
func Watchable[T any](command *cobra.Command, look func() (T, error), frameOf func(T) Frame) *cobra.Command {
	next := func() Frame {
		status, err := look()
		if err != nil { // the next look may succeed
			return Frame{Notes: []string{err.Error()}}
		}
		return frameOf(status)
	}
	flags, once, interval := command.Flags(), command.RunE, 2*time.Second
	watching := flags.Bool("watch", false, "show use and paging rates until Ctrl-C")
	flags.Func("interval", "with --watch, look again after this `long` (default 2s)", func(text string) (err error) {
		if interval, err = conf.ParseTimeout(text); err == nil && interval < shortestInterval {
			err = fault.Input("the shortest interval is %s", shortestInterval)
		}
		return err
	})
	command.RunE = func(command *cobra.Command, args []string) error {
		switch asJSON, _ := flags.GetBool("json"); {
		case *watching && asJSON:
			return fault.Input("--json prints one document, and --watch never ends").WithFix("leave one out, or poll `metrics`")
		case *watching:
			return Run(func([]string) error { return watch(next, interval) })(command, args)
		case flags.Changed("interval"):
			return fault.Input("--interval needs --watch")
		}
		return once(command, args)
	}
	return command
}

// watch ends without an error when its user or its reader has had enough.
func watch(next func() Frame, interval time.Duration) error {
	// A watch with pages in swap would stop in the very stall that it is to show. Only root can prevent that.
	_ = memory.LockProgram()
	signal.Ignore(syscall.SIGPIPE)
	interrupted, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	failed := make(chan error, 1)
	// Apart from the signals, since a write to a full pipe waits.
	go func() { failed <- showFrames(next, interval) }()
	select {
	case <-interrupted.Done():
		return nil
	case err := <-failed:
		if errors.Is(err, syscall.EPIPE) {
			return nil
		}
		return err
	}
}

func showFrames(next func() Frame, interval time.Duration) error {
	var last sample
	for ticks := time.Tick(interval); ; <-ticks {
		now := sample{next(), time.Now()}
		if _, err := fmt.Print(stdoutScreen().draw(last, now)); err != nil {
			return err
		}
		last = now
	}
}
