//go:build lab

package lab

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	"ramswap/lab/internal/rig"
)

func (p pair) relayout(t *testing.T) {
	expect(t, p.node, "ramswap-client check; ramswap-client up", 0, "store1 and store2 are not mirrored.*doubles the risk")
	witness, same := p.pagesInSwap(), p.sameMirror(t)
	// Nothing can put a cipher under live swap.
	const pending = "safe is to take the place of store1 and store2, whose swap is in use"
	t.Log(expect(t, p.node, mirrorSection(true)+" | ramswap-client add -", 0, "pending: "+pending))
	expect(t, p.node, "ramswap-client apply", 0, "^pending: "+pending)
	expect(t, p.node, "ramswap-client up", 1, pending)
	// This is what a new RDMA device sets off.
	p.node.Run("systemctl restart ramswap-client")
	p.awaitOutput(p.node, "journalctl -o cat -u ramswap@safe | grep -c '^waiting: safe is to take'", "1")
	t.Log(expect(t, p.node, "ramswap-client status", 1, "safe .* waiting", "store1 .* active", pending))
	expect(t, p.node, mirrorSection(false)+" | ramswap-client add --name store1 -", 2, "store1 is the name of a target")
	same()

	log := logSince(p.node)
	t.Log(p.node.Run(mirrorSection(false) + " | ramswap-client add -"))
	t.Log(expect(t, p.node, "ramswap-client status && ramswap-client doctor && lsblk", 0, "safe +mirror +active"))
	expect(t, p.node, log+" | grep -E '^swap(on|off):' | wc -l; grep -c ^/dev /proc/swaps", 0, "^1\n1$")
	intact(t, witness)

	witness, same = p.pagesInSwap(), p.sameMirror(t)
	expect(t, p.node, mirrorSection(true)+" | ramswap-client add -", 0, "pending: safe is to be encrypted")
	same()
	expect(t, p.node, "rm "+mirrorFile+"; ramswap-client apply", 0, "store1: taking over the live swap of safe\nstore2: starting to log in\nchanged$")
	p.node.AwaitState("store1", "active")
	p.node.AwaitState("store2", "active")
	expect(t, p.node, log+" | grep -c '^swapoff:'", 0, "^1$")
	intact(t, witness)
	expect(t, p.node, "ramswap-client status && ls /dev/mapper", 0, "(?m)^ramswap-store1$", "(?m)^ramswap-store2$")
	p.node.Run("ramswap-client down")
	p.awaitOutput(p.node, layersLeft, "")
}

// reuseLeftDisk has the swap of store2 end up on store1, while its bridge keeps the serial of store2's disk.
func (p pair) reuseLeftDisk(t *testing.T) {
	p.node.Run("ramswap-client up; ramswap-client down store1")
	witness := p.pagesInSwap()
	same := p.neverOff(t)
	expect(t, p.node, mirrorSection(false)+" | ramswap-client add -", 0, "filling the copy on store1")
	section := p.node.Run("cat /etc/ramswap/client.d/store2.toml")
	p.node.Run("ramswap-client remove store2")
	same()
	expect(t, p.node, "ramswap-client add - <<END\n"+section+"\nEND", 0, "store2: swap is on")
	expect(t, p.node, "cat /sys/block/dm-*/dm/uuid", 0, "(?m)~$")
	t.Log(expect(t, p.node, "ramswap-client status && ramswap-client doctor && lsblk", 0, "store1 .* active", "store2 .* active"))
	intact(t, witness)
	p.node.Run("ramswap-client down")
	p.awaitOutput(p.node, layersLeft, "")
}

// marked counts the witness's pages that can be recognised on the raw disks.
func (p pair) marked(witness *rig.Witness, area string) int {
	count, err := strconv.Atoi(p.node.Run(fmt.Sprintf(`for disk in /dev/disk/by-id/ramswap-%s*; do dd if=$disk bs=1M iflag=direct status=none; done |
		{ LC_ALL=C grep -zaoF %s || true; } | tr -dc '\0' | wc -c`, area, witness.Marker())))
	if err != nil {
		p.T.Fatalf("%v", err)
	}
	return count
}

