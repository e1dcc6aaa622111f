//go:build lab

package lab

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"ramswap/internal/client"
	"ramswap/lab/internal/rig"
)

// Paging is the dearest thing under emulation, so a witness has no more in swap than its scenario needs.
const (
	// swappedMiB is the least that overLimit has in swap.
	swappedMiB = 4
	// pagedMiB is the least that a witness pages if it thrashes, or if the whole host is short.
	pagedMiB = 16
	// tightMiB is a swap that overLimit cannot fill. Pages take their slots before they leave RAM,
	// and with no slot free the kernel kills without waiting for them.
	tightMiB = 32
)

var (
	overLimit = rig.Load{MiB: 29, LimitMiB: 24}
	// thrashing takes its pages in turn, so that each has gone out before it is needed again.
	thrashing     = rig.Load{MiB: 32, LimitMiB: 24, Thrash: true}
	checkedAtStop = rig.Load{MiB: 29, LimitMiB: 24, CheckAtStop: true}
	inContainer   = rig.Load{MiB: 29, LimitMiB: 24, InContainer: true}
)

// filled starts a witness on the client, and returns once it has filled its memory.
func (p pair) filled(load rig.Load) *rig.Witness {
	p.T.Helper()
	witness := p.node.Start(load)
	witness.AwaitFilled(0)
	return witness
}

// pagesInSwap returns a witness that has at least swappedMiB in swap, and room to take them back.
func (p pair) pagesInSwap() *rig.Witness {
	witness := p.pagesOverTheirLimit()
	witness.LiftLimit()
	return witness
}

// pagesOverTheirLimit is pagesInSwap with no room under the unit's own limit, until LiftLimit.
func (p pair) pagesOverTheirLimit() *rig.Witness { return p.filled(overLimit) }

// pagesThatDoNotFit is pagesInSwap with no room on the host, until the ballast stops.
func (p pair) pagesThatDoNotFit() (witness, ballast *rig.Witness) {
	witness = p.node.StartWitness(76, 24)
	witness.AwaitFilled(0)
	witness.LiftLimit()
	ballast = p.ballast(28)
	ballast.AwaitFilled(0)
	return witness, ballast
}

// ballast begins to take all but some of the client's memory, and never swaps. It makes the whole host short
// with little paging, and once it has gone the other witnesses can be checked without thrashing.
func (p pair) ballast(leftMiB int) *rig.Witness {
	available, _ := strconv.Atoi(p.node.Run(`sed -nE 's/MemAvailable: *([0-9]+).*/\1/p' /proc/meminfo`))
	return p.node.Start(rig.Load{MiB: available>>10 - leftMiB, Blank: true, Properties: []string{"MemorySwapMax=0"}})
}

// shrink takes all but some of the client's memory away until its next boot, and returns how many MiB are left.
func (p pair) shrink(leftMiB int) int {
	const available = `$(sed -nE 's/MemAvailable: *([0-9]+).*/\1/p' /proc/meminfo) / 1024`
	return p.number(fmt.Sprintf("sysctl -q vm.nr_hugepages=$(((%[1]s - %d) / 2)); echo $((%[1]s))", available, leftMiB))
}

// intact checks a witness from pagesInSwap, and stops it.
func intact(t *testing.T, witness *rig.Witness) {
	t.Helper()
	t.Log(witness.RequireIntact(swappedMiB))
	witness.Stop()
}

// lost checks that a witness's swapped pages give SIGBUS and never wrong bytes, and stops it.
func lost(t *testing.T, witness *rig.Witness) {
	t.Helper()
	witness.StartCheck()
	found := witness.AwaitCheck()
	if t.Log(found); found.Wrong != 0 || found.SIGBUS < swappedMiB*256 {
		t.Error("the pages that were in swap must all give SIGBUS")
	}
	witness.Stop()
}

// sameSwap returns a check that the swap is still the one that is on now, on the same disk.
func (p pair) sameSwap(t *testing.T) func() {
	identify := func() string {
		return p.node.Run("dmsetup info -c --noheadings -o uuid ramswap-store1") + " " + p.swapUUID()
	}
	before := identify()
	return func() {
		t.Helper()
		p.node.AwaitState("store1", "active")
		if after := identify(); after != before {
			t.Fatalf("the swap was %s, and is %s", before, after)
		}
	}
}

// awaitLoss returns once the swap shows a loss that hit the witness.
func (p pair) awaitLoss(t *testing.T, state string, witness *rig.Witness) *client.Loss {
	t.Helper()
	return p.node.AwaitSwap("store1", state+" after a loss", func(s client.Swap) bool {
		return s.State == state && s.LastLoss != nil && strings.Contains(fmt.Sprint(*s.LastLoss.Units), witness.Unit())
	}).LastLoss
}

// awaitOutput repeats a command until it prints what is wanted.
func (p pair) awaitOutput(g *rig.Guest, command, want string) {
	p.T.Helper()
	var last string
	defer func() {
		if last != want {
			p.T.Logf("%s# %s\n%s", g.Name, command, last)
		}
	}()
	p.Await(fmt.Sprintf("%q on %s", want, g.Name), 90*time.Second, func() bool {
		if last, _ = g.Try(command); last != want {
			p.Sleep(rig.Breather)
		}
		return last == want
	})
}

// awaitAtTarget returns once the target shows node1 in a state.
func (p pair) awaitAtTarget(state string) {
	p.T.Helper()
	p.Await("node1 to be "+state, 2*time.Minute, func() bool {
		p.Sleep(rig.Breather)
		return p.store.TargetClient("node1").State == state
	})
}

// awaitLogout waits because the target frees a session some time after it has closed. One that was never closed stays.
func (p pair) awaitLogout() {
	p.T.Helper()
	p.Await("node1 to be ready, with no session", time.Minute, func() bool {
		got := p.store.TargetClient("node1")
		return got.State == "ready" && !got.Connected
	})
}

// logSince returns a command that prints what the journal gains from now on.
func logSince(g *rig.Guest) string {
	_, cursor, _ := strings.Cut(g.Run("echo mark | systemd-cat; journalctl --sync; journalctl -q -n 0 --show-cursor"), "cursor: ")
	// With a filter, --after-cursor would skip the first line that is wanted.
	return "journalctl -q -o cat --cursor='" + cursor + "'"
}

const (
	sessionsAndMaps = "tail -n +2 /proc/swaps; ls /sys/class/srp_remote_ports; grep -s '' /sys/block/dm-*/dm/name || true"
	targetDisks     = "find /sys/kernel/config/target/core -maxdepth 2 -name 'ramswap-*' -printf '%f\\n' | sort"
)
