// Command ramswap-client swaps to the RAM of other hosts.
package main

import (
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"ramswap/internal/client"
	"ramswap/internal/plumbing/cli"
)

const program = "ramswap-client"

func main() { os.Exit(cli.Main(rootCommand())) }

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   program,
		Short: "Swap to the RAM of other hosts",
		Long: `First steps, for this host (node1) to swap to 16 GiB of the host store1:

    ramswap-client id | ssh store1 ramswap-target add node1 - 16GiB
    ssh store1 ramswap-target client-config node1 | ramswap-client add -
    ramswap-client status

With no RDMA card, first run "init --soft-roce IFACE" on both hosts.

This host keeps one swap on each target, or mirror of targets, that is named in /etc/ramswap/client.toml
or /etc/ramswap/client.d. ramswap-client.toml(5) describes the keys.`,
	}
	root.AddCommand(cli.IDCommand(program), cli.InitCommand(program, client.InitSoftRoCE), checkCommand(), addCommand(),
		addDiskCommand(), moveCommand(), removeCommand(), planCommand(), applyCommand(), upCommand(), downCommand(), discoverCommand(), benchCommand(), topCommand(), hookCommand())
	root.AddCommand(watchCommands()...)
	root.AddCommand(doctorCommands()...)
	return root
}

func withForce(command *cobra.Command) *client.Options {
	options := &client.Options{Progress: cli.Progress}
	command.Flags().BoolVar(&options.Force, "force", false, "give up pages that cannot come back, killing the programs that they belong to")
	return options
}

func withTimeout(command *cobra.Command) *client.Options {
	options := &client.Options{Progress: cli.Progress, Timeout: time.Minute}
	command.Flags().Func("timeout", "the longest `time` to wait for the swap to come on (default 60s)", func(text string) (err error) {
		options.Timeout, err = client.ParseTimeout(text)
		return err
	})
	return options
}

func checkCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "check [FILE]", Short: "Validate a config and show what it means",
		Long: "Checks FILE and its drop-ins, or this host's config. It needs no root and no hardware.",
	}
	path := cli.ConfigFile(command)
	return cli.Reporter(command, func([]string) (client.Meaning, error) { return client.Check(*path) }, printMeaning)
}

func addCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "add FILE|LINE", Short: "Store a target or a mirror, in place of one of that name, and bring its swap up", Args: cli.Takes(1, 1),
		Long: "FILE has the output of `ramswap-target client-config`, a [[mirror]] section, or a login line; - is standard input.\n" +
			"A login line is what `ibsrpdm -c` prints and add_target takes, and may be the argument itself.\n" +
			"Repeating the command changes nothing, and leaves a swap down that was taken down.",
		Example: "  ramswap-target client-config node1 | ssh node1 ramswap-client add -\n" +
			"  ibsrpdm -c | ramswap-client add --name store1 -",
	}
	name := command.Flags().String("name", "", "store it under this `name` (default: the file's, or srp-GUID for a login line)")
	options, place := withTimeout(command), withPlacement(command)
	return cli.Reporter(command, func(args []string) (client.Changes, error) { return client.AddAs(*name, args[0], *place, *options) }, cli.Applied)
}

func removeCommand() *cobra.Command {
	command := &cobra.Command{Use: "remove NAME", Short: "Take a swap down and delete it, or take one copy out of a live mirror", Args: cli.Takes(1, 1)}
	options := withForce(command)
	return cli.Reporter(command, func(args []string) (client.Changes, error) { return client.Remove(args[0], *options) }, cli.Applied)
}

func planCommand() *cobra.Command {
	return cli.Reporter(&cobra.Command{Use: "plan", Short: "Show the changes that the config calls for", Args: cli.Takes(0, 0)},
		func([]string) (client.Planned, error) { return client.Plan() }, printPlan)
}

func applyCommand() *cobra.Command {
	command := &cobra.Command{Use: "apply", Short: "Make the changes that the config calls for", Args: cli.Takes(0, 0)}
	options := withForce(command)
	return cli.Reporter(command, func([]string) (client.Changes, error) { return client.Apply(*options) }, cli.Applied)
}

func upCommand() *cobra.Command {
	command := &cobra.Command{Use: "up [NAME]", Short: "Log in, and return when the swap is on", Args: cli.Takes(0, 1)}
	options := withTimeout(command)
	return cli.Reporter(command, func(args []string) (client.Changes, error) { return client.Up(strings.Join(args, ""), *options) }, cli.Applied)
}

func downCommand() *cobra.Command {
	command := &cobra.Command{Use: "down [NAME]", Short: "Swap off and log out, until up or a reboot", Args: cli.Takes(0, 1)}
	options := withForce(command)
	return cli.Reporter(command, func(args []string) (client.Changes, error) { return client.Down(strings.Join(args, ""), *options) }, cli.Applied)
}

func hookCommand() *cobra.Command {
	return &cobra.Command{Use: "hook LINK [ARG]", Hidden: true, Args: cobra.MinimumNArgs(1), RunE: cli.Run(func(args []string) error {
		output, err := client.Hook(args[0], args[1:])
		fmt.Print(output)
		return err
	})}
}
