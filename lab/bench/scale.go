package main

import (
	"strings"

	"ramswap/lab/internal/figures"
	"ramswap/lab/internal/rig"
)

func measureScale(b *bench) {
	b.store = b.Add(rig.Spec{Name: "store1", Release: rig.Debian13, MemoryMiB: 2048, CPUs: 2, Extras: tools})
	b.store.Run("systemctl stop redis-server; ramswap-target init --soft-roce eth1")
	declare := func(count int, size, line string) { b.script(b.store, "declare_clients %d %s '%s'", count, size, line) }
	timed := func(command string) (progress string, seconds, peakKiB float64) {
		progress = b.script(b.store, "timed %s", command)
		b.scan(progress, &seconds, &peakKiB)
		return progress, seconds, peakKiB
	}
	// One client stays, so that no row pays for loading the modules or opening the port.
	reset := func() {
		declare(1, "1MiB", "")
		timed("apply")
	}
	reset()
	b.interleave([]string{figures.Few, figures.Many}, func(row string) {
		declare(map[string]int{figures.Few: 20, figures.Many: 200}[row], "2MiB", "")
		for _, command := range figures.ScaleCommands {
			progress, seconds, peakKiB := timed(command)
			b.record(figures.TimeOf(command), row, seconds)
			b.record(figures.MemoryOf(command), row, peakKiB/1024)
			if _, afterwards, _ := strings.Cut(progress, ": exporting its disk"); command == "apply" {
				b.record(figures.ServedEarly, row, float64(strings.Count(afterwards, ": allocating a disk")))
			}
		}
		reset()
	})
	b.interleave([]string{figures.Serial, figures.Parallel}, func(row string) {
		declare(4, "256MiB", map[string]string{figures.Serial: "parallel_allocations = 1"}[row])
		_, seconds, _ := timed("apply")
		b.record(figures.Allocation, row, seconds)
		reset()
	})
}
