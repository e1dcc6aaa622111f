//go:build lab

package lab

import (
	"fmt"
	"testing"

	"ramswap/lab/internal/rig"
)

// A small client keeps "more than its RAM" short.
const smallMiB = 256

func TestShutdown(t *testing.T) {
	hosts{node: rig.Spec{MemoryMiB: smallMiB}, lentMiB: 400}.meet(t,
		event{"a large service", func(p pair, t *testing.T) { p.shutDownLargeService(t, "systemd-networkd.service") }},
		event{"a full tmp", func(p pair, t *testing.T) { p.shutDownFullTmpfs(t, "/tmp") }},
		event{"a full shm", func(p pair, t *testing.T) { p.shutDownFullTmpfs(t, "/dev/shm") }})
}

func TestShutdownUnderIfupdown(t *testing.T) {
	useIfupdown := func(p pair) {
		p.node.Run(`rm /etc/systemd/network/20-*; networkctl reload; ip address flush eth1
			printf 'auto eth1\niface eth1 inet static\n address 192.0.2.2/24\n' >/etc/network/interfaces; ifup eth1`)
	}
	hosts{node: rig.Spec{MemoryMiB: smallMiB, Extras: []string{"ifupdown"}}, lentMiB: 400, prepare: useIfupdown}.meet(t,
		event{"a large service", func(p pair, t *testing.T) { p.shutDownLargeService(t, "networking.service") }},
		event{"allow-hotplug", pair.shutDownHotplugged},
		event{"a full tmp", func(p pair, t *testing.T) { p.shutDownFullTmpfs(t, "/tmp") }})
}

// requireOrder reads the last boot's log: the service, the swap, the port, and only then the network.
func (p pair) requireOrder(t *testing.T, witness *rig.Witness, network string) {
	t.Helper()
	p.awaitLogout()
	p.node.PowerOn()
	t.Log(expect(t, p.node, fmt.Sprintf(`journalctl -b -1 -o cat | sed -n '/^Started %[1]s/,$p' |
		grep -E '^(Stopped %[1]s|swapoff|deleted|lost|Stopping %[2]s)|Out of memory' | cut -c -70`,
		witness.Unit(), network), 0, `^Stopped witness.*\nswapoff: .*\ndeleted the remote port .*(\nStopping .*)+$`))
}

func (p pair) shutDownLargeService(t *testing.T, network string) {
	witness := p.node.Start(rig.Load{MiB: smallMiB, CheckAtStop: true})
	witness.AwaitFilled(0)
	used := p.node.ClientStatus().Swaps[0].UsedBytes >> 20
	awaitOff := p.node.BeginPowerOff()
	// First, since this witness can take longer to read its pages than the lab waits for a power-off.
	witness.RequireIntactAtStop()
	if t.Logf("with %d MiB in swap, the client powered off in %s", used, awaitOff()); used < smallMiB/3 {
		t.Error("too little was in swap")
	}
	p.requireOrder(t, witness, network)
}

func (p pair) shutDownHotplugged(t *testing.T) {
	p.node.Run("sed -i s/^auto/allow-hotplug/ /etc/network/interfaces; systemctl start ifup@eth1")
	witness := p.node.Start(rig.Load{MiB: 44, LimitMiB: 24, CheckAtStop: true})
	witness.AwaitFilled(0)
	p.node.PowerOff()
	witness.RequireIntactAtStop()
	// Debian 13 leaves ifup@ running, and takes the interface down from networking.service.
	p.requireOrder(t, witness, "(ifup@eth1|networking).service")
}

func (p pair) shutDownFullTmpfs(t *testing.T, dir string) {
	// Only Debian 13 has /tmp on a tmpfs by itself.
	p.node.Run(fmt.Sprintf(`mountpoint -q %[1]s || mount -t tmpfs tmpfs %[1]s; mount -o remount,size=1G %[1]s
		head -c %[2]dM <(yes) >%[1]s/filler`, dir, smallMiB))
	p.powerOffInTime(t)
}

func TestHostsThatLendToEachOther(t *testing.T) {
	hosts{node: rig.Spec{MemoryMiB: 768}}.meet(t, event{"shut down together", pair.shutDownTogether})
}

func (p pair) shutDownTogether(t *testing.T) {
	p.node.Run("ramswap-target add store1 " + store1Port + " 64MiB; ramswap-target client-config store1 --encrypt=false | ssh store1 ramswap-client add -")
	// If each waited for the other, this would outlast the lab's wait for a power-off.
	for _, host := range []*rig.Guest{p.node, p.store} {
		host.Run(`echo 'drain_limit = "25min"' >/etc/ramswap/target.toml; ramswap-target apply`)
	}
	// Neither can leave until its own services have stopped.
	load := rig.Load{MiB: 44, LimitMiB: 24, CheckAtStop: true}
	witnesses := []*rig.Witness{p.node.Start(load), p.store.Start(load)}
	for _, witness := range witnesses {
		witness.AwaitFilled(0)
	}
	awaitNode, awaitStore := p.node.BeginPowerOff(), p.store.BeginPowerOff()
	t.Logf("both were off after %s", max(awaitNode(), awaitStore()))
	for _, witness := range witnesses {
		witness.RequireIntactAtStop()
	}
}
