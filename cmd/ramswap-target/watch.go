package main

import (
	"github.com/spf13/cobra"

	"ramswap/internal/cli"
	"ramswap/target"
)

func watchCommands() []*cobra.Command { return []*cobra.Command{statusCommand()} }

func statusCommand() *cobra.Command {
	return cli.Reporter(&cobra.Command{Use: "status", Short: "Show each client's disk, and what is amiss", Args: cobra.NoArgs},
		func([]string) (target.Report, error) {
			status, err := target.Status()
			if err == nil && !status.Healthy {
				err = cli.ErrUnhealthy
			}
			return status, err
		}, printStatus)
}
