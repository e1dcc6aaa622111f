package main

import (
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
		total, used := "-", "-"
		if swap.Device != "" {
			total, used = size.Bytes(swap.SizeBytes).String(), size.Bytes(swap.UsedBytes).String()
		}
		rows = append(rows, []string{swap.Name, swap.Target, swap.State, total, used})
	}
	if len(status.Swaps) > 0 {
		cli.Table(rows)
	} else if len(status.Problems) == 0 {
		cli.Line(noTargets)
	}
	if reserve := size.Bytes(status.ReserveBytes); status.ReserveReleased {
		cli.Line("rescue reserve: %s, released", reserve)
	} else if reserve > 0 {
		cli.Line("rescue reserve: %s", reserve)
	}
	if len(status.Held) > 0 {
		cli.Line("held: %s", strings.Join(status.Held, ", "))
	}
	for _, swap := range status.Swaps {
		if swap.Reason != "" {
			cli.Why(swap.Name, swap.Reason, swap.Fix)
		}
		if loss := swap.LastLoss; loss != nil {
			cli.Line("%s: lost %s at %s: %s", swap.Name, size.Bytes(loss.Bytes), loss.Time.Local().Format(time.DateTime), loss.Reason)
			if len(*loss.Units) > 0 {
				cli.Line("  units that had pages in swap: %s", strings.Join(*loss.Units, ", "))
			}
		}
	}
	for _, problem := range status.Problems {
		cli.Why("", problem.Reason, problem.Fix)
	}
}
