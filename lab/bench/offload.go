package main

import (
	"fmt"
	"strings"
	"time"

	"ramswap/lab/internal/figures"
)

const (
	offloadKeys                 = 12000
	offloadSpan, recoverySpan   = 10 * time.Minute, 2 * time.Minute
	reportsInThird, lastReports = 20, 2
)

// The servers are in this order in each report of the load.
var offloadRows, offloadUnits = []string{figures.Untouched, figures.Ramswap, figures.TMO}, []string{"untouched", "offloaded", "baseline"}

// standing is a Redis at one moment, in seconds and bytes.
type standing struct{ at, memory, memoryWait, ioWait float64 }

func (b *bench) standings() (all []standing) {
	for line := range strings.Lines(b.script(b.node, "standings %s", strings.Join(offloadUnits, " "))) {
		var s standing
		b.scan(strings.TrimSpace(line), &s.at, &s.memory, &s.memoryWait, &s.ioWait)
		all = append(all, s)
	}
	return all
}

// measureOffload has one round: three servers under the same load, of which one is left alone.
func measureOffload(b *bench) {
	b.boot("512MiB")
	for _, unit := range offloadUnits {
		b.script(b.node, "start_redis %s %d", unit, offloadKeys)
	}
	b.node.Run(fmt.Sprintf("systemd-run -q -u load -p StandardOutput=file:/run/load workload -keys %d /run/{%s}.sock", offloadKeys, strings.Join(offloadUnits, ",")))
	b.Sleep(20 * time.Second)
	before, skipped := b.standings(), len(b.throughputs())
	b.node.Run(`printf '[[offload]]\nunits = "offloaded"\nwithout_copy = true\n' >/etc/ramswap/client.toml; ramswap-client apply
		systemd-run -q -u tmo bench tmo baseline`)
	for start, halved := b.Now(), false; b.Since(start) < offloadSpan; b.Sleep(15 * time.Second) {
		if !halved && b.standings()[1].memory <= before[1].memory/2 {
			b.record(figures.OffloadTime, figures.Ramswap, b.Since(start).Seconds())
			halved = true
		}
	}
	after, reports := b.standings(), b.throughputs()[skipped:]
	for i, row := range offloadRows {
		b.record(figures.Offloaded, row, 100*(1-after[i].memory/before[i].memory))
		waited := max(after[i].memoryWait-before[i].memoryWait, after[i].ioWait-before[i].ioWait)
		b.record(figures.OffloadWaiting, row, 100*waited/(after[i].at-before[i].at))
		for third := range len(reports) / reportsInThird {
			b.record(figures.OffloadThroughput, row, mean(reports[third*reportsInThird:][:reportsInThird], i))
		}
	}

	b.node.Run("systemctl kill -s USR1 load")
	b.Sleep(recoverySpan)
	reports = b.throughputs()[skipped+len(reports):]
	for i, row := range offloadRows {
		b.record(figures.MovedAtFirst, row, mean(reports[:lastReports], i))
		b.record(figures.MovedLater, row, mean(reports[len(reports)-lastReports:], i))
	}
	b.T.Logf("%s", b.node.Run("ramswap-client plan"))
}

// throughputs has each of the load's reports so far.
func (b *bench) throughputs() (reports [][3]float64) {
	for line := range strings.Lines(b.node.Run("systemctl is-active --quiet load; cat /run/load")) {
		var seconds float64
		var report [3]float64
		b.scan(strings.TrimSpace(line), &seconds, &report[0], &report[1], &report[2])
		reports = append(reports, report)
	}
	return reports
}

// mean is the harmonic one, as each report has about the same number of requests.
func mean(reports [][3]float64, server int) float64 {
	var seconds float64
	for _, report := range reports {
		seconds += 1 / report[server]
	}
	return float64(len(reports)) / seconds
}

// measureCgroups times one look of top's, and the offloader's first turn, with a process in each cgroup.
func measureCgroups(b *bench) {
	b.nodeMiB = 2048
	b.boot("64MiB")
	b.node.Run(`printf '[[offload]]\nunits = "/lxc/*"\nwithout_copy = true\n' >/etc/ramswap/client.toml; ramswap-client apply; systemctl stop ramswap-client-offload`)
	for _, row := range []string{figures.FewGroups, figures.ManyGroups} {
		b.script(b.node, "make_cgroups %d", map[string]int{figures.FewGroups: 100, figures.ManyGroups: 1000}[row])
		for range b.rounds {
			for _, program := range figures.CgroupPrograms {
				var seconds, peakKiB float64
				b.scan(b.script(b.node, "cost_of_%s", program), &seconds, &peakKiB)
				b.record(figures.CPUOf(program), row, seconds)
				b.record(figures.MemoryOf(program), row, peakKiB/1024)
			}
		}
	}
}
