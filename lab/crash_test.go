//go:build lab

package lab

import (
	"testing"
	"time"

	"ramswap/lab/internal/rig"
)

const powerOffWithin = 2 * time.Minute

func (p pair) targetComesBack(t *testing.T) {
	witness := p.pagesInSwap()
	p.store.Run("sync")
	p.store.Reset()
	p.store.Run("true")
	loss := p.awaitLoss(t, "active", witness)
	intact(t, p.pagesInSwap())
	lost(t, witness)
	p.node.Run("systemctl restart ramswap@store1")
	if again := p.awaitLoss(t, "active", witness); again.Cause != "disk-gone" || !again.Time.Equal(loss.Time) {
		t.Errorf("the loss was %+v, and is %+v", loss, again)
	}
	t.Log(expect(t, p.node, "ramswap-client status", 0, "lost .* MiB at", "units that had pages in swap: .*"+witness.Unit()))
}

func (p pair) clientReset(t *testing.T) {
	p.pagesInSwap()
	disk, uuid := remoteDisks(p.node)[0], p.swapUUID()
	p.node.Run("sync")
	p.node.Reset()
	p.node.AwaitState("store1", "active")
	if remoteDisks(p.node)[0] != disk || p.swapUUID() == uuid {
		t.Error("the same disk must be formatted afresh")
	}
	intact(t, p.pagesInSwap())
}

// crashUnderPressure ends the target while the whole client thrashes, and logs in afresh.
func (p pair) crashUnderPressure(t *testing.T) *rig.Witness {
	// At worst the target's hardware address is still cached when the kernel reconnects.
	p.node.Run("echo 1800000 | tee /proc/sys/net/ipv4/neigh/*/base_reachable_time_ms")
	_, witness := p.exhaust()
	p.store.Run("sync")
	p.store.Crash()
	p.Sleep(15 * time.Second)
	p.node.LogInAgain()
	start := p.Now()
	t.Log(expect(t, p.node, "loginctl show-session $XDG_SESSION_ID -p State; ramswap-client status", 1, "State=active", "stalled", "held: .*"+witness.Unit()))
	t.Logf("the login and status took %s", p.Since(start).Round(time.Second))
	return witness
}

func (p pair) forceDownAlone(t *testing.T) {
	p.node.Put(p.Build("lab/swapped", ""), "/usr/local/bin/swapped")
	witness := p.crashUnderPressure(t)
	t.Log("KiB in swap:\n" + expect(t, p.node, `cd /sys/fs/cgroup
		for unit in init.scope ramswap.slice/* system.slice/{ssh,dbus,systemd-{journald,udevd,logind,networkd}}.service; do
			[ -d $unit ] || continue
			kib=0
			for pid in $(find $unit -name cgroup.procs -exec cat {} +); do kib=$((kib + $(sed -nE 's/VmSwap:\s*([0-9]+).*/\1/p' /proc/$pid/status))); done
			echo ${unit##*/} $kib
		done
		echo /run $(swapped)`, 0, "init.scope 0\n", "ramswap@store1.service 0\n"))
	expect(t, p.node, "ramswap-client down", 1, "store1 stays on: the target does not answer")
	start := p.Now()
	p.node.Run("ramswap-client down --force")
	took := p.Since(start).Round(time.Second)
	if t.Logf("down --force took %s", took); took > time.Minute {
		t.Error("it waited out a connect to the silent target")
	}
	if loss := p.awaitLoss(t, "down", witness); loss.Reason != "down --force was run while the target did not answer" {
		t.Errorf("lost %+v", loss)
	}
	expect(t, p.node, sessionsAndMaps+"; grep -rlx 1 --include=cgroup.freeze /sys/fs/cgroup || true", 0, "^$")
	p.node.Run("systemctl stop 'witness-*'; ramswap-client up --timeout 0 || true")
}

func (p pair) shutDownAlone(t *testing.T) {
	p.crashUnderPressure(t)
	p.powerOffInTime(t)
}

func (p pair) powerOffInTime(t *testing.T) {
	t.Helper()
	took := p.node.PowerOff()
	if t.Logf("the client powered off in %s", took); took > powerOffWithin {
		t.Errorf("that is over %s", powerOffWithin)
	}
}
