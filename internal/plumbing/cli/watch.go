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

// Interval adds --interval.
func Interval(command *cobra.Command, usage string) *time.Duration {
	interval := 2 * time.Second
	command.Flags().Func("interval", usage+" (default 2s)", func(text string) (err error) {
		if interval, err = conf.ParseTimeout(text); err == nil && interval < shortestInterval {
			err = fault.Input("the shortest interval is %s", shortestInterval)
		}
		return err
	})
	return &interval
}

// Live redraws some lines until Ctrl-C.
func Live(next func() []string, interval time.Duration) error {
	return watch(func(s screen) string {
		lines := []string{time.Now().Format(time.DateTime)}
		for _, line := range next() {
			lines = append(lines, plain(line))
		}
		return s.paint(lines, nil)
	}, interval)
}

// Watchable adds --watch to a Reporter.
func Watchable[T any](command *cobra.Command, look func() (T, error), frameOf func(T) Frame) *cobra.Command {
	next := func() Frame {
		status, err := look()
		if err != nil { // the next look may succeed
			return Frame{Notes: []string{err.Error()}}
		}
		return frameOf(status)
	}
	flags, once, interval := command.Flags(), command.RunE, Interval(command, "with --watch, the `time` between two looks")
	watching := flags.Bool("watch", false, "show use and paging rates until Ctrl-C")
	command.RunE = func(command *cobra.Command, args []string) error {
		switch asJSON, _ := flags.GetBool("json"); {
		case *watching && asJSON:
			return fault.Input("--json prints one document, and --watch never ends").WithFix("leave one out, or poll `metrics`")
		case *watching:
			return Run(func([]string) error { return watch(drawFrames(next), *interval) })(command, args)
		case flags.Changed("interval"):
			return fault.Input("--interval needs --watch")
		}
		return once(command, args)
	}
	return command
}

// watch ends without an error when its user or its reader has had enough.
func watch(draw func(screen) string, interval time.Duration) error {
	// A watch with pages in swap would stop in the very stall that it is to show. Only root can prevent that.
	_ = memory.LockProgram()
	signal.Ignore(syscall.SIGPIPE)
	interrupted, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	failed := make(chan error, 1)
	// Apart from the signals, since a write to a full pipe waits.
	go func() { failed <- redraw(draw, interval) }()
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

func redraw(draw func(screen) string, interval time.Duration) error {
	for ticks := time.Tick(interval); ; <-ticks {
		if _, err := fmt.Print(draw(stdoutScreen())); err != nil {
			return err
		}
	}
}

func drawFrames(next func() Frame) func(screen) string {
	var now sample
	return func(s screen) string {
		last := now
		now = sample{next(), time.Now()}
		return s.draw(last, now)
	}
}
