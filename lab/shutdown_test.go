//go:build lab

package lab

import (
	"fmt"
	"testing"
	"time"

	"ramswap/lab/internal/rig"
)

// A shutdown meets more in swap than the client has memory left. Unlike a ballast, what shrink takes is not freed first.
const leftMiB, beyondMiB = 64, 48

// requireOrder reads the last boot's log: the service, the swap, the port, and only then the network.
func (p pair) requireOrder(t *testing.T, witness *rig.Witness, network string) {
	t.Helper()
	p.awaitLogout()
	p.node.PowerOn()
	order := `^Stopped witness.*\nswapoff: .*\ndeleted the remote port .*(\nStopping .*)+$`
	if network == "NetworkManager.service" { // it stops at any time, and leaves a wired interface up
		order = `^(Stopping .*\n)?Stopped witness.*\n(Stopping .*\n)?swapoff: .*\ndeleted the remote port .*$`
	}
	t.Log(expect(t, p.node, fmt.Sprintf(`journalctl -b -1 -o cat | sed -n '/^Started %[1]s/,$p' |
		grep -E '^(Stopped %[1]s|swapoff|deleted|lost|Stopping %[2]s)|Out of memory' | cut -c -70`,
		witness.Unit(), network), 0, order))
}

// networkUnit manages the fabric's interface.
func (p pair) networkUnit() string {
	return p.node.Run("systemctl list-units --plain --no-legend --state=active {networking,NetworkManager,systemd-networkd}.service | sed -n '1s/ .*//p'")
}

func (p pair) shutDownLargeService(t *testing.T) {
	network := p.networkUnit()
	witness := p.filled(rig.Load{MiB: p.shrink(leftMiB) + beyondMiB, CheckAtStop: true})
	used := p.node.ClientStatus().Swaps[0].UsedBytes >> 20
	awaitOff := p.node.BeginPowerOff()
	// First, since this witness can take longer to read its pages than the lab waits for a power-off.
	witness.RequireIntactAtStop()
	if t.Logf("with %d MiB in swap, the client powered off in %s", used, awaitOff()); used < beyondMiB/2 {
		t.Error("too little was in swap")
	}
	p.requireOrder(t, witness, network)
}

func (p pair) shutDownHotplugged(t *testing.T) {
	p.node.Run("sed -i s/^auto/allow-hotplug/ /etc/network/interfaces; systemctl start ifup@eth1")
	witness := p.filled(checkedAtStop)
	p.node.PowerOff()
	witness.RequireIntactAtStop()
	// Debian 13 leaves ifup@ running, and takes the interface down from networking.service.
	p.requireOrder(t, witness, "(ifup@eth1|networking).service")
}

func (p pair) shutDownFullTmp(t *testing.T) { p.shutDownFullTmpfs(t, "/tmp") }
func (p pair) shutDownFullShm(t *testing.T) { p.shutDownFullTmpfs(t, "/dev/shm") }

func (p pair) shutDownFullTmpfs(t *testing.T, dir string) {
	// Only Debian 13 has /tmp on a tmpfs by itself.
	p.node.Run(fmt.Sprintf(`mountpoint -q %[1]s || mount -t tmpfs tmpfs %[1]s; mount -o remount,size=1G %[1]s
		head -c %[2]dM <(yes) >%[1]s/filler`, dir, p.shrink(leftMiB)+beyondMiB))
	p.powerOffInTime(t)
}

func (p pair) shutDownTogether(t *testing.T) {
	p.node.Run("rm -r /usr/local/lib/systemd/system/ramswap-target*; systemctl daemon-reload; systemctl start ramswap-target ramswap-target-drain")
	p.node.Run("ramswap-target add store1 " + p.port("store1") + " 64MiB; ramswap-target client-config store1 --encrypt=false | ssh store1 ramswap-client add -")
	// If each waited for the other, this would outlast the lab's wait for a power-off.
	for _, host := range []*rig.Guest{p.node, p.store} {
		host.Run(`echo 'drain_limit = "25min"' >/etc/ramswap/target.toml; ramswap-target apply`)
	}
	// Neither can leave until its own services have stopped.
	witnesses := []*rig.Witness{p.node.Start(checkedAtStop), p.store.Start(checkedAtStop)}
	for _, witness := range witnesses {
		witness.AwaitFilled(0)
	}
	awaitNode, awaitStore := p.node.BeginPowerOff(), p.store.BeginPowerOff()
	t.Logf("both were off after %s", max(awaitNode(), awaitStore()))
	for _, witness := range witnesses {
		witness.RequireIntactAtStop()
	}
}

func (p pair) shutDownWithTmpfsOnALostTarget(t *testing.T) {
	// These pages outlast every service, so swapoff itself meets the dead link.
	p.node.Run("systemd-run -q --wait -p MemoryMax=32M dd if=/dev/urandom of=/dev/shm/filler bs=1M count=38 status=none")
	p.node.PullCable()
	p.node.AwaitState("store1", "stalled")
	expect(t, p.node, "ramswap-client down", 1, "store1 stays on: the target does not answer")
	took := p.node.PowerOff()
	if t.Logf("the client powered off in %s", took.Round(time.Second)); took > 90*time.Second {
		t.Error("something ran into systemd's timeout")
	}
	// The key that it could not take back must not keep it out.
	p.node.PlugCable()
	p.node.PowerOn()
	p.node.AwaitState("store1", "active")
	t.Log(expect(t, p.node, "journalctl -b -1 -u ramswap@store1 -o short-monotonic --no-hostname", 0, "(?s)lost: this host is shutting down.*swapoff: "))
}