func (p pair) marker(t *testing.T) {
	search := func(area string, copies int, encrypted bool) {
		t.Helper()
		witness := p.pagesOverTheirLimit()
		found := p.marked(witness, area)
		if t.Logf("%s, encrypted %t: the marker is on the disks %d times", area, encrypted, found); encrypted && found > 0 || !encrypted && found < copies*swappedMiB*256 {
			t.Error("that is wrong")
		}
		witness.LiftLimit()
		intact(t, witness)
	}
	for _, encrypt := range []bool{false, true} {
		p.mirror(encrypt)
		search("safe", 2, encrypt)
	}
	expect(t, p.node, "dmsetup table --showkeys ramswap-safe; grep -c ramswap /proc/keys || true", 0, " crypt aes-xts-plain64 :64:logon:ramswap:\\S+ .*\n0$")
	// All but the first bytes of a swap header are the same every time, so only a new key changes its last.
	const header = "dd if=/dev/disk/by-id/ramswap-safe@1 bs=4096 count=1 iflag=direct status=none | tail -c 16 | od -An -tx1"
	before := p.node.Run(header)
	if p.mirror(true); p.node.Run(header) == before {
		t.Error("the key was used again")
	}

	p.node.Run("ramswap-client remove safe")
	p.node.Run(fmt.Sprintf("ramswap-client add - <<END\n%s\nEND", p.store.Run("ramswap-target client-config node1")))
	p.node.Run("ramswap-client down store2")
	search("store1", 1, true)
	witness := p.pagesInSwap()
	p.node.Run("systemctl restart ramswap@store1")
	p.store.PullCable()
	p.node.AwaitState("store1", "stalled")
	p.store.PlugCable()
	p.node.AwaitState("store1", "active")
	t.Log(expect(t, p.node, "ramswap-client status || true; ramswap-client down", 0, "encrypted +active"))
	intact(t, witness)
	expect(t, p.node, "echo 'encrypt = false' >>/etc/ramswap/client.d/store1.toml; "+layersLeft, 0, "^$")
}

func (p pair) drainCopies(t *testing.T) {
	p.resizeCopies(largeMirrorMiB, largeMirrorMiB)
	p.mirror(true)
	witness, ballast := p.pagesThatDoNotFit()
	same := p.sameMirror(t)
	expect(t, p.store, "ramswap-target drain", 0, "node1: has left")
	p.awaitCopies("missing whole")
	t.Log(expect(t, p.node, "! ramswap-client status; ramswap-client doctor; ramswap-client metrics | grep copy_", 0,
		"no whole copy on store1: the target has drained", `copy="store1",state="missing"} 1`))
	t.Log(expect(t, p.store2, "ramswap-target drain", 1, "only whole copy"))
	p.paceFills(2000)
	p.store.Run("ramswap-target resume")
	p.awaitOutput(p.store2, "ramswap-target status | grep -c 'is making another'", "1")
	expect(t, p.store2, "ramswap-target drain", 0)
	p.awaitCopies("whole missing")
	same()

	// With no other copy to be had, pages that fit go home.
	ballast.Stop()
	expect(t, p.store, "ramswap-target drain", 0, "node1: has left")
	intact(t, witness)
	p.store2.Run("ramswap-target resume")
	p.awaitCopies("missing whole")
	p.store.Run("ramswap-target resume")
	p.awaitCopies("whole whole")
}

// pullCopies has I/O under way, with which a Soft-RoCE connection on Linux 6.1 mostly dies with no error.
func (p pair) pullCopies(t *testing.T) {
	p.mirror(false)
	same, log := p.sameMirror(t), logSince(p.node)
	witness := p.filled(thrashing)
	p.requireDrop(t, witness, "store2's cable", p.store2.PullCable)
	p.store2.PlugCable()
	p.awaitCopies("whole whole")

	// As behind a router, nothing tells the client that a connect is in vain.
	if !p.onInfiniBand() {
		p.node.Run("ip neighbour change 192.0.2.1 dev eth1 nud permanent")
	}
	p.requireDrop(t, witness, "store1's cable, with its hardware address fixed", p.store.PullCable)
	p.store.PlugCable()
	witness.LiftLimit()
	intact(t, witness)
	p.awaitCopies("whole whole")
	t.Log(p.node.Run(log + " -u ramswap@safe -o short-monotonic --no-hostname | cut -c -130"))
	same()
}

