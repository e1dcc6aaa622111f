//go:build lab

package lab

import (
	"regexp"
	"strings"
	"testing"

	"ramswap/lab/internal/rig"
)

type pairing struct{ target, client string }

// pair is a lab with store1 and node1 in it, and for a mirror store2.
type pair struct {
	*rig.Lab
	releases            pairing
	store, node, store2 *rig.Guest
}

func (p pair) onInfiniBand() bool { return p.Fabric == rig.InfiniBand }

// port is the GUID of a host's first port, also of one that has not booted.
func (p pair) port(host string) string { return p.Fabric.FirstPort(host) }

// hex writes a GUID as the kernel takes it.
func hex(guid string) string { return strings.ReplaceAll(guid, ":", "") }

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
