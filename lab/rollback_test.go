//go:build lab

package lab

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"ramswap/internal/client"
	"ramswap/lab/internal/rig"
)

// neverWrong has a witness read from a disk that has changed, before the client can have noticed.
func (p pair) neverWrong(t *testing.T, witness *rig.Witness) {
	t.Helper()
	witness.StartCheck()
	found := witness.AwaitCheck()
	if t.Log(found); found.Wrong != 0 || found.SIGBUS < swappedMiB*256 {
		t.Fatal("the pages that were in swap must all give SIGBUS")
	}
	swap := p.node.AwaitSwap("store1", "lost", func(s client.Swap) bool { return s.LastLoss != nil })
	if p.ownersLog(t); swap.LastLoss.Cause != "disk-changed" {
		t.Errorf("lost %+v", swap.LastLoss)
	}
}

// snapshotTheTarget lets it run on until the next pulse, as a snapshot that is rolled back sooner may go unseen.
func (p pair) snapshotTheTarget() {
	const pulse = "od -An -j112 -N8 -tu8 /run/ramswap/client/store1*.stamp"
	p.store.Snapshot()
	// The first to be confirmed may have landed before the snapshot.
	p.node.Run(`for _ in 1 2; do last=$(` + pulse + `); while [ "$(` + pulse + `)" = "$last" ]; do sleep 0.3; done; done`)
}

func (p pair) targetRollback(t *testing.T) {
	p.snapshotTheTarget()
	witness := p.pagesInSwap()
	p.store.Rollback()
	p.neverWrong(t, witness)
	p.node.AwaitState("store1", "active")
}

// rollbackAheadOfTheStamp stops the owner, so that no stamp follows the only writes since the snapshot.
func (p pair) rollbackAheadOfTheStamp(t *testing.T) {
	p.snapshotTheTarget()
	p.node.Run("systemctl kill -s STOP ramswap@store1")
	witness := p.pagesInSwap()
	p.store.Rollback()
	p.node.Run("systemctl kill -s CONT ramswap@store1")
	p.neverWrong(t, witness)
}

func (p pair) clientRollback(t *testing.T) {
	p.resize(tightMiB)
	witness := p.pagesInSwap()
	p.node.Snapshot()
	// The same swapon goes on, and gives so many slots to other pages that some must be the same.
	witness.Stop()
	const otherMiB = tightMiB - swappedMiB/2
	group := "/sys/fs/cgroup/system.slice/" + p.filled(rig.Load{MiB: otherMiB}).Unit()
	p.awaitOutput(p.node, fmt.Sprintf(`cd %s; { echo 1G >memory.reclaim; } 2>/dev/null || true
		echo $(($(<memory.swap.current) >= %d)); grep writeback memory.stat`, group, otherMiB<<20), "1\nfile_writeback 0")
	p.node.Rollback()
	p.neverWrong(t, witness)
	p.node.AwaitState("store1", "active")
}

func (p pair) harmlessRollback(t *testing.T) {
	witness, same := p.pagesInSwap(), p.sameSwap(t)
	p.Sleep(3 * time.Second)
	p.store.Snapshot()
	p.Sleep(6 * time.Second)
	p.store.Rollback()
	// Writes that the target never answered are sent again, so they are not lost.
	latecomer := p.node.StartWitness(29, 24)
	p.node.AwaitState("store1", "stalled")
	latecomer.AwaitFilled(0)
	intact(t, witness)
	same()
}

// clone boots a copy of the client, with its MAC and its config, beside the running original.
func (p pair) clone(t *testing.T) {
	twin := p.addClient()
	witness, same := p.pagesInSwap(), p.sameSwap(t)
	expect(t, twin, takeNode1sPort, 0, p.port("node1"))
	twin.Try("ramswap-client add --timeout 0 - <<END\n" + p.store.Run("ramswap-target client-config --encrypt=false node1") + "\nEND")
	swap := twin.AwaitSwap("store1", "kept out", func(s client.Swap) bool { return s.Cause == "identity-shared" || s.State == "active" })
	if t.Log(swap.Reason); swap.State == "active" {
		twin.StartWitness(64, 24).AwaitFilled(0)
	}
	intact(t, witness)
	same()
	p.awaitAtTarget("in-use")
}

// lateWrite has a write wait on the target, behind a key that its frozen root cannot record, until after a reconnect.
func (p pair) lateWrite(t *testing.T) {
	witness, disk := p.pagesInSwap(), swapDisk(p.node)
	lastPage := fmt.Sprintf("of=/dev/%s bs=4096 seek=%d conv=sync oflag=direct status=none", disk, usualLentMiB<<8-1)
	log := logSince(p.node)
	p.store.Run("fsfreeze --freeze /")
	p.node.Run("sg_persist --no-inquiry --out --register-ignore --param-sark=" + hex(p.port("node1")) + " /dev/" + disk + " &>/dev/null &\n" +
		"sleep 1; { echo old | dd " + lastPage + "; } &>/dev/null &")
	p.awaitOutput(p.node, log+" -k | grep -c -m 1 'reconnect succeeded'", "1")
	p.node.Run("echo new | dd " + lastPage)
	p.Sleep(3 * time.Second)
	expect(t, p.node, "ramswap-client status", 1, "stalled")
	p.store.Run("fsfreeze --unfreeze /")
	p.node.AwaitState("store1", "active")
	expect(t, p.node, fmt.Sprintf("dd if=/dev/%s bs=4096 skip=%d iflag=direct status=none | tr -d '\\0'", disk, usualLentMiB<<8-1), 0, "^new$")
	intact(t, witness)
}

// stampGaps measures the window in which a snapshot and its rollback could both fall, unseen.
func (p pair) stampGaps(t *testing.T) {
	p.filled(thrashing)
	var gaps []time.Duration
	for line := range strings.Lines(p.node.Run("for _ in {1..60}; do od -An -v -N104 -w104 -td8 --endian=big /run/ramswap/client/store1.stamp; sleep 0.2; done")) {
		// The ledger has a queue's number, and then stamps of four words, the last of which is the time.
		words := strings.Fields(line)
		one, _ := strconv.ParseInt(words[4], 10, 64)
		other, _ := strconv.ParseInt(words[8], 10, 64)
		gaps = append(gaps, time.Duration(one-other).Abs())
	}
	slices.Sort(gaps)
	if gaps = slices.Compact(gaps); len(gaps) < 10 {
		t.Fatalf("the stamps do not follow the writes: %v", gaps)
	}
	t.Logf("of %d gaps between stamps, the median was %s and the longest %s", len(gaps), gaps[len(gaps)/2], gaps[len(gaps)-1])
}
