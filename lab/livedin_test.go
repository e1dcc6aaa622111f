//go:build lab

package lab

import (
	"testing"
	"time"

	"ramswap/lab/internal/rig"
)

// moveIn gives the lived-in client what its image cannot have: a volume group, and running daemons.
func (p pair) moveIn() {
	p.startClusterDaemons()
	// With this setting ifupdown2 takes the bridge down at shutdown, which is the harder case.
	p.node.Run(`sed -i /^SKIP_DOWN_AT_SYSRESET/s/yes/no/ /etc/default/networking
		truncate -s 32M /var/tmp/pv; vgcreate pve $(losetup --show -f /var/tmp/pv); lvcreate -qy -L 8M -n data pve
		systemctl is-active networking nftables multipathd watchdog systemd-zram-setup@zram0; test -d /sys/module/scsi_dh_alua`)
}

// volumesAnswer has the commands that a node's status daemon runs every few seconds.
func (p pair) volumesAnswer(t *testing.T) {
	t.Helper()
	start := p.Now()
	expect(t, p.node, "timeout -s KILL 15 sh -c 'lvs; pvs; multipath -ll' >/run/volumes 2>&1 & wait $!; cat /run/volumes", 0, `data +pve`, `/dev/loop0 +pve`)
	t.Logf("lvs, pvs and multipath answered in %s", p.Since(start).Round(time.Second))
}

func (p pair) requireCalmDaemons(t *testing.T) {
	t.Helper()
	expect(t, p.node, "systemctl is-active corosync watchdog multipathd; dmesg | grep -c 'softdog: Triggered' || true", 0, `^(active\n){3}0$`)
	p.requireNoKill(t)
}

func (p pair) mainJobLivedIn(t *testing.T) {
	p.chapter(t, "a container outgrows its limit", func(t *testing.T) {
		expect(t, p.node, "multipath -ll; cat /sys/block/sda/device/dh_state", 0, "^detached$")
		container := p.filled(inContainer)
		container.LiftLimit()
		intact(t, container)
	})
	p.mainJobInBrief(t)
}

func (p pair) outageLivedIn(t *testing.T) {
	// A target of version 0.2.0 announces ALUA, so that each resume goes through that handler.
	p.node.Run("ramswap-client down")
	p.store.Run(stopService + "echo 3 >/sys/kernel/config/target/core/*/ramswap-node1/alua/default_tg_pt_gp/alua_access_type")
	expect(t, p.node, "ramswap-client up &>/dev/null; cat /sys/block/sda/device/dh_state", 0, "^alua$")

	container := p.filled(rig.Load{MiB: 32, LimitMiB: 24, InContainer: true, Thrash: true})
	p.starveAndPull(t, func() { p.volumesAnswer(t) }, container)
	p.requireCalmDaemons(t)
}

func (p pair) crashLivedIn(t *testing.T) {
	witness := p.filled(inContainer)
	witness.LiftLimit()
	p.store.Run("sync")
	p.store.Crash()
	p.node.AwaitState("store1", "stalled")
	p.volumesAnswer(t)
	p.store.PowerOn()
	p.store.Run("true")
	p.awaitLoss(t, "active", witness)
	lost(t, witness)
	p.volumesAnswer(t)
	p.requireCalmDaemons(t)
}
