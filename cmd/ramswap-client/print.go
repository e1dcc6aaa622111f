package main

import (
	"fmt"
	"strings"
	"time"

	"ramswap/client"
	"ramswap/internal/cli"
	"ramswap/internal/size"
)

const noTargets = "no target is configured; `ramswap-client add` stores one"

func printMeaning(meaning client.Meaning) {
	if len(meaning.Targets) == 0 {
		cli.Line(noTargets)
	}
	for _, target := range meaning.Targets {
		cli.Line("%s: swap of priority %d, by the login", target.Name, target.Priority)
		for _, login := range target.AddTargets {
			cli.Line("  %s", login)
		}
	}
}

func printStatus(status client.Report) {
	rows := [][]string{{"SWAP", "TARGET", "STATE", "SIZE", "USED"}}
	for _, swap := range status.Swaps {
		total, used := sizeAndUse(swap)
		rows = append(rows, []string{swap.Name, swap.Target, swap.State, total, used})
	}
	if len(status.Swaps) > 0 {
		cli.Table(rows)
	}
	cli.Lines(statusNotes(status))
}

func sizeAndUse(swap client.Swap) (total, used string) {
	if swap.Device == "" {
		return "-", "-"
	}
	return size.Bytes(swap.SizeBytes).String(), size.Bytes(swap.UsedBytes).String()
}

// statusNotes go below the table.
func statusNotes(status client.Report) (notes []string) {
	if len(status.Swaps) == 0 && len(status.Problems) == 0 {
		notes = append(notes, noTargets)
	}
	if reserve := size.Bytes(status.ReserveBytes); status.ReserveReleased {
		notes = append(notes, fmt.Sprintf("rescue reserve: %s, released", reserve))
	} else if reserve > 0 {
		notes = append(notes, fmt.Sprintf("rescue reserve: %s", reserve))
	}
	if len(status.Held) > 0 {
		notes = append(notes, "held: "+strings.Join(status.Held, ", "))
	}
	for _, swap := range status.Swaps {
		notes = append(notes, cli.WhyLines(swap.Name, swap.Reason, swap.Fix)...)
		if loss := swap.LastLoss; loss != nil {
			notes = append(notes, fmt.Sprintf("%s: lost %s at %s: %s",
				swap.Name, size.Bytes(loss.Bytes), loss.Time.Local().Format(time.DateTime), loss.Reason))
			if len(*loss.Units) > 0 {
				notes = append(notes, "  units that had pages in swap: "+strings.Join(*loss.Units, ", "))
			}
		}
	}
	for _, problem := range status.Problems {
		notes = append(notes, cli.WhyLines("", problem.Reason, problem.Fix)...)
	}
	return notes
}
