package main

import (
	"github.com/spf13/cobra"

	"ramswap/internal/client"
	"ramswap/internal/plumbing/cli"
)

func watchCommands() []*cobra.Command {
	return []*cobra.Command{
		cli.Watchable(statusCommand(), client.Status, frameOf), cli.MetricsCommand(program, client.Measure, fillMetrics),
	}
}

func statusCommand() *cobra.Command {
	return cli.Reporter(&cobra.Command{Use: "status", Short: "Show each swap, and why one is not on", Args: cli.Takes(0, 0)},
		func([]string) (client.Report, error) {
			status, err := client.Status()
			if err == nil && !status.Healthy {
				err = cli.ErrUnhealthy
			}
			return status, err
		}, printStatus)
}

func frameOf(status client.Report) cli.Frame {
	frame := cli.Frame{Columns: []string{"SWAP", "STATE", "SIZE", "USED"}, Share: "FULL", Notes: statusNotes(status)}
	for _, swap := range status.Swaps {
		total, used := sizeAndUse(swap)
		frame.Rows = append(frame.Rows, cli.Row{
			Cells: []string{swap.Name, swap.State, total, used}, Tone: toneOf(swap),
			Part: swap.UsedBytes, Whole: swap.SizeBytes, Read: swap.ReadBytes, Written: swap.WrittenBytes,
		})
		for _, c := range copiesOf(swap) {
			if c.State == "filling" {
				frame.Notes = append(frame.Notes, c.Name+": "+stateOf(c))
			}
		}
	}
	return frame
}

func toneOf(swap client.Swap) cli.Tone {
	nearlyFull := swap.UsedBytes > swap.SizeBytes/10*9
	switch {
	case swap.State == "stalled" || swap.State == "lost":
		return cli.Bad
	case swap.State != "active" || swap.Cause != "" || nearlyFull:
		return cli.Unready
	}
	return cli.Good
}
