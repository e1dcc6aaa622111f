package main

import (
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"ramswap/internal/client"
	"ramswap/internal/client/top"
	"ramswap/internal/plumbing/cli"
	"ramswap/internal/plumbing/size"
)

func topCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "top", Short: "Show which services, containers and VMs are in swap, and what it costs them", Args: cli.Takes(0, 0),
		Long: "On a terminal it goes on until Ctrl-C. In a pipe, or with --json or --once, it watches for one interval and prints that.",
	}
	interval := cli.Interval(command, "the `time` to take the rates over")
	once := command.Flags().Bool("once", false, "print one table, on a terminal too")
	printOnce := cli.Reporter(command, func([]string) (top.Sample, error) {
		first, err := client.Top(nil)
		if err != nil {
			return first, err
		}
		time.Sleep(*interval)
		return client.Top(&first)
	}, func(sample top.Sample) { cli.Lines(topLines(sample, nil)) }).RunE
	command.RunE = func(command *cobra.Command, args []string) error {
		if asJSON, _ := command.Flags().GetBool("json"); asJSON || *once || !cli.OnTerminal() {
			return printOnce(command, args)
		}
		return cli.Run(func([]string) error { return cli.Live(followTop(), *interval) })(command, args)
	}
	return command
}

// history has a unit's last few looks, from the oldest.
type history struct{ swap, faults []float64 }

const historyLength = 8

func followTop() func() []string {
	var last top.Sample
	histories := map[string]history{}
	return func() []string {
		sample, err := client.Top(&last)
		if err != nil { // the next look may succeed
			return []string{err.Error()}
		}
		last, histories = sample, extend(histories, sample)
		return topLines(sample, histories)
	}
}

// extend forgets the units that have ended.
func extend(before map[string]history, sample top.Sample) map[string]history {
	add := func(values []float64, value float64) []float64 {
		return append(values[max(len(values)+1-historyLength, 0):], value)
	}
	now := map[string]history{}
	for _, unit := range sample.Units {
		now[unit.Name] = history{add(before[unit.Name].swap, float64(unit.SwapBytes)), add(before[unit.Name].faults, unit.FaultsPerSecond)}
	}
	return now
}

// sparkline scales from 0 to the largest value. Only 0 gets the lowest bar.
func sparkline(values []float64) string {
	bars, line := []rune("▁▂▃▄▅▆▇█"), ""
	for _, value := range values {
		height := 0
		if value > 0 {
			height = 1 + int(value/slices.Max(values)*float64(len(bars)-2))
		}
		line += string(bars[height])
	}
	return fmt.Sprintf("%*s", historyLength, line)
}

// topLines has the names last, as a container's can fill a line. It draws no sparklines without histories.
func topLines(sample top.Sample, histories map[string]history) []string {
	verdict := map[bool]string{true: "would fit", false: "would not fit"}[sample.Fits]
	lines := []string{fmt.Sprintf("%s in remote swap, which %s if its targets left; %s is free", size.Bytes(sample.RemoteBytes), verdict, size.Bytes(sample.RoomBytes))}
	offloaded := map[string]string{}
	if sample.Offload != nil {
		lines = append(lines, offloadNotes(sample.Offload)...)
		for _, unit := range sample.Offload.Units {
			offloaded[unit.Name] = " (" + describeOffload(unit) + ")"
		}
	}
	rows := [][]string{{"SWAP", "MEMORY", "FAULTS/S", "STALLED", "FITS", "UNIT"}}
	for _, unit := range sample.Units {
		swap, faults, stalled := size.Bytes(unit.SwapBytes).String(), fmt.Sprintf("%.0f", unit.FaultsPerSecond), "-"
		if past, shown := histories[unit.Name]; shown {
			swap, faults = sparkline(past.swap)+" "+swap, sparkline(past.faults)+" "+faults
		}
		if unit.StalledShare != nil {
			stalled = fmt.Sprintf("%.1f%%", 100**unit.StalledShare)
		}
		fits := map[bool]string{true: "yes", false: "no"}[unit.Fits]
		rows = append(rows, []string{swap, size.Bytes(unit.MemoryBytes).String(), faults, stalled, fits, unit.Name + offloaded[unit.Name]})
	}
	return append(lines, cli.Columns(rows)...)
}

func offloadNotes(offload *top.Offload) []string {
	note := fmt.Sprintf("offload has freed %s", size.Bytes(offload.FreedBytes))
	if offload.Reason != "" {
		note += ", and is paused: " + offload.Reason
	}
	return cli.WhyLines("", note, offload.Fix)
}

func describeOffload(unit top.Offloaded) string {
	text := string(unit.State)
	if unit.FreedBytes > 0 {
		text += fmt.Sprintf(", %s freed", size.Bytes(unit.FreedBytes))
	}
	if unit.Reason != "" {
		text += ": " + unit.Reason
	}
	return text
}
