//go:build lab

package lab

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	"ramswap/lab/internal/rig"
)

func (p pair) restarts(t *testing.T) {
	witness, same := p.pagesInSwap(), p.sameSwap(t)
	for guest, unit := range map[*rig.Guest]string{p.store: "ramswap-target", p.node: "ramswap@store1"} {
		pid := guest.Run(fmt.Sprintf("systemctl restart %[1]s; systemctl show -P MainPID %[1]s; systemctl kill -s KILL %[1]s", unit))
		p.awaitOutput(guest, fmt.Sprintf("systemctl is-active -q %[1]s; test $(systemctl show -P MainPID %[1]s) != %[2]s; echo back", unit, pid), "back")
		guest.Run("systemctl daemon-reexec")
	}
	p.store.Run("systemctl restart ramswap-target-drain")
	p.node.Run("systemctl restart ramswap-teardown; ramswap-client up")
	same()
	p.awaitAtTarget("in-use")
	intact(t, witness)
}

func (p pair) deletedNode(t *testing.T) {
	witness := p.pagesInSwap()
	p.node.Run("rm /dev/dm-0; systemctl restart ramswap@store1; sleep 5")
	expect(t, p.node, "cat /proc/swaps; ramswap-client status", 0, "deleted", "active")
	p.node.Run("ramswap-client down; ramswap-client up")
	intact(t, witness)
}

func (p pair) downWithNoRoom(t *testing.T) {
	same := p.sameSwap(t)
	witness, ballast := p.pagesThatDoNotFit()
	t.Log(expect(t, p.node, "ramswap-client down", 1, `^ramswap-client: store1 stays on: [5-9]\d(\.\d)? MiB of pages do not fit in the \d+(\.\d)? MiB that is free`))
	same()
	ballast.Stop()
	// Freed pages can take a while to count as available.
	p.awaitOutput(p.node, "awk '/^MemAvailable/ { print ($2 > 96 * 1024) }' /proc/meminfo", "1")
	p.store.SlowLink(64) // so that there is progress to show
	t.Log(expect(t, p.node, "ramswap-client down", 0, `(?s)store1: .* MiB left in swap.*store1: .* left in swap`))
	t.Log(witness.RequireIntact(48))
}

func (p pair) pendingChanges(t *testing.T) {
	witness, same := p.pagesInSwap(), p.sameSwap(t)
	changeAll := func() {
		expect(t, p.store, "ramswap-target set node1 --port "+p.port("node2"), 0, "pending: node1 is to get a new disk")
		expect(t, p.store, "ramswap-target remove node1", 0, "pending: node1 is no longer declared")
	}
	add := "ramswap-target add node1 --initiator-ext " + p.node1ACL()[:18] + " " + p.port("node1")
	changeAll()
	p.store.Run(add + " 320MiB")
	p.node.PullCable()
	p.node.AwaitState("store1", "stalled")
	changeAll()
	p.awaitOutput(p.store, "ramswap-target status | grep -c 'has been silent' || true", "1")
	t.Log(expect(t, p.store, "ramswap-target status", 0, "node1 +pending", "has been silent for 1m", "`ramswap-target remove --force node1`"))
	p.store.Run(add + " 320MiB; ramswap-target set node1 --port " + p.port("node2"))
	expect(t, p.store, "ramswap-target status", 0, "`ramswap-target set --force node1`")
	p.node.PlugCable()
	same()
	intact(t, witness)

	p.node.Run("ramswap-client down")
	p.awaitAtTarget("ready")
	p.store.Run("ramswap-target set node1 --port " + p.port("node1"))
	p.node.Run("ramswap-client up")
	witness = p.pagesInSwap()
	p.store.Run("ramswap-target set --force node1 --size 200MiB")
	p.awaitLoss(t, "active", witness)
	lost(t, witness)
}

// newPorts also meets a target that refuses the client.
func (p pair) newPorts(t *testing.T) {
	witness, old := p.pagesInSwap(), remoteDisks(p.node)[0]
	const disk = "cd /sys/kernel/config/target/core/*/ramswap-node1; cut -d: -f2 wwn/vpd_unit_serial; cat statistics/scsi_lu/write_mbytes"
	expect(t, p.store, "ramswap-target set node1 --port "+p.port("node2")+"; "+disk, 0, "pending", old)
	p.node.Run("ramswap-client down")
	intact(t, witness)
	p.awaitAtTarget("ready")
	if now := expect(t, p.store, disk, 0, "\n0$"); now == old+"\n0" {
		t.Error("the new port got the old disk")
	}

	log := logSince(p.node)
	expect(t, p.node, "ramswap-client up --timeout 35", 1, "has no disk for port")
	const window = 90 * time.Second
	later := logSince(p.node)
	p.Sleep(window)
	tries, _ := strconv.Atoi(p.node.Run(later + " -k | grep -c 0x00010006"))
	if t.Logf("%d tries in %s", tries, window); tries < 2 || tries > 7 {
		t.Error("want a few a minute")
	}
	expect(t, p.node, log+" -u ramswap@store1", 0, "^waiting: logging in.*\nwaiting: the target .* has no disk for port.*$")
	p.awaitOutput(p.node, "ls /sys/class/srp_host; grep -lx ib_srp /sys/class/scsi_host/*/proc_name 2>/dev/null || true", "")
}

