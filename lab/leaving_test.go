//go:build lab

package lab

import (
	"testing"

	"ramswap/lab/internal/rig"
)

const noKills = "journalctl -k -o cat | grep -ci 'out of memory' || true"

func (p pair) limitsOf(witness *rig.Witness) string {
	return "cd /sys/fs/cgroup/system.slice/" + witness.Unit() + "; cat memory.max memory.high"
}

func (p pair) downIntoSlowerSwap(t *testing.T) {
	p.node.Run("fallocate -l 64M /swap; chmod 600 /swap; mkswap -q /swap; swapon /swap")
	witness := p.filled(rig.Load{MiB: 44, LimitMiB: 24}) // far more than it can have on its way out at a time
	p.node.ThrottleDisk(512 << 10)
	p.node.Run("ramswap-client down")
	p.node.ThrottleDisk(0)
	expect(t, p.node, noKills, 0, "^0$")
	p.awaitOutput(p.node, p.limitsOf(witness), "25165824\nmax")
	witness.LiftLimit()
	intact(t, witness)
}

func (p pair) rebootOverALimit(t *testing.T) {
	witness := p.pagesOverTheirLimit()
	p.store.Run(`echo 'drain_limit = "30s"' >/etc/ramswap/target.toml`)
	t.Logf("the target shut down in %s", p.store.Reboot())
	// A package upgrade would do this, and must not bring the limit back before the swap.
	p.node.Run("systemctl daemon-reload")
	t.Log(witness.RequireIntact(swappedMiB))
	if swap := p.node.AwaitState("store1", "active"); swap.LastLoss != nil {
		t.Errorf("lost %+v", swap.LastLoss)
	}
	p.awaitOutput(p.node, p.limitsOf(witness), "25165824\nmax")
	expect(t, p.node, "systemctl show -P MemoryMax "+witness.Unit()+"; "+noKills, 0, "^25165824\n0$")
	witness.LiftLimit()
	intact(t, witness)
}
