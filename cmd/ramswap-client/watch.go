package main

import (
	"github.com/spf13/cobra"

	"ramswap/client"
	"ramswap/internal/cli"
)

func watchCommands() []*cobra.Command { return []*cobra.Command{statusCommand()} }

func statusCommand() *cobra.Command {
	return cli.Reporter(&cobra.Command{Use: "status", Short: "Show each swap, and why one is not on", Args: cobra.NoArgs},
		func([]string) (client.Report, error) {
			status, err := client.Status()
			if err == nil && !status.Healthy {
				err = cli.ErrUnhealthy
			}
			return status, err
		}, printStatus)
}
