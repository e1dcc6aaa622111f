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

// version is set by the package build.
var version string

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

// buildOnly holds commands that only the package build has.
var buildOnly []*cobra.Command

// Main runs a command line and returns the exit code.
func Main(root *cobra.Command) int {
	root.SilenceErrors, root.SilenceUsage, root.DisableAutoGenTag = true, true, true
	root.Long += "\n\nExit codes: 0 done or healthy, 1 failed or unhealthy, 2 bad usage or bad input."
	if info, ok := debug.ReadBuildInfo(); ok && version == "" {
		version = info.Main.Version
	}
	root.Version = version
	root.AddCommand(buildOnly...)

	command, err := root.ExecuteC()
	var failed failure
	switch {
	case err == nil:
		return 0
	case !errors.As(err, &failed):
		complain(root, fmt.Sprintf("%s; see `%s --help`", strings.Join(strings.Fields(err.Error()), " "), command.CommandPath()))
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