func (p pair) hibernation(t *testing.T) {
	witness, same := p.pagesInSwap(), p.sameSwap(t)
	const signature = "dd if=/dev/mapper/ramswap-store1 bs=4096 count=1 iflag=direct status=none | tail -c 10"
	log := logSince(p.node)
	t.Log(expect(t, p.node, "! systemctl hibernate; ! /usr/lib/systemd/systemd-sleep hibernate", 0, "(?i)disabled by config"))
	if p.releases.client == rig.Debian13 {
		p.node.Run("systemctl restart ramswap@store1") // a successor must veto it too
		p.awaitOutput(p.node, "cat /sys/power/disk", "[disabled]")
		expect(t, p.node, "echo disk >/sys/power/state", 1, "not permitted")
	} else {
		// Linux 6.1 goes ahead, and can hang or crash if it swaps out to make room for the image. So that is done first.
		const swapLimits = " | tee /sys/fs/cgroup/{system,user}.slice/memory.swap.max"
		p.node.Run("echo 1G >/sys/fs/cgroup/system.slice/memory.reclaim || true; echo 0" + swapLimits)
		p.awaitOutput(p.node, "xargs </sys/block/"+swapDisk(p.node)+"/inflight", "0 0")
		p.node.Run("sync; echo 3 >/proc/sys/vm/drop_caches; echo $((1<<30)) >/sys/power/image_size")
		// In this mode the kernel would write the image, and not power off.
		p.node.Run("echo test_resume >/sys/power/disk; ! echo disk >/sys/power/state")
		p.node.Run("echo max" + swapLimits)
		expect(t, p.node, log+" -k", 0, "Cannot find swap device")
	}
	expect(t, p.node, signature, 0, "^SWAPSPACE2$")
	// These are the hooks of a kernel upgrade that choose a resume device, in their order.
	expect(t, p.node, `export DESTDIR=$(mktemp -d) verbose=n; mkdir -p $DESTDIR/conf/conf.d; cd /usr/share/initramfs-tools/hooks
		./$(./ramswap prereqs); ./ramswap; echo "left: $(ls $DESTDIR/conf/conf.d)"`, 0, `\(/dev/mapper/ramswap-store1\)`, "left:$")
	same()
	intact(t, witness)
	expect(t, p.node, "ramswap-client down >&2; cat /sys/power/state", 0, `\bdisk$`)
	if p.releases.client == rig.Debian13 {
		expect(t, p.node, "cat /sys/power/resume", 0, "^0:0$")
	}
}

func (p pair) brokenConfig(t *testing.T) {
	const breakClient = "echo 'give_up_aftr = \"1h\"' >/etc/ramswap/client.toml"
	witness, same := p.pagesInSwap(), p.sameSwap(t)
	p.store.Run("echo 'reserve = ' >/etc/ramswap/target.toml; systemctl restart ramswap-target")
	expect(t, p.store, "ramswap-target apply", 2, "target.toml:1: not valid TOML")
	expect(t, p.store, "ramswap-target status", 1, "node1 +in-use", "target.toml:1: not valid TOML")
	p.node.Run(breakClient + "; systemctl restart ramswap@store1")
	expect(t, p.node, "ramswap-client apply", 2, `client.toml:1: unknown key "give_up_aftr"`)
	same()
	expect(t, p.node, "ramswap-client status", 1, "store1 .* active", "client.toml:1: unknown key")
	p.node.Run("ramswap-client down; rm /etc/ramswap/client.toml; ramswap-client up; " + breakClient)
	intact(t, witness)

	witness = p.filled(checkedAtStop)
	p.powerOffInTime(t)
	witness.RequireIntactAtStop()
	p.requireOrder(t, witness, "systemd-networkd.service")
	p.node.Run("rm /etc/ramswap/client.toml; " + p.node.Init("ramswap-client") + "; ramswap-client up")
	witness = p.pagesInSwap()
	p.store.Run("ramswap-target drain; rm /etc/ramswap/target.toml; ramswap-target resume")
	intact(t, witness)
}
