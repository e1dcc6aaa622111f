// Package cli is what the two commands share: exit codes, output, and the id command.
package cli

import (
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"

	"ramswap/internal/plumbing/fault"
)

// version and commit are set by the package build.
var version, commit string

// ErrUnhealthy exits 1 and prints nothing more, since the report has said why.
var ErrUnhealthy = errors.New("unhealthy")

// failure marks an error that came from a command's work, and not from its command line.
type failure struct{ error }

// Run adapts a command's work, so that its errors are told apart from bad usage.
func Run(work func(args []string) error) func(*cobra.Command, []string) error {
	return func(_ *cobra.Command, args []string) error {
		if err := work(args); err != nil {
			return failure{err}
		}
		return nil
	}
}

// Takes counts a command's arguments. Its error spells them out, as the command's Use has them.
func Takes(fewest, most int) cobra.PositionalArgs {
	return func(command *cobra.Command, args []string) error {
		_, wanted, _ := strings.Cut(command.Use, " ")
		switch {
		case len(args) > most && most == 0:
			return fmt.Errorf("%s takes no argument, and was given %.80q", command.Name(), args[0])
		case len(args) > most:
			return fmt.Errorf("%s takes %s, and %.80q is one argument too many", command.Name(), wanted, args[most])
		case len(args) < fewest:
			return fmt.Errorf("%s takes %s, and was given %d of %d arguments", command.Name(), wanted, len(args), fewest)
		}
		return nil
	}
}

// ConfigFile lets a command take a config's path as its argument, or as --config. The path is "" for this host's.
func ConfigFile(command *cobra.Command) *string {
	path := command.Flags().String("config", "", "the same as the argument: a `FILE`, or - for standard input")
	command.Args = Takes(0, 1)
	command.PreRunE = func(_ *cobra.Command, args []string) error {
		if len(args) == 0 {
			return nil
		}
		if *path != "" {
			return errors.New("the file is named twice; leave out --config")
		}
		*path = args[0]
		return nil
	}
	return path
}

// buildOnly holds commands that only the package build has.
var buildOnly []*cobra.Command

// Main runs a command line and returns the exit code.
func Main(root *cobra.Command) int {
	root.SilenceErrors, root.SilenceUsage, root.DisableAutoGenTag = true, true, true
	root.Long += "\n\nExit codes: 0 done or healthy, 1 failed or unhealthy, 2 bad usage or bad input."
	root.Version = fmt.Sprintf("%s (commit %s)", version, commit)
	if info, ok := debug.ReadBuildInfo(); ok && version == "" {
		root.Version = info.Main.Version // Go's own name for a build has the commit in it
	}
	root.AddCommand(buildOnly...)

	command, err := root.ExecuteC()
	var failed failure
	switch {
	case err == nil:
		return 0
	case !errors.As(err, &failed):
		complain(root, strings.Join(strings.Fields(err.Error()), " "))
		fmt.Fprint(os.Stderr, "\n", command.UsageString())
		return 2
	case errors.Is(failed.error, ErrUnhealthy):
		return 1
	}
	complain(root, failed.Error())
	if fault.Is(failed.error, fault.BadInput) {
		return 2
	}
	return 1
}

func complain(root *cobra.Command, text string) {
	for line := range strings.Lines(text) {
		fmt.Fprintf(os.Stderr, "%s: %s\n", root.Name(), plain(strings.TrimSuffix(line, "\n")))
	}
}
