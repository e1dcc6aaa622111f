package main

import (
	"github.com/spf13/cobra"

	"ramswap/internal/client"
	"ramswap/internal/plumbing/cli"
)

func withPlacement(command *cobra.Command) *client.Placement {
	place := &client.Placement{}
	command.Flags().StringVar(&place.CopyOf, "copy-of", "", "make it a further copy of this `swap`, which stays on")
	command.Flags().StringVar(&place.Mirror, "mirror", "", "give the mirror that --copy-of makes this `name` (default SWAP-mirror)")
	return place
}

func addDiskCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "add-disk NAME DEVICE", Short: "Label a local partition or logical volume, for a copy of a swap", Args: cli.Takes(2, 2),
		Long: "Stores DEVICE as a [[disk]], which a [[mirror]] can list. It must be 8 MiB larger than the swap.\n" +
			"One that is in use, has partitions or a signature, is a loop device or has another host's label is refused.",
		Example: "  ramswap-client add-disk ssd /dev/vg0/ramswap --copy-of store1",
	}
	options, place := withTimeout(command), withPlacement(command)
	command.Flags().BoolVar(&options.Force, "force", false, "destroy a file system or any other signature on the device")
	return cli.Reporter(command, func(args []string) (client.Changes, error) { return client.AddDisk(args[0], args[1], *place, *options) }, cli.Applied)
}

func moveCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "move TARGET FILE|NAME", Short: "Move the pages on one target to another, while the swap stays on", Args: cli.Takes(2, 2),
		Long: "FILE is as for add, and NAME that of a target which is stored already. The old target is deleted from the config.\n" +
			"A swap on one target takes the new one's name.",
		Example: "  ramswap-target client-config node1 | ssh node1 ramswap-client move store1 -",
	}
	name := command.Flags().String("name", "", "store the new target under this `name` (default: the file's)")
	options := withTimeout(command)
	return cli.Reporter(command, func(args []string) (client.Changes, error) { return client.Move(args[0], args[1], *name, *options) }, cli.Applied)
}
