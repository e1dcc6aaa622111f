//go:build lab

package lab

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"ramswap/internal/client"
	"ramswap/lab/internal/rig"
)

const failoverWithin = 10 * time.Second

// layTwoCables gives each host a second port, on a network of its own.
func (p pair) layTwoCables() {
	if p.onInfiniBand() {
		p.store.Ports[1].RunManager()
		p.awaitOutput(p.node, "cat /sys/class/infiniband/*/ports/*/state | xargs", "4: ACTIVE 4: ACTIVE")
		return
	}
	for _, g := range []*rig.Guest{p.store, p.node} {
		g.Run(fmt.Sprintf(`printf '[Match]\nName=eth2\n[Network]\nAddress=%s/24\nLinkLocalAddressing=no\n' >/etc/systemd/network/05-second.network
networkctl reload; %[2]s init --soft-roce eth1; %[2]s init --soft-roce eth2`, g.SecondAddress(), program(g)))
		p.awaitOutput(g, "ip -o -4 address show eth2 | wc -l", "1")
	}
}

// lendOnEveryPort types no more than for one cable.
func (p pair) lendOnEveryPort(mib int, flags string) {
	p.store.Run(fmt.Sprintf("ssh node1 ramswap-client id | ramswap-target add node1 - %dMiB", mib))
	p.T.Logf("%s", p.store.Run("ramswap-target client-config "+flags+" node1 | tee /dev/stderr | ssh node1 ramswap-client add --timeout 3min -"))
}

// awaitPaths takes their states in alphabetical order, and returns the active one.
func (p pair) awaitPaths(states string) (active client.Path) {
	p.T.Helper()
	p.node.AwaitSwap("store1", "on the paths "+states, func(swap client.Swap) bool {
		var found []string
		for _, path := range swap.Paths {
			if found = append(found, path.State); path.State == "active" {
				active = path
			}
		}
		slices.Sort(found)
		return strings.Join(found, " ") == states
	})
	return active
}

// cableOf says which of the two a path takes at the target.
func (p pair) cableOf(path client.Path) int {
	if strings.HasPrefix(path.Target, p.store.SecondAddress()) || p.onInfiniBand() && path.Target == p.store.Ports[1].GUID {
		return 1
	}
	return 0
}

// failOver pulls a cable under a witness that pages, and requires that it goes on soon, with nothing held.
func (p pair) failOver(t *testing.T, witness *rig.Witness, g *rig.Guest, cable int) {
	t.Helper()
	log := logSince(p.node)
	p.awaitPaging(witness)
	g.SetCable(cable, false)
	p.Sleep(failoverWithin)
	p.awaitPaging(witness)
	lines := expect(t, p.node, log+" -u ramswap@store1", 0, "goes on over another path")
	if t.Logf("%s's cable %d: the longest wait so far is %s\n%s", g.Name, cable+1, witness.LongestWait(), lines); witness.LongestWait() > failoverWithin {
		t.Errorf("that is over %s", failoverWithin)
	}
	if strings.Contains(lines, "holding the workload") || strings.Contains(lines, "stalled") {
		t.Error("a failover must hold nothing")
	}
}

func (p pair) eachCableThenBoth(t *testing.T) {
	p.lendOnEveryPort(oversizeSwapMiB, "--encrypt=false")
	first := p.cableOf(p.awaitPaths("active standby"))
	t.Log(expect(t, p.node, "ramswap-client status", 0, "from .* active", "from .* standby"))
	witness, same := p.oversize(), p.sameMirror(t)
	for turn, g := range []*rig.Guest{p.node, p.store} {
		cable := (first + turn) % 2
		p.failOver(t, witness, g, cable)
		if p.cableOf(p.awaitPaths("active missing")) == cable {
			t.Fatal("the active path is on the cable that is out")
		}
		g.SetCable(cable, true)
		p.awaitPaths("active standby")
	}

	if swap := p.node.ClientStatus().Swaps[0]; swap.Failovers != 2 || swap.Stalls != 0 {
		t.Errorf("two failovers must be counted, and no stall: %+v", swap)
	}

	// Only the spare's cable comes back, so that needs a new login with no memory free.
	p.store.SetCable(0, false)
	p.store.SetCable(1, false)
	p.node.AwaitState("store1", "stalled")
	p.Sleep(15 * time.Second)
	p.store.SetCable(1-first, true)
	p.awaitPaging(witness)
	p.store.SetCable(first, true)
	p.awaitPaths("active standby")
	oversizeIntact(t, witness)
	same()
	p.node.Run("ramswap-client down")
	p.awaitOutput(p.node, layersLeft, "")
	p.awaitAtTarget("ready")
}

