package main

import (
	"strings"

	"github.com/spf13/cobra"

	"ramswap/internal/client"
	"ramswap/internal/plumbing/cli"
)

func discoverCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "discover", Short: "List the targets on an InfiniBand fabric, once", Args: cli.Takes(0, 0),
		Long: "Asks on every InfiniBand port and in every partition, through ibsrpdm from srptools, and logs in to nothing.\n" +
			"RoCE has no discovery. The exit code is 1 if no target is found.",
	}
	var options client.DiscoverOptions
	command.Flags().StringVar(&options.Via, "via", "", "ask only on this local `port`: its GUID, DEVICE or DEVICE:NUMBER")
	command.Flags().StringVar(&options.PKey, "pkey", "", "list only the partition with this `P_Key`")
	command.Flags().Func("timeout", "the longest `time` to wait for the answers (default 60s)", func(text string) (err error) {
		options.Timeout, err = client.ParseTimeout(text)
		return err
	})
	return cli.Reporter(command, func([]string) (client.Discovery, error) {
		found, err := client.Discover(options)
		if err == nil && len(found.Targets) == 0 {
			err = cli.ErrUnhealthy
		}
		return found, err
	}, printDiscovery)
}

func printDiscovery(found client.Discovery) {
	if len(found.Targets) == 0 {
		cli.Line("found no target")
	}
	for _, t := range found.Targets {
		cli.Line("service %s on port %s, pkey %s, via %s", t.ServiceGUID, strings.Join(t.Ports, " and "), t.PKey, strings.Join(t.Via, " and "))
		if t.Name != "" {
			cli.Line("  already added as %s", t.Name)
		} else {
			cli.Line("  %s", t.Add+t.Reason)
		}
	}
	for _, note := range found.Warnings {
		cli.Why("warning", note.Reason, note.Fix)
	}
}
