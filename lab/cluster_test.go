//go:build lab

package lab

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"ramswap/internal/client"
	"ramswap/lab/internal/rig"
)

// cluster has the playbook set up two targets and two mirrored clients, from hosts without ramswap.
func (p pair) cluster(t *testing.T) {
	clients := []*rig.Guest{p.node, p.store3()}
	example, err := os.ReadFile(p.Source("ansible/inventory.example.ini"))
	if err != nil {
		t.Fatal(err)
	}
	inventory := func(firstMiB int) string {
		text := strings.NewReplacer("16GiB", fmt.Sprint(firstMiB, "MiB"), "32GiB", "32MiB").Replace(string(example)) + "[all:vars]\nramswap_timeout=240\n"
		if !p.onInfiniBand() {
			text += "ramswap_soft_roce=eth1\n"
		}
		return text
	}
	play := func(firstMiB int, changed string, flags ...string) {
		t.Helper()
		output, succeeded := p.Playbook(inventory(firstMiB), flags...)
		var got []string
		for _, recap := range regexp.MustCompile(`(?m)^(\w+) +: ok=\d+ +changed=[1-9]`).FindAllStringSubmatch(output, -1) {
			got = append(got, recap[1])
		}
		if t.Log(output); !succeeded || strings.Join(got, " ") != changed || strings.Contains(output, "initiator_ext") {
			t.Fatalf("the run with %q changed %q, and should change %q", flags, got, changed)
		}
	}
	awaitMirror := func(g *rig.Guest, mib int64) {
		t.Helper()
		g.AwaitSwap(g.ClientStatus().Swaps[0].Name, fmt.Sprint("a whole mirror of ", mib, " MiB"), func(swap client.Swap) bool {
			return swap.State == "active" && swap.Encrypted && copyStates(swap) == "whole whole" && (swap.SizeBytes+1<<19)>>20 == mib &&
				slices.EqualFunc(swap.Mirror.Copies, p.stores(), func(c client.Copy, store *rig.Guest) bool { return c.Name == store.Name })
		})
	}
	const everyHost = "node1 node2 store1 store2"

	play(40, everyHost, "--check")
	for _, g := range p.Guests {
		g.Run("test ! -e /etc/ramswap; test ! -e /usr/sbin/ramswap-client; test ! -e /usr/sbin/ramswap-target")
	}
	play(40, everyHost)
	awaitMirror(clients[0], 40)
	awaitMirror(clients[1], 32)

	witness, same := p.pagesInSwap(), p.neverOff(t)
	play(40, "")
	play(56, "store1 store2", "--check", "--diff")
	awaitMirror(p.node, 40)
	play(56, "store1 store2")
	awaitMirror(p.node, 56)
	play(48, "store1 store2")
	awaitMirror(p.node, 48)
	same()
	intact(t, witness)
	awaitMirror(clients[1], 32)
}
