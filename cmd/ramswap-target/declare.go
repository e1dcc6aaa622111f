package main

import (
	"strings"

	"github.com/spf13/cobra"

	"ramswap/internal/conf"
	"ramswap/internal/fault"
	"ramswap/target"
)

// expandPorts splits lists at commas. For "-" it takes the first word of each line of standard input.
func expandPorts(args ...string) ([]string, error) {
	var ports []string
	for _, arg := range args {
		if arg != "-" {
			ports = append(ports, strings.Split(arg, ",")...)
			continue
		}
		input, err := conf.Open("-")
		if err != nil {
			return nil, err
		}
		for line := range strings.Lines(string(input.Text)) {
			if words := strings.Fields(line); len(words) > 0 {
				ports = append(ports, words[0])
			}
		}
		if len(ports) == 0 {
			return nil, fault.Input("standard input names no port").WithFix("pipe in the output of `ramswap-client id`")
		}
	}
	return ports, nil
}

func addCommand() *cobra.Command {
	return changer(&cobra.Command{
		Use: "add NAME PORT SIZE", Short: "Declare a client and export a disk to it", Args: cobra.ExactArgs(3),
		Long: "PORT is what `ramswap-client id` shows on the client: one port, several joined by commas,\n" +
			"or - to read that output from standard input. SIZE is like 16GiB, 25% or auto.",
		Example: "  ramswap-target add node1 5849:560e:5915:0301 16GiB",
	}, func(args []string, options target.Options) (target.Changes, error) {
		ports, err := expandPorts(args[1])
		if err != nil {
			return target.Changes{}, err
		}
		return target.Add(args[0], target.Spec{Ports: ports, Size: args[2]}, options)
	})
}

func setCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "set NAME", Short: "Change a client's size or ports", Args: cobra.ExactArgs(1),
		Long: "A new size, or a wholly new list of ports, means a new disk. That waits until the client has swapped off.\n" +
			"With --force alone, the change that waits is made now.",
	}
	size := command.Flags().String("size", "", "the new `size`, like 16GiB, 25% or auto")
	ports := command.Flags().StringArray("port", nil, "a `port` of the client; repeat it for a list")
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
