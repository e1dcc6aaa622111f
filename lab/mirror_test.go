//go:build lab

package lab

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"ramswap/client"
	"ramswap/lab/internal/rig"
)

const mirrorMiB = 448

// TestMirror is one story, since a witness of twice the client's RAM takes minutes to fill.
// The Debian 13 client encrypts too.
func TestMirror(t *testing.T) {
	inBothPairings(t, func(t *testing.T, releases pairing) {
		p := bootTrio(t, releases, rig.Spec{MemoryMiB: smallMiB}, mirrorMiB)
		p.mirror(releases.client == rig.Debian13)
		ram, _ := strconv.Atoi(p.node.Run(`sed -nE 's/MemTotal: *([0-9]+).*/\1/p' /proc/meminfo`))
		s := mirrorStory{trio: p, mib: 2 * (ram>>10 + 1)}
		t.Logf("the client has %d MiB, and the witness takes %d", ram>>10, s.mib)
		s.witness = p.node.Start(rig.Load{MiB: s.mib, Thrash: true, ThrashOn: true})
		p.chapter(t, "both cables are pulled", s.bothCables)
		s.witness.AwaitFilled(0)
		p.chapter(t, "each target is reset", s.resets)
		p.chapter(t, "each target is rebooted", s.reboots)
		p.chapter(t, "the only whole copy is lost", s.lastCopyLost)
	})
}

type mirrorStory struct {
	*trio
	witness *rig.Witness
	mib     int
}

func (s mirrorStory) intact(t *testing.T) {
	t.Helper()
	t.Log(s.witness.RequireIntact(s.mib / 2))
}

func (s mirrorStory) bothCables(t *testing.T) {
	same := s.sameMirror(t)
	s.witness.AwaitFilled(s.mib / 2)
	s.store.PullCable()
	s.store2.PullCable()
	time.Sleep(time.Minute)
	if s.witness.FilledMiB() == s.mib {
		t.Fatal("the witness was not allocating")
	}
	s.store.PlugCable()
	s.store2.PlugCable()
	start, before := time.Now(), s.witness.Pulses()
	s.Await("paging to go on", 4*time.Minute, func() bool { return s.witness.Pulses() > before+2 })
	t.Logf("paging went on %s after the cables were back", time.Since(start).Round(time.Second))
	t.Log(expect(t, s.node, "journalctl -o cat -u ramswap@safe | cut -c -120", 0, "stalled", "answers again"))
	s.witness.AwaitFilled(0)
	s.awaitCopies("whole whole")
	s.intact(t)
	same()
}

// crash ends a target, and returns once md goes on without it.
func (s mirrorStory) crash(t *testing.T, store *rig.Guest, states string) {
	t.Helper()
	s.awaitPaging(s.witness)
	s.awaitCopies("whole whole") // a Soft-RoCE connection can die by itself
	s.requireDrop(t, s.witness, store.Name+" crashed", store.Crash)
	s.awaitCopies(states)
}

// readForFills is what the copies have given beyond what the swap asked for. It waits for a quiet moment.
func (s mirrorStory) readForFills() int64 {
	sectors, _ := strconv.ParseInt(s.node.Run(`pkill -STOP witness; cd /dev/mapper; shopt -s nullglob
		stats=(); for map in ramswap-safe ramswap-safe@*; do stats+=(/sys/block/$(basename $(readlink $map))/stat); done
		last=; while sleep 2; now=$(awk '{ sum += NR == 1 ? -$3 : $3 } END { print sum }' ${stats[@]}); [ "$now" != "$last" ]; do last=$now; done
		pkill -CONT witness; echo $now`), 10, 64)
	return sectors * 512
}

func (s mirrorStory) resets(t *testing.T) {
	same := s.sameMirror(t)
	s.crash(t, s.store, "missing whole")
	t.Log(expect(t, s.node, "ramswap-client status", 1, "safe .* degraded", "store1 .* missing", "store2 .* whole"))
	before := s.readForFills()
	s.store.PowerOn()
	s.awaitCopies("filling whole")
	start, pulses := time.Now(), s.witness.Pulses()
	s.node.AwaitSwap("safe", "an eighth filled", func(swap client.Swap) bool { return swap.Mirror.Copies[0].FilledBytes >= mirrorMiB<<20/8 })
	t.Log(expect(t, s.node, `awk '{ print "read from store1:", $3 }' /sys/block/$(basename $(readlink /dev/mapper/ramswap-safe@1))/stat; ramswap-client status`,
		1, "read from store1: 0\n", "degraded", `filling, [1-9]\d%`))
	s.awaitCopies("whole whole")
	if t.Logf("the fill took %s, with %d pulses of the witness", time.Since(start).Round(time.Second), s.witness.Pulses()-pulses); s.witness.Pulses() < pulses+3 {
		t.Error("paging must go on meanwhile")
	}
	copied, arrived := s.readForFills()-before, s.store.TargetClient("node1").WrittenBytes
	if t.Logf("%d bytes were copied, and %d arrived with the paging", copied, arrived); copied != mirrorMiB<<20 || arrived < copied {
		t.Errorf("the area has %d", mirrorMiB<<20)
	}
	s.crash(t, s.store2, "whole missing")
	s.intact(t)
	t.Log(expect(t, s.store, "ramswap-target drain", 1, "only whole copy"))
	s.store.Run("ramswap-target resume")
	s.store2.PowerOn()
	same()
}

// reboots does not wait for a fill, so each target is asked to go while it has the only whole copy.
func (s mirrorStory) reboots(t *testing.T) {
	same := s.sameMirror(t)
	for i, store := range s.stores() {
		s.awaitCopies("whole whole", []string{"whole filling", "filling whole"}[i])
		store.Run("systemctl reboot --no-block || true")
		start, before := time.Now(), len(store.Console())
		s.Await(store.Name+" to reboot", 15*time.Minute, func() bool { return strings.Contains(store.Console()[before:], "reboot: Restarting system") })
		t.Logf("%s shut down in %s", store.Name, time.Since(start).Round(time.Second))
		store.Reset()
		t.Log(expect(t, store, "journalctl -b -1 -o cat -u ramswap-target-drain", 0, "node1: has left"))
	}
	s.intact(t)
	same()
}

func (s mirrorStory) lastCopyLost(t *testing.T) {
	s.paceFills(200)
	if copyStates(s.node.ClientStatus().Swaps[0]) == "whole whole" {
		s.store2.Run("ramswap-target drain; ramswap-target resume")
	}
	s.awaitCopies("whole filling")
	s.awaitPaging(s.witness)
	t.Log(expect(t, s.node, "ramswap-client status", 1, "store2 .* filling"))
	s.store.Reset()
	s.awaitLostMirror(t, s.witness)
}
