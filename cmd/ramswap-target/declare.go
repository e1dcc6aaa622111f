package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"ramswap/internal/plumbing/cli"
	"ramswap/internal/plumbing/paste"
	"ramswap/internal/target"
)

// expandPorts splits lists at commas. For "-" it finds the client's ports in standard input.
func expandPorts(args ...string) ([]string, error) {
	var ports []string
	for _, arg := range args {
		if arg != "-" {
			ports = append(ports, strings.Split(arg, ",")...)
			continue
		}
		listing, err := paste.Open("-")
		if err != nil {
			return nil, err
		}
		chosen, err := listing.ClientPorts()
		if err != nil {
			return nil, err
		}
		for _, port := range chosen {
			if len(chosen) < len(listing.Ports) {
				cli.Progress(fmt.Sprintf("of the %d ports, taking %s", len(listing.Ports), port))
			}
			ports = append(ports, port.GUID.String())
		}
	}
	return ports, nil
}

func addCommand() *cobra.Command {
	var extension string
	command := changer(&cobra.Command{
		Use: "add NAME PORT SIZE", Short: "Declare a client and export a disk to it", Args: cli.Takes(3, 3),
		Long: "PORT is what `ramswap-client id` shows on the client: one port, several joined by commas,\n" +
			"or - to read that output from standard input. SIZE is like 16GiB, 25% or auto.\n\n" +
			"The client gets a secret initiator_ext, and can log in once it has the output of client-config.\n" +
			"Repeating the command changes nothing. With another size, or with further ports, it acts as set does.\n\n" +
			"With -, it also reads ibstat, ibstatus, `ibv_devinfo -v`, `ip link`, show_gids and targetcli. From those\n" +
			"it takes the only port or all the active ones, and otherwise lists them and asks.",
		Example: "  ramswap-target add node1 5849:560e:5915:0301 16GiB",
	}, func(args []string, options target.Options) (target.Changes, error) {
		ports, err := expandPorts(args[1])
		if err != nil {
			return target.Changes{}, err
		}
		return target.Add(args[0], target.Spec{Ports: ports, Size: args[2], Extension: extension}, options)
	})
	command.Flags().StringVar(&extension, "initiator-ext", "", "up to 16 `hex` digits that the client must log in with (default: a random secret)")
	return command
}

func setCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "set NAME", Short: "Change a client's size or ports", Args: cli.Takes(1, 1),
		Long: "A new size takes effect under live swap, and the command waits for that. If the client's pages do not fit, nothing changes.\n" +
			"A wholly new list of ports means a new disk, which waits until the client has swapped off.\n" +
			"With --force alone, the change that waits is made now.",
	}
	size := command.Flags().String("size", "", "the new `size`, like 16GiB, 25% or auto")
	ports := command.Flags().StringArray("port", nil, "a `port` of the client, or - as with add; repeat it for a list")
	changer(command, func(args []string, options target.Options) (target.Changes, error) {
		ports, err := expandPorts(*ports...)
		if err != nil {
			return target.Changes{}, err
		}
		return target.Set(args[0], target.Spec{Ports: ports, Size: *size}, options)
	})
	command.MarkFlagsOneRequired("size", "port", "force")
	return command
}
