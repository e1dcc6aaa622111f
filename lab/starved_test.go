//go:build lab

package lab

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"ramswap/lab/internal/rig"
)

const (
	starvedLeftMiB = 48
	starvedOutage  = 30 * time.Second
)

// pullWhileFilling starts a witness under no limit, and pulls the cable once the whole host is short and pages.
func (p pair) pullWhileFilling(t *testing.T, duringOutage func(*rig.Witness)) (ballast, witness *rig.Witness) {
	ballast = p.ballast(starvedLeftMiB)
	ballast.AwaitFilled(0)
	witness = p.filled(rig.Load{MiB: starvedLeftMiB + 24, MoreMiB: 40 + p.node.MemoryMiB/8})
	t.Log(p.node.Run("grep -E '^(MemFree|MemAvailable|SwapFree|SwapTotal):' /proc/meminfo | xargs"))
	p.node.Grow(witness)
	witness.AwaitFilled(witness.FilledMiB() + 8)
	p.node.PullCable()
	pulled := p.Now()
	p.Sleep(starvedOutage / 2)
	stuckAt := witness.FilledMiB()
	duringOutage(witness)
	p.SleepUntil(pulled.Add(starvedOutage))
	if filled := witness.FilledMiB(); filled != stuckAt || witness.Full() {
		t.Fatalf("memory did not run out: the witness went from %d to %d MiB", stuckAt, filled)
	}
	p.node.PlugCable()
	t.Logf("the cable was out for %s, with the witness at %d MiB", p.Since(pulled).Round(time.Second), stuckAt)
	return ballast, witness
}

// awaitMore returns once a witness that was stuck has filled several MiB more, or all.
func (p pair) awaitMore(witness *rig.Witness) {
	p.T.Helper()
	witness.AwaitFilled(min(witness.FilledMiB()+9, witness.Pages()/256)) // it reports every 8, so 1 could be at hand
}

func (p pair) outageWithNoFreeMemory(t *testing.T) {
	p.starveAndPull(t, func() {
		if !p.onInfiniBand() {
			expect(t, p.node, "ip -brief address show eth1", 0, "DOWN .*192.0.2.2")
		}
	})
}

// outageOfOneTargetsSwap is the same on hosts that have a second target.
func (p pair) outageOfOneTargetsSwap(t *testing.T) {
	p.store.Run(fmt.Sprintf("ramswap-target set node1 --size %dMiB", usualLentMiB))
	p.node.Run("rm /etc/ramswap/client.d/store2.toml; ramswap-client up")
	p.outageWithNoFreeMemory(t)
}

// starveAndPull lifts the limits of other witnesses that thrash meanwhile, and checks them too.
func (p pair) starveAndPull(t *testing.T, duringOutage func(), others ...*rig.Witness) {
	ballast, witness := p.pullWhileFilling(t, func(witness *rig.Witness) {
		p.node.LogInAgain()
		status := p.node.ClientStatus()
		t.Logf("held: %v", status.Held)
		if status.Swaps[0].State != "stalled" || !slices.Contains(status.Held, witness.Unit()) {
			t.Errorf("during the outage: %+v", status)
		}
		duringOutage()
	})
	plugged := p.Now()
	p.awaitMore(witness)
	t.Logf("the witness had filled more %s after the cable was back", p.Since(plugged).Round(time.Second))
	ballast.Stop()
	for _, other := range others {
		other.LiftLimit()
		t.Log(other.RequireIntact(pagedMiB))
	}
	witness.AwaitFilled(0)
	t.Log(witness.RequireIntact(pagedMiB))
	if status := p.node.ClientStatus(); !status.Healthy || len(status.Held) > 0 || status.Swaps[0].LastLoss != nil {
		t.Errorf("afterwards: %+v", status)
	}
	p.ownersLog(t)
	expect(t, p.node, "grep VmSwap /proc/1/status; journalctl -k -o cat | grep -c 'Out of memory' || true", 0, `\s0 kB\n0$`)
}

// outageOnALargerHost has several channels, huge pages, and watermarks that lie further apart than the reserve is large.
func (p pair) outageOnALargerHost(t *testing.T) {
	// kswapd now starts about 50 MiB above the minimum, as it does by default with 48 GiB of RAM.
	p.node.Run("ramswap-client down; sysctl vm.watermark_scale_factor=700; ramswap-client up")
	const showReserve = "ramswap-client status --json | grep reserve_"
	reserve := p.node.Run(showReserve)
	ballast, witness := p.pullWhileFilling(t, func(*rig.Witness) {})
	p.awaitMore(witness)
	ballast.Stop()
	witness.AwaitFilled(0)
	p.ownersLog(t)
	expect(t, p.node, showReserve+"; sysctl vm.watermark_scale_factor", 0, reserve+"\n", "= 700")
}
