//go:build lab

package lab

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"ramswap/internal/client/offload"
	"ramswap/internal/client/top"
	"ramswap/lab/internal/rig"
)

// cold is too large to count as small, and touches none of its pages until it is checked.
var cold = rig.Load{MiB: 32}

func configure(text string) string {
	return "cat >/etc/ramswap/client.toml <<'END'\n" + text + "\nEND\nramswap-client apply"
}

func groupOf(witness *rig.Witness) string { return "/sys/fs/cgroup" + witness.Group() }

func (p pair) swappedBy(witness *rig.Witness) int {
	return p.number("cat " + groupOf(witness) + "/memory.swap.current")
}

// awaitOffload returns once plan says something of the offloader.
func (p pair) awaitOffload(what string, met func(top.Offload) bool) {
	p.T.Helper()
	var last top.Offload
	defer func() { p.T.Logf("%s: %+v", what, last) }()
	p.Await(what, 3*time.Minute, func() bool {
		p.Sleep(3 * time.Second)
		if said := p.node.ClientPlan().Offload; said != nil {
			last = *said
		}
		return met(last)
	})
}

func (p pair) awaitFreed(witnesses ...*rig.Witness) {
	p.T.Helper()
	p.awaitOffload("pages to be offloaded", func(o top.Offload) bool {
		return !slices.ContainsFunc(witnesses, func(w *rig.Witness) bool {
			return !slices.ContainsFunc(o.Units, func(u top.Offloaded) bool { return u.Name == w.Name() && u.FreedBytes >= swappedMiB<<20 })
		})
	})
}

// requireRest fails if a witness that gives its pages at each turn gives any more.
func (p pair) requireRest(t *testing.T, witness *rig.Witness) {
	t.Helper()
	before := p.swappedBy(witness)
	if p.Sleep(8 * time.Second); p.swappedBy(witness) > before {
		t.Error("the offloader has gone on")
	}
}

func (p pair) offloadServiceAndContainer(t *testing.T) {
	p.node.Run("ramswap-client down")
	service, unnamed, container := p.filled(cold), p.filled(cold), p.filled(rig.Load{MiB: 32, LimitMiB: 200, InContainer: true})
	all := []*rig.Witness{service, unnamed, container}
	p.node.Run("ramswap-client up")
	section := fmt.Sprintf("[[offload]]\nunits = [%q, 'lxc.payload.*', 'nothing-*', 'ssh']\nstall = '2%%'\n", service.Unit())
	limits := "cat " + groupOf(service) + "/memory.{max,high,swap.max} " + groupOf(container) + "/memory.{max,high,swap.max}"
	before := p.node.Run(limits)

	p.chapter(t, "refusals", func(t *testing.T) {
		expect(t, p.node, configure(section), 2, "store1 has one copy", "without_copy = true")
		expect(t, p.node, configure("[[offload]]\nunits = 'a'\nstall = '50%'"), 2, `from "0.01%" to "10%"`)
		expect(t, p.node, "systemctl is-active "+offload.Service, 3)
	})
	p.chapter(t, "only the named ones are offloaded", func(t *testing.T) {
		t.Log(expect(t, p.node, configure(section+"without_copy = true"), 0, `warning: .*nothing-\*, which matches no unit`))
		p.awaitOffload("a first step", func(o top.Offload) bool { return o.FreedBytes > 0 })
		p.node.Run("systemctl kill -s KILL " + offload.Service)
		p.awaitFreed(service, container)
		t.Log(expect(t, p.node, "ramswap-client plan; ramswap-client top", 0, "offload has freed", service.Unit()+": offloading", "ssh.service: kept: it is essential",
			`(?m)^[\d.]+ MiB .* yes +`+container.Name()+` \(offloading, [\d.]+ MiB freed\)`))
		if swapped := p.swappedBy(unnamed); swapped != 0 || p.node.Run(limits) != before {
			t.Errorf("the unnamed service has %d bytes in swap, and the others' limits are %s", swapped, p.node.Run(limits))
		}
	})
	p.chapter(t, "an outage", func(t *testing.T) {
		same := p.sameSwap(t)
		swapped := p.swappedBy(container)
		p.store.PullCable()
		service.StartCheck()
		p.awaitOffload("a pause", func(o top.Offload) bool { return o.Reason == "store1 is stalled" })
		p.requireRest(t, container)
		t.Logf("since the pull, %d KiB of the container have set out for the swap", (p.swappedBy(container)-swapped)>>10)
		p.plugIn(p.store)
		if found := service.AwaitCheck(); found.Intact != service.Pages() {
			t.Fatal(found)
		}
		same()
		for _, witness := range all {
			t.Log(witness.RequireIntact(swappedMiB))
		}
		if swap := p.node.ClientStatus().Swaps[0]; swap.Stalls != 1 {
			t.Errorf("one stall must be counted: %+v", swap)
		}
	})
	p.chapter(t, "the target reboots", func(t *testing.T) {
		// Each has read all its pages, and would rest for long. A new offloader knows nothing of that.
		p.node.Run("systemctl restart " + offload.Service)
		p.awaitFreed(service, container)
		t.Logf("the target shut down in %s", p.store.Reboot())
		if p.store.Run("true"); p.node.AwaitState("store1", "active").LastLoss != nil {
			t.Error("pages were lost")
		}
		p.awaitOffload("it to go on", func(o top.Offload) bool { return o.Cause == "" && o.FreedBytes > 0 })
		for _, witness := range all {
			t.Log(witness.RequireIntact(swappedMiB))
		}
		p.requireNoKill(t)
	})
	p.node.Run("ramswap-client down")
	p.awaitOutput(p.node, "systemctl is-active "+offload.Service, "inactive")
}

