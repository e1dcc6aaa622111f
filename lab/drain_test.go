//go:build lab

package lab

import (
	"strings"
	"testing"
	"time"

	"ramswap/internal/client"
	"ramswap/lab/internal/rig"
)

const inhibitors = "systemd-inhibit --list --no-legend | grep ^ramswap-target | grep -ow -e sleep -e shutdown | sort"

func (p pair) drainAndResume(t *testing.T) {
	witness := p.pagesInSwap()
	got := p.store.TargetClient("node1")
	if got.LastHeard == nil || got.WrittenBytes < swappedMiB<<20 || got.State != "in-use" {
		t.Errorf("the target shows %+v", got)
	}
	t.Log(expect(t, p.store, "ramswap-target status", 0, `node1 +in-use +320 MiB +connected +\ds ago +\d+ .?i?B +[\d.]+ MiB`))
	p.awaitOutput(p.store, inhibitors, "sleep")
	expect(t, p.store, "ramswap-target drain nod1", 2, `did you mean "node1"`)

	t.Log(expect(t, p.store, "ramswap-target drain", 0, "node1: has left", "\n320 MiB of RAM came back"))
	p.awaitOutput(p.node, sessionsAndMaps, "")
	intact(t, witness)
	p.store.Run("ramswap-target apply; systemctl restart ramswap-target ramswap-target-drain; sleep 3")
	expect(t, p.store, targetDisks, 0, "^$")
	p.awaitOutput(p.store, inhibitors, "")
	t.Log(expect(t, p.store, "ramswap-target status", 0, "node1 +drained", "resume node1"))
	p.Await("a refused login", time.Minute, func() bool { return strings.Contains(p.node.Run("journalctl -k -o cat"), "0x00010006") })
	t.Log(expect(t, p.node, "ramswap-client status", 1, "waiting", "the target has drained this host"))

	p.store.Run("ramswap-target resume node1")
	if swap := p.node.AwaitState("store1", "active"); swap.LastLoss != nil {
		t.Errorf("lost %+v", swap.LastLoss)
	}
}

func (p pair) drainWithNoRoom(t *testing.T) {
	witness, ballast := p.pagesThatDoNotFit()
	same := p.sameSwap(t)
	p.awaitOutput(p.store, shutdownLocks, "1")
	expect(t, p.store, "ramswap-target drain --timeout 0 node1", 1, "node1 stays, because its pages do not fit") // it has said so unasked
	t.Log(expect(t, p.store, "ramswap-target drain", 1, "node1 stays, because its pages do not fit", "0 B of RAM came back"))
	t.Log(expect(t, p.node, "ramswap-client status", 0, "active", "asked for its memory back, but .* of pages do not fit"))
	p.store.Run("ramswap-target resume")
	p.node.AwaitSwap("store1", "left in peace", func(s client.Swap) bool { return s.Reason == "" })
	same()

	// Once they fit, it leaves with nobody waiting for it.
	expect(t, p.store, "ramswap-target drain --timeout 0", 1)
	ballast.Stop()
	p.awaitAtTarget("drained")
	intact(t, witness)
	p.store.Run("ramswap-target resume")
}

func (p pair) drainByForce(t *testing.T) {
	witness, ballast := p.pagesThatDoNotFit()
	t.Log(expect(t, p.store, "ramswap-target drain --force", 0, "(?s)will kill the programs of node1.*320 MiB of RAM came back"))
	p.awaitLoss(t, "waiting", witness)
	ballast.Stop()
	lost(t, witness)
	p.store.Run("ramswap-target resume")
}

func (p pair) refuseReboot(t *testing.T) {
	witness := p.pagesInSwap()
	p.store.Run("dpkg -i /var/cache/molly-guard.deb; echo 'refuse_reboot = true' >/etc/ramswap/target.toml; ramswap-target apply")
	p.awaitOutput(p.store, inhibitors, "shutdown\nsleep")
	// molly-guard has taken over this command.
	t.Log(expect(t, p.store, "! reboot </dev/null", 0, "refuse_reboot is set; run `ramswap-target drain` first"))
	if p.releases.target == rig.Debian13 {
		expect(t, p.store, "systemd-inhibit --list | cat; systemctl reboot", 1, "ramswap-target drain", "Access denied")
	}
	expect(t, p.store, "ramswap-target drain; "+inhibitors+" || true", 0, "came back$")
	p.store.Run("/etc/molly-guard/run.d/20-ramswap; rm /etc/ramswap/target.toml; ramswap-target resume")
	intact(t, witness)
}

// rebootBesideTargetcli has its service, which clears every export as it stops.
func (p pair) rebootBesideTargetcli(t *testing.T) {
	p.store.Run(startRtslib)
	p.ordinaryReboot(t)
}

func (p pair) ordinaryReboot(t *testing.T) {
	witness, before := p.pagesInSwap(), p.node.ClientStatus().Swaps[0].LastLoss
	t.Logf("the target shut down in %s", p.store.Reboot())
	expect(t, p.node, "tail -n +2 /proc/swaps", 0, "^$")
	intact(t, witness)
	t.Log(expect(t, p.store, "journalctl -b -1 -o cat -u ramswap-target-drain", 0, "node1: has left"))
	if after := p.node.AwaitState("store1", "active").LastLoss; after != nil && (before == nil || !after.Time.Equal(before.Time)) {
		t.Errorf("lost %+v", after)
	}
}

func (p pair) shutdownWithAClientThatStays(t *testing.T) {
	witness, ballast := p.pagesThatDoNotFit()
	p.awaitOutput(p.store, "systemd-inhibit --list --no-legend | grep -w shutdown | grep -c node1", "1")
	p.store.Run(`printf 'drain_limit = "25s"\nrefuse_reboot = false' >/etc/ramswap/target.toml; ramswap-target apply`)
	p.awaitOutput(p.store, inhibitors, "sleep")
	took := p.store.Reboot()
	if t.Logf("the target shut down in %s", took); took < 25*time.Second || took > 80*time.Second {
		t.Error("it must wait for the limit, and no longer")
	}
	ballast.Stop()
	expect(t, p.store, "rm /etc/ramswap/target.toml; journalctl -b -1 -o cat -u ramswap-target-drain", 0, "the pages of node1 will be lost: .*do not fit")
	p.awaitLoss(t, "active", witness)
	lost(t, witness)
}

func (p pair) shutdownWithASilentClient(t *testing.T) {
	witness := p.pagesInSwap()
	p.store.Run("echo 'refuse_reboot = false' >/etc/ramswap/target.toml; ramswap-target apply")
	p.node.PullCable()
	took := p.store.Reboot()
	if t.Logf("the target shut down in %s", took); took > 80*time.Second {
		t.Error("it waited for a silent client")
	}
	p.node.PlugCable()
	expect(t, p.store, "journalctl -b -1 -o cat -u ramswap-target-drain", 0, "the pages of node1 will be lost: .*silent")
	p.awaitLoss(t, "active", witness)
	lost(t, witness)
}
