//go:build lab

package lab

import (
	"regexp"
	"strings"
	"testing"

	"ramswap/lab/internal/rig"
)

const (
	store1Port = "5054:00ff:fe00:0101"
	node1Port  = "5054:00ff:fe00:0102"
	node2Port  = "5054:00ff:fe00:0103"
	nodeMiB    = 384
)

type pairing struct{ target, client string }

// serves12 has Debian 13 serve Debian 12, and serves13 is the reverse.
var serves12, serves13 = pairing{rig.Debian13, rig.Debian12}, pairing{rig.Debian12, rig.Debian13}

func (p pairing) String() string {
	if p == serves12 {
		return "13serves12"
	}
	return "12serves13"
}

// pair is a lab with store1 and node1 in it.
type pair struct {
	*rig.Lab
	releases    pairing
	store, node *rig.Guest
}

func inBothPairings(t *testing.T, scenario func(*testing.T, pairing)) {
	for _, releases := range []pairing{serves12, serves13} {
		t.Run(releases.String(), func(t *testing.T) {
			t.Parallel()
			scenario(t, releases)
		})
	}
}

// boot starts both from the image with the packages in it.
func boot(t *testing.T, releases pairing) pair {
	p := pair{Lab: rig.New(t)}
	p.store = p.Add(rig.Spec{Name: "store1", Release: releases.target, MemoryMiB: 1536})
	p.node = p.Add(rig.Spec{Name: "node1", Release: releases.client, MemoryMiB: nodeMiB})
	return p
}

// lend leaves the cipher off, as it is slow under emulation.
func (p pair) lend(size string) { p.lendWith(size, "--encrypt=false") }

func (p pair) lendWith(size string, flags ...string) {
	p.FollowREADME(p.store, p.node, size, func(string, string, string) {}, flags...)
}

// chapter runs part of a story. Later chapters build on it, so its failure ends the story.
func (p pair) chapter(t *testing.T, name string, run func(*testing.T)) {
	passed := t.Run(name, func(t *testing.T) {
		p.T = t
		run(t)
	})
	if p.T = t; !passed {
		t.FailNow()
	}
}

// expect runs a command, and checks its exit code and that its output matches each pattern.
func expect(t *testing.T, g *rig.Guest, command string, code int, patterns ...string) string {
	t.Helper()
	output, got := g.Try(command)
	if got != code {
		t.Fatalf("%s# %s\n%s\nexit %d, want %d", g.Name, command, output, got, code)
	}
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(output) {
			t.Fatalf("%s# %s\n%s\nlacks %s", g.Name, command, output, pattern)
		}
	}
	return output
}

// swapDisk returns the sdX under the swap on store1.
func swapDisk(g *rig.Guest) string {
	return g.Run(`disk=$(basename $(readlink -e /dev/mapper/ramswap-store1))
		while [[ $disk = dm-* ]]; do disk=$(ls /sys/block/$disk/slaves); done; echo $disk`)
}

// remoteDisks lists the serial of each disk that a guest has over SRP.
func remoteDisks(g *rig.Guest) []string {
	return strings.Fields(g.Run(`shopt -s nullglob
		for host in /sys/class/srp_host/*; do
			for disk in $host/device/target*/*:*/block; do tail -c +5 $disk/../vpd_pg80 | tr -d '\0'; echo; done
		done`))
}

// swapUUID changes with every mkswap. It is read from the disk, past the page cache.
func (p pair) swapUUID() string {
	return p.node.Run("dd if=/dev/mapper/ramswap-store1 bs=4096 count=1 iflag=direct status=none | od -An -tx1 -j1036 -N16")
}
