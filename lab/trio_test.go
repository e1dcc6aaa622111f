//go:build lab

package lab

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"ramswap/internal/client"
	"ramswap/lab/internal/rig"
)

// A smaller mirror fills sooner. Like tightMiB, each size has a slot for every page of the witnesses under a limit.
const (
	// smallMirrorMiB holds one witness, also one that thrashes.
	smallMirrorMiB = 36
	// mirrorMiB holds two, or the witness of starveMirror as long as it does not grow.
	mirrorMiB = 64
	// largeMirrorMiB holds pagesThatDoNotFit.
	largeMirrorMiB = 80
)

// storeBothTargets leaves both targets stored on the client, and no swap on.
func (p pair) storeBothTargets(mib int) {
	if p.onInfiniBand() {
		p.store2.Ports[0].RunManager() // a standby, or that of the second subnet
	}
	p.node.Run(p.node.Init("ramswap-client") + "; mkdir -p /etc/ramswap/client.d")
	for i, store := range p.stores() {
		store.Run(`mkdir -p /etc/ramswap; echo 'drain_limit = "25min"' >/etc/ramswap/target.toml; ` + store.Init("ramswap-target")) // a fill is slow under emulation
		port := p.port("node1")
		if len(p.node.Ports) > 1 {
			port = p.node.Ports[i].GUID
		}
		store.Run(fmt.Sprintf("ramswap-target add node1 %s %dMiB; sync", port, mib))
		p.node.Run(fmt.Sprintf("cat >/etc/ramswap/client.d/%s.toml <<END\n%s\nEND", store.Name, store.Run("ramswap-target client-config --encrypt=false node1")))
	}
}

func (p pair) stores() []*rig.Guest { return []*rig.Guest{p.store, p.store2} }

// resizeCopies takes the client's swap down, and has each target lend it a new disk.
func (p pair) resizeCopies(firstMiB, secondMiB int) {
	p.T.Helper()
	p.node.Run("ramswap-client down")
	p.store.Run(fmt.Sprintf("ramswap-target set node1 --size %dMiB; sync", firstMiB))
	p.store2.Run(fmt.Sprintf("ramswap-target set node1 --size %dMiB; sync", secondMiB))
}

const mirrorFile = "/etc/ramswap/client.d/safe.toml"

func mirrorSection(encrypt bool) string {
	return fmt.Sprintf(`printf '[[mirror]]\nname = "safe"\ntargets = ["store1", "store2"]\nencrypt = %t\n'`, encrypt)
}

// mirror brings a fresh one up, whatever was there.
func (p pair) mirror(encrypt bool) {
	p.T.Helper()
	p.node.Run("ramswap-client down; " + mirrorSection(encrypt) + " | ramswap-client add --timeout 3min -; ramswap-client up --timeout 3min safe; sync")
	p.awaitCopies("whole whole")
}

func copyStates(swap client.Swap) string {
	var states []string
	if swap.Mirror != nil {
		for _, c := range swap.Mirror.Copies {
			states = append(states, c.State)
		}
	}
	return strings.Join(states, " ")
}

// awaitCopies allows for a fill beside a witness that thrashes, and for its second try if the connection dies.
func (p pair) awaitCopies(states ...string) (last client.Swap) {
	p.T.Helper()
	met := func() bool {
		return slices.Contains(states, copyStates(last)) && (last.State == "active" || last.State == "degraded")
	}
	defer func() {
		if !met() {
			p.T.Logf("the client last showed %+v, %+v", last, last.Mirror)
		}
	}()
	p.Await(fmt.Sprint("the copies to be ", states), 4*time.Minute, func() bool {
		if last = p.node.ClientStatus().Swaps[0]; !met() {
			p.Sleep(rig.Breather)
		}
		return met()
	})
	return last
}

// awaitPaging also shows that a thrashing witness has met no bad page, since it stops at the first.
func (p pair) awaitPaging(witness *rig.Witness) {
	p.T.Helper()
	before := witness.Pulses()
	p.Await("the witness to get on", 2*time.Minute, func() bool { return witness.Pulses() > before+2 })
}

// requireDrop takes a target away under a thrashing witness, and returns once paging goes on without it.
func (p pair) requireDrop(t *testing.T, witness *rig.Witness, what string, takeAway func()) {
	t.Helper()
	const dropWithin = 20 * time.Second
	p.awaitPaging(witness)
	start, before := p.Now(), len(p.node.Console())
	takeAway()
	p.Await("the copy to be dropped", 3*time.Minute, func() bool {
		return strings.Contains(p.node.Console()[before:], "Operation continuing on 1 devices")
	})
	dropped := p.Since(start).Round(time.Second)
	// md can drop a copy while the witness still waits for that disk.
	pulses := witness.Pulses()
	p.Await("paging to go on", 3*time.Minute, func() bool { return witness.Pulses() > pulses })
	if t.Logf("%s: dropped after %s, and the next pulse came after %s", what, dropped, p.Since(start).Round(time.Second)); dropped > dropWithin {
		t.Errorf("that is over %s", dropWithin)
	}
	p.awaitPaging(witness)
}

// paceFills slows the present mirror's fills to so many KiB/s, so that the next event falls within one.
// An owner that starts later gives the next fill the config's speed again.
func (p pair) paceFills(speed int) {
	p.node.Run(fmt.Sprintf("echo %d | tee /sys/block/md_ramswap*/md/sync_speed_{min,max}", speed))
}

// awaitLostMirror follows the reset of the only whole copy, up to a fresh mirror that works.
func (p pair) awaitLostMirror(t *testing.T, witness *rig.Witness) {
	t.Helper()
	for _, store := range p.stores() {
		store.Run("true")
	}
	p.node.LogInAgain() // the old login may lose pages too
	loss := p.node.AwaitSwap("safe", "back after a loss", func(swap client.Swap) bool {
		return swap.LastLoss != nil && strings.Contains(fmt.Sprint(*swap.LastLoss.Units), witness.Unit()) && swap.Device != "" && swap.State != "lost"
	}).LastLoss
	if loss.Cause != "disk-gone" {
		t.Errorf("lost %+v", loss)
	}
	lost(t, witness)
	p.awaitCopies("whole whole")
	t.Log(expect(t, p.node, "ramswap-client status", 0, "safe: lost .* MiB at"))
	intact(t, p.pagesInSwap())
}

// sameMirror returns a check that the swap has not been off since now.
func (p pair) sameMirror(t *testing.T) func() {
	log := logSince(p.node)
	return func() {
		t.Helper()
		expect(t, p.node, log+" | grep -E '^(Adding .* swap|swapoff|draining|lost)|error on swap-device' || true", 0, "^$")
	}
}

const layersLeft = sessionsAndMaps + "; ls /sys/block | grep -E '^(dm-|md_)' || true"
