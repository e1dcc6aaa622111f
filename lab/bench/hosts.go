package main

import (
	"fmt"
	"slices"
	"strings"

	"ramswap/lab/internal/figures"
	"ramswap/lab/internal/rig"
)

const (
	node1Port = "5054:00ff:fe00:0102"
	node2Port = "5054:00ff:fe00:0103"
	// usualNodeMiB is enough for the kernel to turn huge pages on, as it does on any real host.
	usualNodeMiB = 768
)

var tools = []string{"bench"}

// bench is one part's lab.
type bench struct {
	*rig.Lab
	part            string
	rounds, nodeMiB int
	results         *figures.Results
	store, node     *rig.Guest
	// peer is the row whose swap is on, if that is not ramswap's.
	peer string
}

func (b *bench) record(work, row string, value float64) {
	if b.Fabric == rig.InfiniBand {
		work = figures.OnInfiniBand(work)
	}
	fmt.Printf("%s: %s: %.4g\n", work, row, value)
	b.results.Add(b.part, work, row, value)
}

// interleave measures every row once in each round. Each round starts one row further on, so that none always comes first.
func (b *bench) interleave(rows []string, measure func(row string)) {
	for round := range b.rounds {
		for _, row := range rotated(rows, round) {
			measure(row)
		}
	}
}

func rotated(rows []string, by int) []string {
	return slices.Concat(rows[by%len(rows):], rows[:by%len(rows)])
}

func (b *bench) add(name string, memoryMiB int) *rig.Guest {
	return b.Add(rig.Spec{Name: name, Release: rig.Debian13, MemoryMiB: memoryMiB, Extras: tools})
}

// boot leaves swap of that size on.
func (b *bench) boot(size string) {
	b.store, b.node = b.add("store1", 2048), b.add("node1", b.nodeMiB)
	if b.Fabric == rig.InfiniBand {
		b.store.Ports[0].RunManager()
	}
	b.FollowREADME(b.store, b.node, size, func(string, string, string) {}, "--encrypt=false")
	b.store.Run("systemctl stop redis-server")
	b.node.Run("systemctl stop redis-server")
	b.node.InstallWitness()
	b.node.Put(b.Build("lab/workload", ""), "/usr/local/bin/workload")
	b.results.Conditions["guests"] = "under QEMU, one CPU each, Linux " + b.node.Run("uname -r")
}

// script runs one of the functions in guest.sh.
func (b *bench) script(g *rig.Guest, format string, args ...any) string {
	if _, missing := g.Try("test -e /usr/local/bin/bench"); missing != 0 {
		g.Put(b.Source("lab/bench/guest.sh"), "/usr/local/bin/bench")
	}
	return g.Run("bench " + fmt.Sprintf(format, args...))
}

// scan reads numbers from the last line of some output.
func (b *bench) scan(output string, numbers ...any) {
	if _, err := fmt.Sscan(output[strings.LastIndex(output, "\n")+1:], numbers...); err != nil {
		b.T.Fatalf("%v in:\n%s", err, output)
	}
}

// diskUnder returns the SRP disk under a swap, or a mirror's disks with commas between.
func (b *bench) diskUnder(g *rig.Guest, area string) string {
	return b.script(g, "disk_under %s", area)
}
