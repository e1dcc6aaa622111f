package main

import (
	"github.com/spf13/cobra"

	"ramswap/internal/plumbing/cli"
	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/size"
	"ramswap/internal/target"
)

func watchCommands() []*cobra.Command {
	return []*cobra.Command{
		cli.Watchable(statusCommand(), target.Glance, frameOf), cli.MetricsCommand(program, target.Glance, fillMetrics),
	}
}

func statusCommand() *cobra.Command {
	return cli.Reporter(&cobra.Command{Use: "status", Short: "Show each client's disk, and what is amiss", Args: cli.Takes(0, 0)},
		func([]string) (target.Report, error) {
			status, err := target.Status()
			if err == nil && !status.Healthy {
				err = cli.ErrUnhealthy
			}
			return status, err
		}, printStatus)
}

func frameOf(status target.Report) cli.Frame {
	frame := cli.Frame{Columns: []string{"CLIENT", "STATE", "SIZE", "HEARD"}, Share: "FULL", Notes: statusNotes(status)}
	for _, client := range status.Clients {
		row := cli.Row{
			Cells: []string{client.Name, client.State, size.Bytes(client.SizeBytes).String(), heard(client)}, Tone: toneOf(client),
			Read: client.ReadBytes, Written: client.WrittenBytes,
		}
		if client.UsedBytes != nil {
			row.Part, row.Whole = *client.UsedBytes, client.SizeBytes
		}
		frame.Rows = append(frame.Rows, row)
	}
	return frame
}

func toneOf(client target.ClientReport) cli.Tone {
	switch {
	case client.Cause == string(fault.ClientSilent) || client.State == "in-use" && !client.Connected:
		return cli.Bad
	case client.State == "in-use" || client.State == "ready":
		return cli.Good
	}
	return cli.Unready
}
