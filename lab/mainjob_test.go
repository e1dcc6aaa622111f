//go:build lab

package lab

import (
	"fmt"
	"testing"
	"time"

	"ramswap/internal/client"
	"ramswap/lab/internal/rig"
)

// storyMiB is what store1 lends in the main job, and the size of each look-alike disk.
const storyMiB = 128

// mainJob is one story on hosts that have never seen ramswap.
func (p pair) mainJob(t *testing.T) {
	other := p.Add(rig.Spec{Name: "node2", Release: p.releases.client, MemoryMiB: 512, Cards: []rig.Card{{1}, {2}}})
	p.chapter(t, "set-up as in the README", p.setUp)
	p.chapter(t, "bad input changes nothing", p.badInput)
	// From here to "look-alikes", these pages stay in swap, whatever else happens on either host.
	witness := p.fillOverASlowLink()
	p.chapter(t, "large writes", p.largeWrites)
	p.chapter(t, "a pulled cable", func(t *testing.T) { p.pulledCable(t, witness, slowSwappedMiB) })
	p.chapter(t, "a second client", func(t *testing.T) { p.secondClient(t, other) })
	p.chapter(t, "a disk in use stays", p.diskInUse)
	p.chapter(t, "replays never format", p.replays)
	p.chapter(t, "look-alikes", func(t *testing.T) {
		p.lookAlikes(t, other)
		witness.LiftLimit()
		t.Log(witness.RequireIntact(slowSwappedMiB))
		witness.Stop()
	})
	p.chapter(t, "a second target", func(t *testing.T) { p.secondTarget(t, other) })
	other.PowerOff()
	p.chapter(t, "down and up", p.downAndUp)
	p.chapter(t, "the target is rebooted", p.ordinaryReboot)
	p.chapter(t, "the target is reset", p.targetReset)
	p.chapter(t, "shutdown", p.shutdown)
	p.chapter(t, "the client boots first", p.clientFirst)
	p.chapter(t, "the target boots first", p.targetFirst)
	p.chapter(t, "the packages go", p.removePackages)
	if !p.node.LookAlikeDiskIsBlank() {
		t.Error("the local look-alike disk was written to")
	}
}

// mainJobInBrief is for hosts that differ from the usual ones, and have followed the README.
func (p pair) mainJobInBrief(t *testing.T) {
	t.Log(p.node.Run("uname -r; ramswap-client status"))
	witness := p.pagesOverTheirLimit()
	p.chapter(t, "a pulled cable", func(t *testing.T) { p.pulledCable(t, witness, swappedMiB) })
	witness.Stop()
	p.chapter(t, "replays never format", p.replays)
	p.chapter(t, "down and up", p.downAndUp)
	p.chapter(t, "the target is reset", p.targetReset)
	p.chapter(t, "the client is rebooted", func(t *testing.T) {
		p.node.Reboot()
		p.node.AwaitState("store1", "active")
		clean(t, p.node)
	})
}

func (p pair) setUp(t *testing.T) {
	p.node.Install("ramswap-client")
	p.store.Install("ramswap-target")
	if !p.onInfiniBand() {
		expect(t, p.node, "ramswap-client id", 1, "no RDMA port.*init --soft-roce")
		expect(t, p.store, "ramswap-target add node1 "+p.port("node1")+" 64MiB", 1, "no RDMA port.*init --soft-roce")
	}
	p.store.Run("test ! -e /etc/ramswap")

	p.FollowREADME(p.store, p.node, fmt.Sprintf("%dMiB", storyMiB), func(host, command, output string) {
		t.Logf("%s# %s\n%s", host, command, output)
	})
	expect(t, p.node, "cat /proc/swaps", 0, `/dev/dm-\d+\s+partition\s+131068\s+\d+\s+50`)
	expect(t, p.node, "cd /sys/fs/cgroup; cat init.scope/memory.swap.max system.slice/{ssh,systemd-journald,systemd-networkd}.service/memory.swap.max",
		0, `^(0\s*){4}$`)
	expect(t, p.node, "ramswap-client status", 0, "encrypted +active")
	if !p.onInfiniBand() {
		p.node.Run("test -e /run/systemd/network/20-node1.network.d/ramswap.conf")
	}
	expect(t, p.store, "ramswap-target apply --json", 0, `"changed": false`)
	expect(t, p.node, "ramswap-client apply --json", 0, `"changed": false`)
	if got := p.store.TargetClient("node1"); got.State != "in-use" || !got.Connected || got.SizeBytes != storyMiB<<20 {
		t.Errorf("the target shows %+v", got)
	}
}

