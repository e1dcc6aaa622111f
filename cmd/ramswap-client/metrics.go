package main

import (
	"slices"

	"ramswap/internal/client"
	"ramswap/internal/client/top"
	"ramswap/internal/plumbing/cli"
)

var (
	swapStates = []string{"waiting", "active", "degraded", "stalled", "draining", "lost", "down"}
	copyStates = []string{"whole", "filling", "stalled", "missing"}
	pathStates = []string{"active", "standby", "stalled", "missing"}
)

// fillMetrics has names that dashboards rely on, so they are only ever added to.
func fillMetrics(page *cli.Page, metrics client.Metrics) {
	fillStatus(page, metrics.Report)
	fillUnits(page, metrics.Units)
}

// mostUnits bounds the series that a host with many containers makes.
const mostUnits = 20

func fillUnits(page *cli.Page, sample top.Sample) {
	swapped := page.Gauge("unit_swap_bytes", "The unit's pages in swap, for those that have most.", "unit")
	memory := page.Gauge("unit_memory_bytes", "What the unit has in RAM.", "unit")
	faults := page.Counter("unit_faults_total", "The unit's faults that waited for a disk.", "unit")
	waited := page.Counter("unit_stalled_seconds_total", "How long some task of the unit waited, for memory or for I/O.", "unit", "for")
	fits := page.Gauge("unit_fits", "1 if the unit's pages would fit in memory if the target left now.", "unit")
	for _, unit := range sample.Units[:min(len(sample.Units), mostUnits)] {
		if unit.SwapBytes == 0 {
			break
		}
		swapped.Set(unit.SwapBytes, unit.Name)
		memory.Set(unit.MemoryBytes, unit.Name)
		faults.Set(unit.Activity.Faults, unit.Name)
		fits.SetBool(unit.Fits, unit.Name)
		if unit.Activity.Unknown == nil {
			waited.SetSeconds(unit.Activity.MemoryWait.Seconds(), unit.Name, "memory")
			waited.SetSeconds(unit.Activity.IOWait.Seconds(), unit.Name, "io")
		}
	}
	if offload := sample.Offload; offload != nil {
		page.Gauge("offload_freed_bytes", "RAM that the offloader has freed.").Set(offload.FreedBytes)
		page.Gauge("offload_paused", "1 while the offloader moves nothing at all.").SetBool(offload.Cause != "")
	}
}

func fillStatus(page *cli.Page, status client.Report) {
	page.Gauge("healthy", "1 if every swap is active and looked after.").SetBool(status.Healthy)
	page.Gauge("reserve_bytes", "Memory kept free for a reconnect.").Set(status.ReserveBytes)
	page.Gauge("reserve_released", "1 while a reconnect may spend the reserve.").SetBool(status.ReserveReleased)
	page.Gauge("held_units", "Units that are frozen until the swap is back.").Set(int64(len(status.Held)))
	hostProblem := page.Gauge("problem", "1 for each cause that status gives for the host.", "cause")
	for _, problem := range status.Problems {
		hostProblem.Set(1, problem.Cause)
	}

	info := page.Gauge("swap_info", "1, with the port or address of the swap's target.", "swap", "target")
	state := page.Gauge("swap_state", "1 for the swap's state, and 0 for the others.", "swap", "state")
	problem := page.Gauge("swap_problem", "1 for the cause that status gives for the swap.", "swap", "cause")
	total := page.Gauge("swap_size_bytes", "Size of the swap, or 0 while it is off.", "swap")
	used := page.Gauge("swap_used_bytes", "Pages in the swap.", "swap")
	read := page.Counter("swap_read_bytes_total", "Read from the swap's device.", "swap")
	written := page.Counter("swap_written_bytes_total", "Written to the swap's device.", "swap")
	lostAt := page.Gauge("swap_last_loss_timestamp_seconds", "When the swap's pages were last lost, in Unix time.", "swap")
	lost := page.Gauge("swap_last_loss_bytes", "Pages that were in the swap when it was last lost.", "swap")
	encrypted := page.Gauge("swap_encrypted", "1 if the swap's pages are encrypted.", "swap")
	copyState := page.Gauge("copy_state", "1 for the state of a mirror's copy, and 0 for the others.", "swap", "copy", "state")
	filled := page.Gauge("copy_filled_bytes", "How much of the mirror the copy holds.", "swap", "copy")
	paths := page.Gauge("swap_paths", "How many of the swap's paths are in a state.", "swap", "state")
	reads := page.Counter("swap_reads_total", "Reads from the swap's device.", "swap")
	readTime := page.Counter("swap_read_seconds_total", "The time that those reads took.", "swap")
	faultTime := page.Gauge("swap_fault_seconds_mean", "The mean time of a read from the swap, since the last fresh login.", "swap")
	stalls := page.Counter("swap_stalls_total", "Times that the swap has stalled.", "swap")
	failovers := page.Counter("swap_failovers_total", "Times that a spare path has taken over from a dead one.", "swap")
	restartedFills := page.Counter("swap_restarted_fills_total", "Fills of a copy that had to begin again.", "swap")
	for _, swap := range status.Swaps {
		reads.Set(swap.Reads, swap.Name)
		if readTime.SetSeconds(swap.ReadSeconds, swap.Name); swap.Reads > 0 {
			faultTime.SetSeconds(swap.ReadSeconds/float64(swap.Reads), swap.Name)
		}
		stalls.Set(swap.Stalls, swap.Name)
		failovers.Set(swap.Failovers, swap.Name)
		restartedFills.Set(swap.RestartedFills, swap.Name)
		for _, wanted := range pathStates {
			paths.Set(int64(len(slices.DeleteFunc(slices.Clone(swap.Paths), func(p client.Path) bool { return p.State != wanted }))), swap.Name, wanted)
		}
		encrypted.SetBool(swap.Encrypted, swap.Name)
		for _, c := range copiesOf(swap) {
			copyState.SetState(c.State, copyStates, swap.Name, c.Name)
			filled.Set(c.FilledBytes, swap.Name, c.Name)
		}
		info.Set(1, swap.Name, swap.Target)
		state.SetState(swap.State, swapStates, swap.Name)
		total.Set(swap.SizeBytes, swap.Name)
		used.Set(swap.UsedBytes, swap.Name)
		read.Set(swap.ReadBytes, swap.Name)
		written.Set(swap.WrittenBytes, swap.Name)
		if swap.Cause != "" {
			problem.Set(1, swap.Name, swap.Cause)
		}
		if loss := swap.LastLoss; loss != nil {
			lostAt.Set(loss.Time.Unix(), swap.Name)
			lost.Set(loss.Bytes, swap.Name)
		}
	}
	for _, loss := range status.Losses {
		if !slices.ContainsFunc(status.Swaps, func(s client.Swap) bool { return s.Name == loss.Swap && s.LastLoss != nil }) {
			lostAt.Set(loss.Time.Unix(), loss.Swap)
			lost.Set(loss.Bytes, loss.Swap)
		}
	}
}
