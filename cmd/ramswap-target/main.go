// Command ramswap-target lends this host's spare RAM to other hosts as swap.
package main

import (
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"ramswap/internal/plumbing/cli"
	"ramswap/internal/target"
)

const program = "ramswap-target"

func main() { os.Exit(cli.Main(rootCommand())) }

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   program,
		Short: "Lend this host's spare RAM to other hosts as swap",
		Long: `First steps, to lend 16 GiB to the host node1:

    ssh node1 ramswap-client id | ramswap-target add node1 - 16GiB
    ramswap-target client-config node1 | ssh node1 ramswap-client add -
    ramswap-target status

With no RDMA card, first run "init --soft-roce IFACE" on both hosts.

This host exports one RAM disk over SRP to each client that is declared in /etc/ramswap/target.toml
or /etc/ramswap/target.d. ramswap-target.toml(5) describes the keys.`,
	}
	root.AddCommand(cli.IDCommand(program), cli.InitCommand(program, initSoftRoCE), checkCommand(), addCommand(), setCommand(),
		removeCommand(), planCommand(), applyCommand(), drainCommand(), resumeCommand(), clientConfigCommand(), importCommand(), hookCommand())
	root.AddCommand(watchCommands()...)
	root.AddCommand(doctorCommands()...)
	return root
}

func initSoftRoCE(iface string) (changed bool, err error) {
	changes, err := target.InitSoftRoCE(iface, target.Options{Progress: cli.Progress})
	return changes.Changed, err
}

// changer makes a command that changes the host.
func changer(command *cobra.Command, work func([]string, target.Options) (target.Changes, error)) *cobra.Command {
	options := target.Options{Progress: cli.Progress}
	if command.Name() != "add" && command.Name() != "resume" {
		command.Flags().BoolVar(&options.Force, "force", false, "also change disks in use, killing the programs that have pages on them")
	}
	return cli.Reporter(command, func(args []string) (target.Changes, error) { return work(args, options) }, cli.Applied)
}

func removeCommand() *cobra.Command {
	return changer(&cobra.Command{Use: "remove NAME", Short: "Delete a client, and free its disk once it is unused", Args: cli.Takes(1, 1)},
		func(args []string, options target.Options) (target.Changes, error) {
			return target.Remove(args[0], options)
		})
}

func applyCommand() *cobra.Command {
	return changer(&cobra.Command{Use: "apply", Short: "Make the changes that the config calls for", Args: cli.Takes(0, 0)},
		func(_ []string, options target.Options) (target.Changes, error) { return target.Apply(options) })
}

func drainCommand() *cobra.Command {
	options := target.DrainOptions{Progress: cli.Progress}
	command := &cobra.Command{
		Use: "drain [NAME...]", Short: "Ask clients to leave, wait, and free their RAM",
		Long: "Each client takes its pages back and logs out. It returns by itself after resume or this host's next boot.\n" +
			"One whose pages do not fit, or that is silent, stays and is named, and the exit code is 1.",
	}
	command.Flags().BoolVar(&options.Force, "force", false, "then free the disks of those who stay, killing the programs that have pages on them")
	command.Flags().Func("timeout", "the longest `time` to wait, such as 90s (default: until no client has made progress for the config's drain_limit)", func(text string) error {
		timeout, err := target.ParseTimeout(text)
		options.Timeout = &timeout
		return err
	})
	return cli.Reporter(command, func(names []string) (target.DrainReport, error) {
		result, err := target.Drain(names, options)
		if err == nil && len(result.Stayed) > 0 {
			err = cli.ErrUnhealthy
		}
		return result, err
	}, printDrain)
}

func resumeCommand() *cobra.Command {
	return changer(&cobra.Command{Use: "resume [NAME...]", Short: "End a drain, so that the clients return"}, target.Resume)
}

func planCommand() *cobra.Command {
	return cli.Reporter(&cobra.Command{Use: "plan", Short: "Show the changes that the config calls for", Args: cli.Takes(0, 0)},
		func([]string) (target.Changes, error) { return target.Plan() }, cli.Planned)
}

func checkCommand() *cobra.Command {
	var options target.CheckOptions
	command := &cobra.Command{
		Use: "check [FILE]", Short: "Validate a config and show what it means",
		Long: "Checks FILE and its drop-ins, or this host's config. It needs no root and no hardware.",
	}
	path := cli.ConfigFile(command)
	command.Flags().StringVar(&options.Memory, "memory", "", "check for a host with RAM of this `size`")
	return cli.Reporter(command, func([]string) (target.Meaning, error) {
		options.Path = *path
		return target.Check(options)
	}, printMeaning)
}

func clientConfigCommand() *cobra.Command {
	var options target.ClientConfigOptions
	command := &cobra.Command{
		Use: "client-config NAME", Short: "Print the config that a client needs",
		Example: "  ramswap-target client-config node1 | ssh node1 ramswap-client add -",
		Args: func(command *cobra.Command, args []string) error {
			if options.Shared {
				return cli.Takes(0, 1)(command, args)
			}
			return cli.Takes(1, 1)(command, args)
		},
	}
	command.Flags().BoolVar(&options.Shared, "shared", false, "one file for all clients, if they were added with one --initiator-ext; needs no NAME")
	command.Flags().StringArrayVar(&options.Via, "via", nil, "the `port` or interface of this host that the client is to use; repeat it for a list (default: every usable one)")
	command.Flags().StringVar(&options.PKey, "pkey", "", "the InfiniBand `partition`, like 0x8004")
	command.Flags().StringVar(&options.Priority, "priority", "", "the swap's `priority`, from 0 to 32767")
	encrypt := command.Flags().Bool("encrypt", true, "have the client encrypt its pages; --encrypt=false lets this host and the network read them")
	command.PreRun = func(*cobra.Command, []string) {
		if command.Flags().Changed("encrypt") {
			options.Encrypt = encrypt
		}
	}
	type printed struct {
		Config string `json:"config"`
	}
	return cli.Reporter(command, func(args []string) (printed, error) {
		text, err := target.ClientConfig(strings.Join(args, ""), options)
		return printed{text}, err
	}, func(p printed) { fmt.Print(p.Config) })
}

func hookCommand() *cobra.Command {
	return &cobra.Command{Use: "hook NAME", Hidden: true, Args: cli.Takes(1, 1), RunE: cli.Run(func(args []string) error {
		return target.Hook(args[0])
	})}
}
