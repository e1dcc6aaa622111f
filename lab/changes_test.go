//go:build lab

package lab

import (
	"fmt"
	"regexp"
	"testing"
	"time"

	"ramswap/internal/client"
	"ramswap/lab/internal/rig"
)

const longestFault = 5 * time.Second

// lendFromStore2 has it lend a disk that the client does not know of yet, and returns its section for the client.
func (p pair) lendFromStore2(mib int, flags string) string {
	p.store2.Run(fmt.Sprintf("%s; ramswap-target add node1 %s %dMiB", p.store2.Init("ramswap-target"), p.port("node1"), mib))
	return "<<END\n" + p.store2.Run("ramswap-target client-config "+flags+" node1") + "\nEND"
}

// awaitSize allows for the header of each area.
func (p pair) awaitSize(name string, mib int) {
	p.T.Helper()
	p.node.AwaitSwap(name, fmt.Sprintf("active with %d MiB", mib), func(swap client.Swap) bool {
		return swap.State == "active" && swap.Cause == "" && (swap.SizeBytes+1<<19)>>20 == int64(mib)
	})
}

// neverOff returns a check that no page has been lost, and no swap has come on afresh.
func (p pair) neverOff(t *testing.T) func() {
	log := logSince(p.node)
	return func() {
		t.Helper()
		expect(t, p.node, log+" | grep -E '^(swapon|swapoff|draining|lost):|error on swap-device' || true", 0, "^$")
	}
}

// growMirrorMoveShrink begins on store1 alone, and ends on a third target alone.
func (p pair) growMirrorMoveShrink(t *testing.T) {
	const grownMiB, shrunkMiB = oversizeSwapMiB + 16, oversizeSwapMiB - 16
	p.lend(oversizeSwapMiB, false)
	store2 := p.lendFromStore2(grownMiB, "--encrypt=false")
	witness, same := p.oversize(), p.neverOff(t)
	step := func(name string, run func(*testing.T)) {
		p.chapter(t, name, func(t *testing.T) {
			run(t)
			p.awaitPaging(witness)
			if t.Logf("the longest wait so far is %s", witness.LongestWait()); witness.LongestWait() > longestFault {
				t.Errorf("that is over %s", longestFault)
			}
		})
	}
	step("grow", func(t *testing.T) {
		t.Log(expect(t, p.store, fmt.Sprintf("ramswap-target set node1 --size %dMiB", grownMiB), 0, "16 MiB"))
		p.awaitSize("store1", grownMiB)
	})
	step("mirror", func(t *testing.T) {
		t.Log(expect(t, p.node, "ramswap-client add --copy-of store1 --mirror safe - "+store2, 0, "filling the copy on store2"))
		t.Log(expect(t, p.node, "ramswap-client status; ls /dev/mapper; systemctl is-active ramswap@safe", 0, "safe +mirror +active", "(?m)^ramswap-safe$"))
	})
	step("move", func(t *testing.T) {
		p.store3().Run(fmt.Sprintf("%s; ramswap-target add node1 %s %dMiB", p.store3().Init("ramswap-target"), p.port("node1"), grownMiB))
		t.Log(p.store3().Run("ramswap-target client-config --encrypt=false node1 | ssh node1 ramswap-client move --name store3 store1 -"))
		p.awaitAtTarget("ready")
		p.store.Crash()
	})
	step("unmirror", func(t *testing.T) {
		t.Log(expect(t, p.node, "ramswap-client remove store2; ramswap-client status", 0, "store3 +\\S+ +active"))
		p.store2.Run("ramswap-target remove node1")
	})
	step("a size that does not fit", func(t *testing.T) {
		t.Log(expect(t, p.store3(), "ramswap-target set node1 --size 16MiB", 2, "do not fit"))
		p.awaitSize("store3", grownMiB)
	})
	step("shrink", func(t *testing.T) {
		t.Log(p.store3().Run(fmt.Sprintf("ramswap-target set node1 --size %dMiB", shrunkMiB)))
		p.awaitSize("store3", shrunkMiB)
		if lent := p.store3().TargetClient("node1").SizeBytes; lent != shrunkMiB<<20 {
			t.Errorf("the target lends %d", lent)
		}
	})
	oversizeIntact(t, witness)
	same()
	t.Log(p.node.Run("lsblk; ramswap-client doctor; ramswap-client down"))
	p.awaitOutput(p.node, layersLeft, "")
}