func (p pair) badInput(t *testing.T) {
	const state = "grep -r . /etc/ramswap; find /sys/kernel/config/target -type d | sort"
	before := p.store.Run(state)
	expect(t, p.store, "ramswap-target add node2 "+p.port("node2")+" 64GiB", 2, "64 GiB does not fit")
	expect(t, p.store, "ramswap-target add node2 "+p.port("node1")+" 8MiB", 2, `already used at /etc/ramswap/target.d/node1.toml:3`)
	expect(t, p.store, "ramswap-target id | ramswap-target add self - 8MiB", 2, "this host's own port")
	expect(t, p.store, "setpriv --reuid=65534 ramswap-target add node2 "+p.port("node2")+" 8MiB", 1, "needs root")
	p.store.Run(`echo 'reserve = "1MiB"' >/etc/ramswap/target.toml`)
	expect(t, p.store, "ramswap-target add node2 "+p.port("node2")+" 800MiB", 2, "memory that is free now")
	p.store.Run("rm /etc/ramswap/target.toml")
	if after := p.store.Run(state); after != before {
		t.Errorf("the target changed from\n%s\nto\n%s", before, after)
	}
	expect(t, p.node, `printf '[[target]]\nname="me"\n`+p.wayTo(p.node)+`\nservice_guid="0000:0000:0000:0001"' | ramswap-client add -`,
		2, "standard input:3: .*this host itself")
	expect(t, p.node, "setpriv --reuid=65534 ramswap-client down", 1, "needs root")
	expect(t, p.node, "setpriv --reuid=65534 ramswap-client status", 0, "store1 .* active")
}

// wayTo is the line of a client's config that leads to a host.
func (p pair) wayTo(g *rig.Guest) string {
	if p.onInfiniBand() {
		return fmt.Sprintf("port=%q", g.Ports[0].GUID)
	}
	return fmt.Sprintf("address=%q", g.Address())
}

const slowWitnessMiB, slowSwappedMiB = 80, 24

// fillOverASlowLink makes the link the bottleneck. Writes merge only while they wait for it, and under emulation
// the host's load would otherwise decide whether they do.
func (p pair) fillOverASlowLink() *rig.Witness {
	p.node.SlowLink(16)
	witness := p.node.StartWitness(slowWitnessMiB, 48)
	witness.AwaitFilled(0)
	p.node.SlowLink(0)
	return witness
}

func (p pair) largeWrites(t *testing.T) {
	var writes, sectors, other int
	if _, err := fmt.Sscan(p.node.Run("cat /sys/block/"+swapDisk(p.node)+"/stat"),
		&other, &other, &other, &other, &writes, &other, &sectors); err != nil {
		t.Fatal(err)
	}
	mean := sectors / 2 / writes
	t.Logf("%d writes with a mean of %d KiB", writes, mean)
	if mean < 256 {
		t.Error("the mean is under 256 KiB")
	}
}

// pulledCable has the witness read its pages while they are out of reach.
func (p pair) pulledCable(t *testing.T, witness *rig.Witness, inSwapMiB int) {
	same := p.sameSwap(t)
	p.node.PullCable()
	witness.StartCheck()
	p.Sleep(15 * time.Second)
	p.node.LogInAgain()
	p.node.AwaitState("store1", "stalled")
	p.node.PlugCable()
	found := witness.AwaitCheck()
	if t.Log(found); found.Intact != witness.Pages() || found.PagesIn < inSwapMiB*256 {
		t.Error("every page must come back")
	}
	same()
}

func (p pair) downAndUp(t *testing.T) {
	const hostState = "cat /proc/sys/vm/min_free_kbytes /sys/fs/cgroup/{init.scope,system.slice/ssh.service}/memory.swap.max"
	whileOn, reserve := p.node.Run(hostState), int(p.node.ClientStatus().ReserveBytes)
	var minFree int
	if _, err := fmt.Sscan(whileOn, &minFree); err != nil {
		t.Fatal(err)
	}
	witness := p.pagesOverTheirLimit()
	expect(t, p.node, "ramswap-client down", 1, "store1 stays on: the pages of witness.* do not fit")
	witness.LiftLimit()
	// With no owner alive, the command does the work itself.
	p.node.Run("systemctl stop ramswap@store1; ramswap-client down")
	intact(t, witness)
	expect(t, p.node, hostState+"; grep /dev/dm /proc/swaps || true; ls /sys/class/srp_remote_ports", 0, fmt.Sprintf(`^%d\nmax\nmax$`, minFree-reserve>>10))
	expect(t, p.node, "ramswap-client status", 1, "store1 .* down", "ramswap-client up")
	p.awaitLogout()
	p.node.Run("ramswap-client up")
	if again := p.node.Run(hostState); again != whileOn {
		t.Errorf("after up the host has\n%s\nand before it had\n%s", again, whileOn)
	}
	p.node.Run("udevadm settle; swapoff /dev/mapper/ramswap-store1")
	if swap := p.node.AwaitState("store1", "down"); swap.Cause != "swapped-off" {
		t.Errorf("after a swapoff by hand: %+v", swap)
	}
	p.node.Run("ramswap-client up")
}