func (p pair) secondCrash(t *testing.T) {
	p.resizeCopies(mirrorMiB, mirrorMiB) // for two witnesses
	p.mirror(false)
	survivor, victim, same := p.pagesInSwap(), p.pagesInSwap(), p.sameMirror(t)
	p.paceFills(200)
	p.store.Reset()
	p.awaitCopies("missing whole")
	intact(t, survivor)
	p.awaitCopies("filling whole")
	same()
	p.store2.Reset()
	p.awaitLostMirror(t, victim)
}

func (p pair) upgradeMirror(t *testing.T) {
	p.mirror(true)
	witness, same := p.pagesOverTheirLimit(), p.sameMirror(t)
	p.node.InstallFile(p.Package("ramswap-client"))
	p.store.InstallFile(p.Package("ramswap-target"))
	p.awaitCopies("whole whole")
	expect(t, p.node, "readlink /proc/$(pgrep -f '^/usr/sbin/ramswap-client hook own safe')/exe", 0, `^/usr/sbin/ramswap-client$`)
	expect(t, p.node, "dpkg --remove ramswap-client", 1, "safe stays on")

	// A new owner finds a copy dead, and later one that is being filled.
	p.node.Run("systemctl stop ramswap@safe")
	p.store.PullCable()
	p.node.Run("systemctl start ramswap@safe")
	p.awaitCopies("missing whole")
	p.paceFills(1000)
	p.store.PlugCable()
	p.awaitCopies("filling whole")
	p.node.Run("systemctl kill -s KILL ramswap@safe")
	p.awaitCopies("whole whole")
	p.store2.Run("ramswap-target drain")
	same()
	witness.LiftLimit()
	intact(t, witness)

	// Down ends a fill, too.
	witness = p.pagesInSwap()
	p.paceFills(900)
	p.store2.Run("ramswap-target resume")
	p.awaitCopies("whole filling")
	expect(t, p.node, "ramswap-client down &>/dev/null; "+layersLeft, 0, "^$")
	intact(t, witness)
	for _, store := range p.stores() {
		p.Await("the key to go", time.Minute, func() bool { return store.TargetClient("node1").State == "ready" })
	}
}

func (p pair) besideMdadm(t *testing.T) {
	p.node.Run("ramswap-client down; systemctl stop mdmonitor")
	log := logSince(p.node)
	p.mirror(false)
	expect(t, p.node, `udevadm trigger --settle /sys/block/md_ramswap*; udevadm info /sys/block/md_ramswap* | grep -c ID_FS_ || true
		`+log+` | grep -ci 'MD array monitor' || true`, 0, "^0\n0$")

	p.node.Run(`for n in 0 1; do truncate -s 16M /var/tmp/leg$n; losetup /dev/loop$n /var/tmp/leg$n; done
		mdadm --create /dev/md0 --run --assume-clean --metadata=1.2 --level=1 --raid-devices=2 /dev/loop[01]; udevadm settle`)
	const theirs = "mdadm --detail /dev/md0 | grep -E 'State :|Devices'; cat /proc/sys/dev/raid/*; udevadm info /dev/md0 | grep -c MD_UUID"
	before := p.node.Run(theirs)
	witness, same := p.pagesInSwap(), p.sameMirror(t)
	log = logSince(p.node)
	t.Log(p.node.Run(`/usr/share/mdadm/checkarray --all || true; /usr/share/mdadm/mdcheck; mdadm --assemble --scan || true
		mknod /dev/ours b $(tr : ' ' </sys/block/md_ramswap*/dev); ! mdadm --stop /dev/ours; rm /dev/ours
		mdadm --examine --scan; mdadm --detail --scan; cat /proc/mdstat`))
	expect(t, p.node, log+" -k | grep -E 'check of RAID' | grep -o 'md[0_].*' | sort -u", 0, "^md0$")
	p.awaitCopies("whole whole")

	// Even a copy that someone takes out by hand comes back.
	p.node.Run("echo faulty >/sys/block/md_ramswap*/md/dev-$(basename $(readlink /dev/mapper/ramswap-safe@2))/state")
	p.awaitOutput(p.node, log+" -u ramswap@safe | grep -c '^filling the copy on store2'", "1")
	p.awaitCopies("whole whole")
	same()
	intact(t, witness)
	expect(t, p.node, "ramswap-client down &>/dev/null; "+layersLeft, 0, "^$")
	if after := p.node.Run(theirs); after != before {
		t.Errorf("the host's array was\n%s\nand is\n%s", before, after)
	}
}