// twoPathsFromOnePort also adds and removes paths under load.
func (p pair) twoPathsFromOnePort(t *testing.T) {
	p.awaitOutput(p.store, "cat /sys/class/infiniband/*/ports/*/state | xargs", "4: ACTIVE 4: ACTIVE")
	p.lendOnEveryPort(mirrorMiB, "--via "+p.store.Ports[0].GUID)
	witness, same := p.filled(thrashing), p.neverOff(t)
	configure := func(flags string) {
		t.Log(p.store.Run("ramswap-target client-config " + flags + " node1 | ssh node1 ramswap-client add -"))
	}
	// The first session was alone, so the target would retry its writes for longer than a failover may take.
	configure("--via " + p.store.Ports[1].GUID)
	p.Await("the move", time.Minute, func() bool { return p.cableOf(p.awaitPaths("active")) == 1 })
	configure("")
	p.awaitPaths("active standby")
	// The queue then lies on a volume, under an array.
	p.store.Run(fmt.Sprintf("ramswap-target set node1 --size %dMiB", mirrorMiB+8))
	p.awaitSize("store1", mirrorMiB+8)
	p.awaitPaths("active standby")
	p.failOver(t, witness, p.store, 1)
	p.store.SetCable(1, true)
	p.awaitPaths("active standby")
	log := logSince(p.node)
	// An owner that is killed as it drains the queue leaves that suspended.
	p.node.Run("systemctl kill -s STOP ramswap@store1; dmsetup suspend --noflush --nolockfs --noudevsync " +
		"$(dmsetup table | grep queue_if_no_path | cut -d: -f1); systemctl kill -s KILL ramswap@store1")
	p.awaitOutput(p.node, log+" -u ramswap@store1 | grep -c 'stands by'", "1")
	// One that is killed in a move leaves a table loaded, which must never come into use.
	p.node.Run(`queue=$(dmsetup table | grep queue_if_no_path | cut -d: -f1)
		dmsetup load $queue --table "$(dmsetup table $queue | sed 's/3 queue_if_no_path/2/')"`)
	for _, cable := range []int{1, 0, 1, 0} {
		configure("--via " + p.store.Ports[cable].GUID)
		p.awaitPaging(witness)
	}
	configure("")
	p.awaitPaths("active standby")
	configure("--via " + p.store.Ports[1].GUID)
	if active := p.awaitPaths("active"); p.cableOf(active) != 1 {
		t.Errorf("the swap is on %+v", active)
	}
	p.awaitOutput(p.node, "ls /sys/class/srp_host | wc -l", "1")
	witness.LiftLimit()
	intact(t, witness)
	same()
}

