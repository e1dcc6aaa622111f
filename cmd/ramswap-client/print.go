package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"ramswap/internal/client"
	"ramswap/internal/plumbing/cli"
	"ramswap/internal/plumbing/size"
)

const noTargets = "no target is configured; `ramswap-client add` stores one"

func printMeaning(meaning client.Meaning) {
	if len(meaning.Targets) == 0 {
		cli.Line(noTargets)
	}
	for _, mirror := range meaning.Mirrors {
		cli.Line("%s: %s of priority %d, with a copy on each of %s", mirror.Name, kindOf(mirror.Encrypted), mirror.Priority, strings.Join(mirror.Targets, " and "))
	}
	for _, target := range meaning.Targets {
		if target.Mirror != "" {
			cli.Line("%s: a copy of %s, by the login", target.Name, target.Mirror)
		} else {
			cli.Line("%s: %s of priority %d, by the login", target.Name, kindOf(target.Encrypted), target.Priority)
		}
		for _, login := range target.AddTargets {
			cli.Line("  %s", login)
		}
	}
	if len(meaning.Only) > 0 {
		cli.Line("only these may swap: %s", strings.Join(meaning.Only, ", "))
	}
	if len(meaning.Never) > 0 {
		cli.Line("these never swap: %s", strings.Join(meaning.Never, ", "))
	}
	for _, offload := range meaning.Offloads {
		cli.Line("offload %s, which may wait %g%% of the time", strings.Join(offload.Units, ", "), offload.StallPercent)
	}
	for _, warning := range meaning.Warnings {
		cli.Why("warning", warning.Reason, warning.Fix)
	}
}

func printPlan(planned client.Planned) {
	if cli.Planned(planned.Changes); planned.Offload == nil {
		return
	}
	cli.Lines(offloadNotes(planned.Offload))
	for _, unit := range planned.Offload.Units {
		cli.Line("  %s: %s", unit.Name, describeOffload(unit))
	}
}

func kindOf(encrypted bool) string {
	if encrypted {
		return "encrypted swap"
	}
	return "swap"
}

func copiesOf(swap client.Swap) []client.Copy {
	if swap.Mirror == nil {
		return nil
	}
	return swap.Mirror.Copies
}

func stateOf(c client.Copy) string {
	if c.State == "filling" && c.SizeBytes > 0 {
		return fmt.Sprintf("filling, %d%%", 100*c.FilledBytes/c.SizeBytes)
	}
	return c.State
}

func printStatus(status client.Report) {
	rows := [][]string{{"SWAP", "TARGET", "STATE", "SIZE", "USED"}}
	for _, swap := range status.Swaps {
		total, used := sizeAndUse(swap)
		if swap.Mirror != nil {
			swap.Target = "mirror"
		}
		if swap.Encrypted {
			swap.Target += ", encrypted"
		}
		rows = append(rows, []string{swap.Name, swap.Target, swap.State, total, used})
		if swap.Mirror == nil {
			rows = append(rows, pathRows(swap.Paths, "  ")...)
		}
		for _, c := range copiesOf(swap) {
			disk := "-"
			if c.DiskBytes > 0 {
				disk = size.Bytes(c.DiskBytes).String()
			}
			rows = append(rows, []string{"  " + c.Name, c.Target, stateOf(c), disk, "-"})
			rows = append(rows, pathRows(slices.DeleteFunc(slices.Clone(swap.Paths), func(p client.Path) bool { return p.Copy != c.Name }), "    ")...)
		}
	}
	if len(status.Swaps) > 0 {
		cli.Table(rows)
	}
	cli.Lines(statusNotes(status))
}

// pathRows leaves out a single path, which its copy's row shows.
func pathRows(paths []client.Path, indent string) (rows [][]string) {
	for _, path := range paths {
		if len(paths) > 1 {
			rows = append(rows, []string{indent + "from " + cmp.Or(path.LocalPort, "-"), path.Target, path.State, "-", "-"})
		}
	}
	return rows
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
	if status.ReserveReleased {
		notes = append(notes, fmt.Sprintf("memory is short, so the %s that was kept free for a reconnect has been released", size.Bytes(status.ReserveBytes)))
	}
	if len(status.Held) > 0 {
		notes = append(notes, "held: "+strings.Join(status.Held, ", ")+" (frozen until the swap is back)")
	}
	for _, swap := range status.Swaps {
		notes = append(notes, cli.WhyLines(swap.Name, swap.Reason, swap.Fix)...)
		for _, c := range copiesOf(swap) {
			if !strings.HasSuffix(swap.Reason, c.Name+": "+c.Reason) {
				notes = append(notes, cli.WhyLines(c.Name, c.Reason, c.Fix)...)
			}
		}
		for _, path := range swap.Paths {
			notes = append(notes, cli.WhyLines(path.Copy+", "+path.Describe(), path.Reason, path.Fix)...)
		}
		if loss := swap.LastLoss; loss != nil {
			notes = append(notes, loss.Lines(swap.Name)...)
		}
	}
	for _, loss := range status.Losses {
		notes = append(notes, loss.Lines(loss.Swap+" (removed)")...)
	}
	for _, problem := range status.Problems {
		notes = append(notes, cli.WhyLines("", problem.Reason, problem.Fix)...)
	}
	return notes
}