// readAcrossReset has a witness read its pages while the target comes back with new memory.
func (p pair) readAcrossReset() (*rig.Witness, rig.Findings) {
	witness := p.pagesInSwap()
	p.store.Run("sync")
	p.store.Reset()
	witness.StartCheck()
	return witness, witness.AwaitCheck()
}

func (p pair) targetReset(t *testing.T) {
	const bootID = "cat /proc/sys/kernel/random/boot_id"
	boot, oldDisk := p.node.Run(bootID), remoteDisks(p.node)
	witness, found := p.readAcrossReset()
	t.Log(found)
	if found.Wrong != 0 || found.SIGBUS < swappedMiB*256 {
		t.Error("the pages that were in swap must all give SIGBUS")
	}
	swap := p.node.AwaitSwap("store1", "fresh", func(s client.Swap) bool { return s.State == "active" && s.LastLoss != nil })
	if newDisk := remoteDisks(p.node); swap.LastLoss.Cause != "disk-gone" || len(newDisk) != 1 || newDisk[0] == oldDisk[0] {
		t.Errorf("last loss %+v; disks %v, then %v", swap.LastLoss, oldDisk, newDisk)
	}
	// The lost pages must not turn into those of the fresh swap.
	fresh := p.pagesOverTheirLimit()
	witness.StartCheck()
	if again := witness.AwaitCheck(); again.Wrong != 0 || again.SIGBUS != found.SIGBUS {
		t.Errorf("read again: %s", again)
	}
	fresh.RequireIntact(swappedMiB)
	witness.Stop()
	if p.node.Run(bootID) != boot {
		t.Error("the client restarted")
	}
}

func (p pair) shutdown(t *testing.T) {
	if used := p.node.ClientStatus().Swaps[0].UsedBytes; used < swappedMiB<<20 {
		t.Fatalf("only %d bytes are in swap", used)
	}
	t.Logf("the client powered off in %s", p.node.PowerOff().Round(time.Second))
	p.awaitLogout()
	p.store.PowerOff()
}

func (p pair) clientFirst(t *testing.T) {
	p.node.PowerOn()
	expect(t, p.node, "systemctl is-system-running --wait", 0, "^running$")
	t.Log(expect(t, p.node, "journalctl -b -1 -o cat | grep -E '^(swapoff|deleted|Stopp.*systemd-networkd.service)' | tail -n 4", 0,
		`swapoff: /dev/mapper/ramswap-store1 has left /proc/swaps\ndeleted the remote port port-\d+:1\nStopping systemd-networkd`))
	// The subnet manager runs on the target.
	cause := map[rig.Fabric]string{rig.SoftRoCE: "target-unreachable", rig.InfiniBand: "port-down"}[p.Fabric]
	p.node.AwaitSwap("store1", "waiting for the target", func(s client.Swap) bool { return s.Cause == cause })
	t.Log(expect(t, p.node, "ramswap-client status", 1, "waiting", "fix: "))
	p.store.PowerOn()
	p.store.Run("true")
	p.node.AwaitState("store1", "active")
}

func (p pair) targetFirst(t *testing.T) {
	p.node.PowerOff()
	p.awaitLogout()
	p.node.PowerOn()
	p.node.AwaitState("store1", "active")
	expect(t, p.node, "systemctl is-system-running --wait", 0, "^running$")
}

func (p pair) removePackages(t *testing.T) {
	p.node.Run("ramswap-client status; dpkg --purge ramswap-client; test ! -e /etc/ramswap")
	expect(t, p.node, "tail -n +2 /proc/swaps; ls /sys/class/srp_remote_ports; pgrep ramswap || true", 0, "^$")
	p.store.Run("dpkg --purge ramswap-target; test ! -e /etc/modprobe.d/ramswap-target.conf")
	expect(t, p.store, "find /sys/kernel/config/target -name 'ramswap*'", 0, "^$")
}
