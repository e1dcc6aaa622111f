package main

import (
	"strings"

	"github.com/spf13/cobra"

	"ramswap/internal/plumbing/cli"
	"ramswap/internal/plumbing/size"
	"ramswap/internal/target"
)

func importCommand() *cobra.Command {
	return cli.Reporter(&cobra.Command{
		Use: "import", Short: "Print the steps that replace RAM disk exports made by hand with ramswap's", Args: cli.Takes(0, 0),
		Long: "Finds RAM disks that targetcli or a script exports over SRP, and prints commands to paste on this host and\n" +
			"on each client. It changes nothing. The exit code is 1 if a port is blocked.",
	}, func([]string) (target.ImportPlan, error) {
		result, err := target.Import()
		if err == nil && len(result.Blocked) > 0 {
			err = cli.ErrUnhealthy
		}
		return result, err
	}, printImport)
}

func printImport(result target.ImportPlan) {
	if len(result.Steps)+len(result.Blocked) == 0 {
		cli.Line("nothing to import: this host has no RAM disk export over SRP that was made by hand")
	}
	for _, disk := range result.Disks {
		cli.Line("found %s: %s of %s", disk.Path, size.Bytes(disk.SizeBytes), disk.Medium)
	}
	for _, note := range result.Blocked {
		cli.Why("blocked", note.Reason, note.Fix)
	}
	for _, note := range result.Warnings {
		cli.Why("warning", note.Reason, note.Fix)
	}
	if len(result.Steps) > 0 {
		cli.Line("Keep this output, and install ramswap-client on each client. Paste each step as root, and go on only if it succeeds.")
	}
	for i, step := range result.Steps {
		host := "this host"
		if step.Port != "" {
			host = "the client with port " + step.Port
		}
		cli.Line("")
		cli.Line("# Step %d, on %s", i+1, host)
		cli.Line("# %s.", step.What)
		for line := range strings.SplitSeq(step.Command, "\n") {
			cli.Line("%s", line)
		}
	}
}