func (p pair) offloadOnAMirror(t *testing.T) {
	p.resizeCopies(smallMirrorMiB/2, smallMirrorMiB/2)
	p.mirror(false)
	witness := p.filled(rig.Load{MiB: 64})
	p.node.Run(configure("[[offload]]\nunits = 'witness-*'\nstall = '5%'"))
	p.awaitOffload("a first step", func(o top.Offload) bool { return o.FreedBytes > 0 })

	p.paceFills(100)
	p.store2.Run("ramswap-target drain")
	p.awaitOffload("a pause for the one copy", func(o top.Offload) bool { return o.Units[0].Reason == "safe has only one whole copy" })
	p.requireRest(t, witness)
	p.store2.Run("ramswap-target resume")
	p.awaitOffload("a pause for the fill", func(o top.Offload) bool { return o.Reason == "a copy of safe is being filled" })
	p.requireRest(t, witness)
	p.store2.Run("ramswap-target drain; ramswap-target resume")
	p.awaitOutput(p.node, "ramswap-client metrics | grep ^ramswap_client_swap_restarted", `ramswap_client_swap_restarted_fills_total{swap="safe"} 1`)
	p.paceFills(20000)

	p.awaitOffload("a pause at half", func(o top.Offload) bool { return o.Reason == "safe is half full, and the rest is kept for need" })
	p.requireRest(t, witness)
	if swap := p.node.ClientStatus().Swaps[0]; swap.UsedBytes > swap.SizeBytes*2/3 {
		t.Errorf("it went well past half: %+v", swap)
	}
	intact(t, witness)
}

// offloadBacksOff has a witness that keeps all its pages in use, so that each step is a mistake.
func (p pair) offloadBacksOff(t *testing.T) {
	const share, span = 0.02, time.Minute
	busy := p.filled(rig.Load{MiB: 24, Thrash: true, Properties: []string{"CPUQuota=10%"}})
	p.node.Run(configure("[[offload]]\nunits = 'witness-*'\nstall = '2%'\nwithout_copy = true"))
	start := p.Now()
	p.awaitOffload("a setback", func(o top.Offload) bool { return len(o.Units) > 0 && o.Units[0].State == offload.BackingOff })
	p.SleepUntil(start.Add(span))
	waited := p.number("sed -n 's/^some.*total=//p' " + groupOf(busy) + "/{io,memory}.pressure | sort -n | tail -n 1")
	got := float64(waited) / float64(p.Since(start).Microseconds())
	if t.Logf("it waited %.2f%% of the time", 100*got); got == 0 || got > share {
		t.Error("that is not within its share")
	}
	t.Log(busy.RequireIntact(0))
}
