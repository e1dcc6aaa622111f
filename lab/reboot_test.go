//go:build lab

package lab

import (
	"strings"
	"testing"
	"time"
)

const (
	// takeTheLock stands in for a long allocation.
	takeTheLock = "systemd-run -q -u allocation flock /run/ramswap/target/lock sleep infinity\n"
	// slowMegabits makes the pages of pagesInSwap take over 20 s.
	slowMegabits  = 2
	shutdownLocks = "systemd-inhibit --list --no-legend | grep -c '^ramswap-target.* shutdown ' || true"
)

func (p pair) rebootRefusedForASilentClient(t *testing.T) {
	const why = "node1 would lose its pages, as it is silent"
	boot := p.store.Run(takeTheLock + "cat /proc/sys/kernel/random/boot_id")
	expect(t, p.store, "ramswap-target hook may-reboot; "+shutdownLocks, 0, "^0$")
	p.node.PullCable()
	p.awaitOutput(p.store, shutdownLocks, "1")
	for _, command := range []string{"systemd-inhibit --list", "ramswap-target status", "journalctl -o cat -u ramswap-target", "! /etc/molly-guard/run.d/20-ramswap"} {
		expect(t, p.store, command, 0, why)
	}
	for _, command := range []string{"systemctl reboot", "reboot", "poweroff", "systemctl halt", "shutdown -r now"} {
		output, code := p.store.Try(command)
		t.Logf("%s: exit %d: %s", command, code, output)
	}
	t.Log(expect(t, p.store, "sleep 8; cat /proc/sys/kernel/random/boot_id; systemctl is-system-running || true; ls /run/nologin || true; systemctl status reboot.target || true",
		0, "^"+boot+"\n(running|degraded)", "cannot access"))

	// Stopping the service lifts the refusal, even if it is killed.
	expect(t, p.store, "systemctl kill -s KILL ramswap-target; systemctl stop ramswap-target; systemctl show -P RefuseManualStart reboot.target; "+shutdownLocks, 0, "^no\n0$")
	p.store.Run("systemctl start ramswap-target")
	p.awaitOutput(p.store, shutdownLocks, "1")

	// The client is asked to leave although the lock is taken.
	p.node.PlugCable()
	p.awaitRead(t)
	t.Log(expect(t, p.store, "ramswap-target drain --timeout 0", 1))
	p.awaitOutput(p.node, "tail -n +2 /proc/swaps", "")
	p.store.Run("systemctl stop allocation; echo 'refuse_reboot = true' >/etc/ramswap/target.toml; ramswap-target resume")
	p.awaitOutput(p.store, shutdownLocks, "1")
	p.store.Run("systemd-run -q sh -c 'ramswap-target drain && systemctl poweroff'")
	p.Await("the target to power off", 90*time.Second, func() bool { return p.store.IsOff() && strings.Contains(p.store.Console(), "reboot: Power down") })
}

func (p pair) drainWaitsForASlowClient(t *testing.T) {
	witness := p.pagesInSwap()
	p.store.SlowLink(slowMegabits)
	p.store.Run(`echo 'drain_limit = "12s"' >/etc/ramswap/target.toml`)
	start := p.Now()
	t.Log(expect(t, p.store, "ramswap-target drain", 0, "node1: has left"))
	if took := p.Since(start); took < 18*time.Second {
		t.Errorf("the client took only %s, which shows nothing", took)
	} else {
		t.Logf("the drain took %s", took.Round(time.Second))
	}
	intact(t, witness)
}

// shutdownOutlastsItsTimeout has 15 s stand in for systemd's 30 minutes.
func (p pair) shutdownOutlastsItsTimeout(t *testing.T) {
	witness := p.pagesInSwap()
	p.store.SlowLink(slowMegabits)
	p.store.Run(takeTheLock + `echo 'drain_limit = "25min"' >/etc/ramswap/target.toml
		mkdir /etc/systemd/system/poweroff.target.d; printf '[Unit]\nJobTimeoutSec=15\n' >/etc/systemd/system/poweroff.target.d/lab.conf
		systemctl daemon-reload`)
	took := p.store.PowerOff()
	if t.Logf("the target shut down in %s", took); took < 20*time.Second {
		t.Error("it did not wait for the client")
	}
	expect(t, p.node, "tail -n +2 /proc/swaps", 0, "^$")
	intact(t, witness)
}