// manageFromStore3 leaves InfiniBand a subnet manager when store1 is retired.
func (p pair) manageFromStore3() {
	if p.onInfiniBand() {
		p.store.Run("systemctl disable --now " + p.store.Ports[0].Manager())
		p.store3().Ports[0].RunManager()
	}
}

func (p pair) store3() *rig.Guest { return p.Guests[3] }

// changesWithKills takes an encrypted swap through each change, and kills its owner every few seconds meanwhile.
func (p pair) changesWithKills(t *testing.T) {
	p.lend(48, true)
	store2 := p.lendFromStore2(40, "")
	witness, same := p.filled(thrashing), p.neverOff(t)
	files := p.node.Run("cat /etc/ramswap/client.d/[^_]*")
	t.Log(expect(t, p.node, "ramswap-client move store1 - "+store2, 2, "the disk on store2 has 40 MiB"))
	t.Log(expect(t, p.node, "ramswap-client move store1 - "+regexp.MustCompile(`initiator_ext.*`).ReplaceAllString(store2, ""), 2, "store2 has no disk for this host"))
	both := regexp.MustCompile(`(?m)^(port|address) = (.*)$`)
	second := both.FindStringSubmatch(store2)[2]
	t.Log(expect(t, p.node, "ramswap-client add - <<END\n"+both.ReplaceAllString(files, "$1 = [$2, "+second+"]")+"\nEND", 2, "lead to different disks"))
	if now := p.node.Run("cat /etc/ramswap/client.d/[^_]*"); now != files {
		t.Fatalf("the config has become\n%s", now)
	}

	p.node.Run(`systemd-run -q -u killer bash -c 'while sleep $((6 + RANDOM % 6)).$RANDOM; do pkill -KILL -f "hook ow[n] "; done'`)
	p.store.Run("ramswap-target set node1 --size 64MiB")
	p.awaitSize("store1", 64)
	p.store2.Run("ramswap-target set node1 --size 64MiB")
	p.node.Try("timeout -s KILL 20 ramswap-client move store1 - " + store2)
	p.awaitSize("store2", 64)
	p.awaitAtTarget("ready")
	p.store2.Try("timeout -s KILL 5 ramswap-target set node1 --size 44MiB")
	p.awaitSize("store2", 44)
	p.node.Run("systemctl stop killer")
	// A change is refused until the owner is back from the last kill.
	p.awaitSize("store2", 44)
	p.awaitOutput(p.store2, "ls /sys/kernel/config/target/core/*/ | grep -c ramswap-", "1")

	// A new copy, and the same one after an outage, must have the hole that the shrink has left.
	p.node.Run("ramswap-client add --copy-of store2 - <<END\n" + files + "\nEND")
	p.requireDrop(t, witness, "store2's cable is out", p.store2.PullCable)
	p.store2.PlugCable()
	p.awaitCopies("whole whole")
	// apply only begins the shrink, and an add of the same size waits for its end.
	p.store.Run(`sed -i 's/^size = .*/size = "40MiB"/' /etc/ramswap/target.d/node1.toml; ramswap-target apply`)
	t.Log(p.store.Run(fmt.Sprintf("ramswap-target add node1 %s 40MiB", p.port("node1"))))
	if lent := p.store.TargetClient("node1"); lent.Resize != nil || lent.SizeBytes != 40<<20 {
		t.Errorf("add has returned with %+v", lent)
	}
	p.awaitCopies("whole whole")
	p.awaitSize("store2-mirror", 40)
	witness.LiftLimit()
	intact(t, witness)
	same()
	p.node.Reboot()
	p.node.Run("true")
	p.awaitCopies("whole whole")
	p.awaitSize("store2-mirror", 40)
}