// lateWriteOnADeadPath returns what a page holds that is written over the dead path, late, and then over the other.
// The target writes each change of keys to a file. One that finds a full pipe there waits, and so does the write behind it.
// That carries its data, as the target could fetch none over the dead path.
func (p pair) lateWriteOnADeadPath(t *testing.T) string {
	p.node.Run("systemctl set-property --runtime user.slice MemorySwapMax=0") // this shell must not wait for the dead path
	p.lendOnEveryPort(mirrorMiB, "--encrypt=false")
	p.node.Run("ramswap-client down; echo 'immediate_data = true' >>/etc/ramswap/client.d/store1.toml; ramswap-client up")
	active := p.awaitPaths("active standby")
	witness, dead, log := p.pagesInSwap(), swapDisk(p.node), logSince(p.node)
	lastPage := func(disk string) string {
		return fmt.Sprintf("dd of=/dev/%s bs=4096 seek=%d conv=sync oflag=direct status=none", disk, mirrorMiB<<8-1)
	}
	movedOn := func() bool { return p.node.Run(log+" -u ramswap@store1 | grep -c 'over another path' || true") != "0" }
	// Nothing else may use the path, or reset it, until the write is on it.
	p.node.Run("pkill -STOP -x witness; sync; echo 1 >/proc/sys/vm/drop_caches; sg_persist -V; dd --version; pgrep -x witness\n" +
		"until grep -q ' 0 *0$' /sys/block/" + dead + "/inflight; do sleep .1; done; systemctl kill -s STOP ramswap@store1")
	p.store.Run(`cd $(cat /sys/kernel/config/target/dbroot)/pr; keys=$(echo aptpl_*); mkfifo /full; exec 3<>/full
		head -c 64K /dev/zero >&3; setsid sleep 600 &>/dev/null & ln -f /full $keys`)
	p.node.Run("sg_persist --no-inquiry --out --register-ignore --param-sark=" + hex(active.LocalPort) + " /dev/" + dead + "  &>/dev/null &")
	const blocked = "grep -s pipe_write $(grep -ls core_scsi3 /proc/[0-9]*/stack) /dev/null"
	p.store.Run("until " + blocked + "; do sleep .1; done; rm $(cat /sys/kernel/config/target/dbroot)/pr/aptpl_*")
	p.node.Run("{ echo old | " + lastPage(dead) + "; } &>/dev/null &\n" +
		"until grep -qs submit_bio_wait /proc/$(pgrep -x dd)/stack; do sleep .1; done; sleep 1")
	// An answer that comes over the same cable shows that the write has arrived, and it must still be waiting.
	t.Log(p.node.Run(fmt.Sprintf("sminfo -P %d; pgrep -x dd; cat /sys/block/%s/inflight", p.cableOf(active)+1, dead)))
	p.store.SetCable(p.cableOf(active), false)
	p.node.Run("systemctl kill -s CONT ramswap@store1; pkill -CONT -x witness")

	p.Sleep(failoverWithin)
	early := movedOn()
	if early {
		p.node.Run("echo new | " + lastPage(swapDisk(p.node)))
	}
	p.store.Run(blocked + "; head -c 64K /full >/dev/null")
	if !early {
		p.Await("the failover", time.Minute, movedOn)
		p.node.Run("echo new | " + lastPage(swapDisk(p.node)))
	}
	p.Sleep(3 * time.Second)
	intact(t, witness)
	return p.node.Run(fmt.Sprintf("dd if=/dev/%s bs=4096 skip=%d iflag=direct status=none | tr -d '\\0'", swapDisk(p.node), mirrorMiB<<8-1))
}

func (p pair) lateWriteIsFenced(t *testing.T) {
	if got := p.lateWriteOnADeadPath(t); got != "new" {
		t.Errorf("the page holds %q", got)
	}
	// Nor does the target take a write that only comes now.
	p.store.SetCable(0, true)
	p.store.SetCable(1, true)
	p.awaitPaths("active standby")
	expect(t, p.node, fmt.Sprintf(`spare=$(ls /sys/block | grep ^sd | grep -vx %s); echo old | dd of=/dev/$spare bs=4096 seek=%d conv=sync oflag=direct`,
		swapDisk(p.node), mirrorMiB<<8-1), 1, "Invalid exchange")
}

// lateWriteWithoutFence is a control: if the write did not land late with no fence, the other scenario would prove nothing.
func (p pair) lateWriteWithoutFence(t *testing.T) {
	p.node.Put(p.Build("cmd/ramswap-client", "sabotage_nopathfence"), "/usr/sbin/ramswap-client")
	if got := p.lateWriteOnADeadPath(t); got != "old" {
		t.Errorf("the page holds %q", got)
	}
}
