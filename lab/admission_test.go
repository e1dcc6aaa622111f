//go:build lab

package lab

import (
	"testing"

	"ramswap/lab/internal/rig"
)

const swapLimits = "cd /sys/fs/cgroup; grep -rx 0 --include=memory.swap.max . | grep -v ramswap | sort || true"

func (p pair) onlyAndNever(t *testing.T) {
	const inSlice = "Slice=batch.slice"
	const container = `cd /sys/fs/cgroup; mkdir -p lxc/{101,201}; echo +memory >lxc/cgroup.subtree_control
		for id in 101 201; do setsid -f bash -c "echo 0 >lxc/$id/cgroup.procs; exec sleep 1h" </dev/null &>/dev/null; done`
	limitOf := func(witness *rig.Witness) string { return "cat " + groupOf(witness) + "/memory.swap.max" }
	p.node.Run("ramswap-client down")
	stock := p.node.Run(swapLimits)
	p.node.Run("ramswap-client up")

	// Its pages are in swap before it is barred, and come back.
	early := p.pagesInSwap()
	p.node.Run(configure(`never = ["witness-*", "/lxc/1??"]`))
	p.awaitOutput(p.node, limitOf(early)+"; grep VmSwap /proc/$(pgrep -x witness)/status | tr -dc 0-9", "0\n0")
	p.node.Run(container)
	p.awaitOutput(p.node, "cat /sys/fs/cgroup/lxc/{101,201}/memory.swap.max", "0\nmax")

	// A chosen unit swaps from its first moment, or it would be killed at its limit.
	p.node.Run(configure(`only = ["batch.slice", "/lxc/*"]` + "\n" + `never = "/lxc/201"`))
	chosen := p.filled(rig.Load{MiB: overLimit.MiB, LimitMiB: overLimit.LimitMiB, Properties: []string{inSlice}})
	late := p.filled(rig.Load{MiB: 24})
	p.node.Run("systemctl daemon-reload")
	p.awaitOutput(p.node, limitOf(late)+"; cat /sys/fs/cgroup/lxc/{101,201}/memory.swap.max", "0\nmax\n0")
	p.node.Run("echo 64M >/sys/fs/cgroup/system.slice/memory.reclaim || true")
	if swapped := p.swappedBy(late); swapped != 0 {
		t.Errorf("a unit that was not chosen has %d bytes in swap", swapped)
	}
	chosen.LiftLimit()
	intact(t, chosen)
	expect(t, p.node, "ramswap-client bench", 0, "sparse fault")

	p.node.Run(configure(`essential = "witness-*"`))
	p.awaitOutput(p.node, limitOf(late)+"; cat /sys/fs/cgroup/lxc/201/memory.swap.max", "0\nmax")
	p.node.Run(configure(`only = "batch.slice"`) + "; ramswap-client down")
	if after := p.node.Run(swapLimits); after != stock {
		t.Errorf("these were barred before:\n%s\nand these are after:\n%s", stock, after)
	}
	intact(t, early)
}

const zswapSettings = "cat /sys/module/zswap/parameters/{enabled,accept_threshold_percent} | xargs"

// compressUnderALimit has a program whose compressed pages alone would fill its limit.
func (p pair) compressUnderALimit(t *testing.T) {
	expect(t, p.node, configure("compress = true")+" &>/dev/null; "+zswapSettings, 0, "^Y 100$")
	witness := p.filled(rig.Load{MiB: 1, MoreMiB: 80, LimitMiB: 24, Compressible: true})
	p.awaitOutput(p.node, "cat "+groupOf(witness)+"/memory.zswap.max", "12582912")
	p.node.Grow(witness)
	witness.AwaitFilled(0)
	if compressed := p.number("cat " + groupOf(witness) + "/memory.zswap.current"); compressed < 4<<20 {
		t.Errorf("only %d bytes are in zswap", compressed)
	}
	witness.LiftLimit()
	p.awaitOutput(p.node, "cat "+groupOf(witness)+"/memory.zswap.max", "max")
	intact(t, witness)
	expect(t, p.node, "ramswap-client down &>/dev/null; "+zswapSettings, 0, "^N 90$")
}

// compressInAnOutage has the link go while zswap's pool is full, and is being written back.
func (p pair) compressInAnOutage(t *testing.T) {
	p.node.Run(configure("compress = true") + "; echo 3 >/sys/module/zswap/parameters/max_pool_percent")
	same, ballast := p.sameSwap(t), p.ballast(48)
	ballast.AwaitFilled(0)
	witness := p.filled(rig.Load{MiB: 96, Thrash: true, Compressible: true})
	expect(t, p.node, "grep -E '^(zswpout|pswpout) [1-9]' /proc/vmstat | wc -l", 0, "^2$")
	p.node.PullCable()
	p.Sleep(shortOutage)
	p.goOn(t, p.node, witness)
	ballast.Stop()
	intact(t, witness)
	same()
	p.requireNoKill(t)
}