func (p pair) unequalDisks(t *testing.T) {
	p.resizeCopies(largeMirrorMiB, 32)
	p.mirror(false)
	t.Log(expect(t, p.node, "ramswap-client status", 0, "safe +mirror +active +32", "store1: only 32 MiB of its 80 MiB is used"))

	// The smaller disk comes late, and under pages that cannot come back.
	p.node.Run("ramswap-client down")
	p.store2.Run("ramswap-target drain")
	p.node.Run("ramswap-client up")
	witness, ballast := p.pagesThatDoNotFit()
	same := p.sameMirror(t)
	p.store2.Run("ramswap-target resume")
	p.awaitOutput(p.node, "{ ramswap-client status || true; } | grep -c 'its disk has 32 MiB, and the swap was made with 80 MiB'", "1")
	same()
	ballast.Stop()
	if swap := p.awaitCopies("whole whole"); swap.Mirror.Copies[0].SizeBytes != 32<<20 {
		t.Errorf("got %+v", swap.Mirror)
	}
	intact(t, witness)
}

func (p pair) bootMirror(t *testing.T) {
	p.mirror(true)
	witness := p.filled(checkedAtStop)
	p.powerOffInTime(t)
	witness.RequireIntactAtStop()
	p.awaitLogout()

	// It boots with the first target that answers.
	p.store.PullCable()
	p.node.PowerOn()
	lastShutdown := func() string {
		return "journalctl -b -1 -o cat | sed -n '/^Started " + witness.Unit() + `/,$p' |
			grep -E '^(Stopped witness|swapoff|deleted|lost|md: md_ramswap.* stopped|Stopping systemd-networkd.service)' | cut -c -70`
	}
	t.Log(expect(t, p.node, lastShutdown(), 0, `^Stopped witness.*\nswapoff: .*\nmd: .* stopped.\n(deleted the remote port .*\n){2}Stopping .*$`))
	p.awaitCopies("missing whole")
	p.store.PlugCable()
	p.awaitCopies("whole whole")
	intact(t, p.pagesInSwap())

	witness = p.pagesOverTheirLimit()
	p.store.PullCable()
	p.store2.PullCable()
	p.powerOffInTime(t)
	p.node.PowerOn()
	t.Log(expect(t, p.node, lastShutdown(), 0, `swapoff: .*\nmd: .* stopped\.`))
	p.node.AwaitState("safe", "waiting")
	expect(t, p.node, "systemctl is-system-running --wait; ramswap-client status", 1, "^running")
	p.store.PlugCable()
	p.store2.PlugCable()
	p.awaitCopies("whole whole")
}

func (p pair) killMirror(t *testing.T) {
	p.mirror(true)
	p.node.Put(p.Build("cmd/ramswap-client", "sabotage_kill"), "/usr/local/bin/doomed")
	const dropIn = "/run/systemd/system/ramswap@safe.service.d"
	p.node.Run("mkdir " + dropIn + `; printf '[Service]\nEnvironment=RAMSWAP_KILL_AT=` + countdown +
		`\nRestartSec=0\nExecStart=\nExecStart=/usr/local/bin/doomed hook own safe\n' >` + dropIn + `/doomed.conf
		systemctl daemon-reload; systemctl restart ramswap@safe`)
	const stack = "grep -c ^/dev /proc/swaps || true; ls /sys/class/srp_remote_ports | wc -l; ls /sys/block | grep -cE '^(dm-|md_)' || true"
	want, kills := map[string]string{"down": "0\n0\n0", "up": "1\n2\n4"}, 0
	// The plain swap's test takes every step. Most are the same here, so this takes every third.
	for step, killed := 0, true; killed; step += 3 {
		killed = false
		for _, verb := range []string{"down", "up"} {
			where, _ := killedAt(p.node, step, "ramswap-client "+verb, "ramswap-client "+verb+" &>/dev/null")
			if verb == "up" {
				p.awaitCopies("whole whole")
			}
			if got := p.node.Run(stack); got != want[verb] {
				t.Fatalf("%s, %s: the client has\n%s\nwant\n%s", verb, where, got, want[verb])
			}
			if where != "" {
				killed, kills = true, kills+1
				t.Logf("%s: %s", verb, where)
			}
		}
	}
	if t.Logf("killed at %d steps", kills); kills < 15 {
		t.Error("the kills have stopped working")
	}
	intact(t, p.pagesInSwap())
}
