//go:build lab

package lab

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	"ramswap/internal/client"
	"ramswap/lab/internal/rig"
)

// starvedMirror is a mirror under a witness that keeps the whole client short of memory.
type starvedMirror struct {
	pair
	ballast, witness *rig.Witness
	// same checks that the swap has not been off since before the witness began.
	same func()
}

const starvedMirrorMiB = 64

// starveMirror has the witness keep paging, unless some of it is left for Grow. It encrypts on a Debian 13 client.
func (p pair) starveMirror(t *testing.T, moreMiB int) starvedMirror {
	p.mirror(p.releases.client == rig.Debian13)
	s := starvedMirror{pair: p, same: p.sameMirror(t), ballast: p.ballast(32)}
	s.ballast.AwaitFilled(0)
	s.witness = p.node.Start(rig.Load{MiB: starvedMirrorMiB, MoreMiB: moreMiB, Thrash: moreMiB == 0})
	s.witness.AwaitFilled(0)
	return s
}

func (s starvedMirror) intact(t *testing.T) {
	t.Helper()
	s.ballast.Stop()
	s.witness.AwaitFilled(0)
	t.Log(s.witness.RequireIntact(pagedMiB))
}

func (p pair) bothCablesOfAMirror(t *testing.T) {
	const moreMiB = 32
	p.resizeCopies(starvedMirrorMiB+moreMiB, starvedMirrorMiB+moreMiB) // or RAM and swap together may not hold the grown witness
	s := p.starveMirror(t, moreMiB)
	s.store.PullCable()
	s.store2.PullCable()
	s.node.Grow(s.witness)
	p.Sleep(40 * time.Second) // well past the time in which one copy would be dropped
	if s.witness.Full() {
		t.Fatal("the witness was not allocating")
	}
	s.node.LogInAgain()
	s.node.Run("timeout -s KILL 15 pvs &>/dev/null & wait $!") // LVM must read none of the layers
	s.store.PlugCable()
	s.store2.PlugCable()
	start := p.Now()
	s.awaitMore(s.witness)
	t.Logf("the witness had filled more %s after the cables were back", p.Since(start).Round(time.Second))
	s.intact(t)
	t.Log(expect(t, s.node, "journalctl -o cat -u ramswap@safe | cut -c -120", 0, "stalled", "answers again"))
	s.awaitCopies("whole whole")
	s.same()
}

// crash ends a target, and returns once md goes on without it.
func (s starvedMirror) crash(t *testing.T, store *rig.Guest, states string) {
	t.Helper()
	s.awaitPaging(s.witness)
	s.awaitCopies("whole whole") // a Soft-RoCE connection can die by itself
	s.requireDrop(t, s.witness, store.Name+" crashed", store.Crash)
	s.awaitCopies(states)
}

// readForFills is what the copies have given beyond what the swap asked for. It waits for a quiet moment.
func (s starvedMirror) readForFills() int64 {
	sectors, _ := strconv.ParseInt(s.node.Run(`pkill -STOP witness
		stats=($(grep -l 'ramswap-safe$' /sys/block/dm-*/dm/name) $(grep -l ramswap-safe@ /sys/block/dm-*/dm/name)); stats=(${stats[@]/dm\/name/stat})
		last=; while sleep 2; now=$(awk '{ sum += NR == 1 ? -$3 : $3 } END { print sum }' ${stats[@]}); [ "$now" != "$last" ]; do last=$now; done
		pkill -CONT witness; echo $now`), 10, 64)
	return sectors * 512
}

// aTargetOfAMirrorCrashes takes the subnet manager with it, on InfiniBand.
func (p pair) aTargetOfAMirrorCrashes(t *testing.T) {
	p.mirror(false)
	same := p.sameMirror(t)
	witness := p.filled(thrashing)
	p.requireDrop(t, witness, "store1 crashed", p.store.Crash)
	witness.LiftLimit()
	intact(t, witness)
	t.Log(expect(t, p.node, "ramswap-client status", 1, "safe .* degraded", "store1 .* missing", "store2 .* whole"))
	same()
}

func (p pair) eachTargetOfAMirrorCrashes(t *testing.T) {
	s := p.starveMirror(t, 0)
	s.crash(t, s.store, "missing whole")
	t.Log(expect(t, s.node, "ramswap-client status", 1, "safe .* degraded", "store1 .* missing", "store2 .* whole"))
	before := s.readForFills()
	s.paceFills(1500)
	s.store.PowerOn()
	s.resting(func() { s.store.Run("true") })
	s.awaitCopies("filling whole")
	start, pulses := p.Now(), s.witness.Pulses()
	s.node.AwaitSwap("safe", "an eighth filled", func(swap client.Swap) bool { return swap.Mirror.Copies[0].FilledBytes >= mirrorMiB<<20/8 })
	t.Log(expect(t, s.node, `awk '{ print "read from store1:", $3 }' $(dirname $(grep -lx ramswap-safe@1 /sys/block/dm-*/dm/name))/../stat; ramswap-client status`,
		1, "read from store1: 0\n", "degraded", `filling, [1-9]\d%`))
	s.paceFills(20000)
	s.awaitCopies("whole whole")
	if t.Logf("the fill took %s, with %d pulses of the witness", p.Since(start).Round(time.Second), s.witness.Pulses()-pulses); s.witness.Pulses() < pulses+3 {
		t.Error("paging must go on meanwhile")
	}
	copied, arrived := s.readForFills()-before, s.store.TargetClient("node1").WrittenBytes
	if t.Logf("%d bytes were copied, and %d arrived with the paging", copied, arrived); copied != mirrorMiB<<20 || arrived < copied {
		t.Errorf("the area has %d", mirrorMiB<<20)
	}
	s.crash(t, s.store2, "whole missing")
	s.resting(func() {
		t.Log(expect(t, s.store, "ramswap-target drain", 1, "only whole copy"))
		s.store.Run("ramswap-target resume") // or the client would leave once its pages fit
		s.awaitOutput(s.node, "ramswap-client status | grep -c 'memory back'", "0")
	})
	s.intact(t)
	s.same()
}

// eachTargetOfAMirrorReboots does not wait for a fill, so the second is asked to go while it has the only whole copy.
func (p pair) eachTargetOfAMirrorReboots(t *testing.T) {
	s := p.starveMirror(t, 0)
	s.paceFills(200)
	t.Logf("store1 shut down in %s", s.store.Reboot())
	s.resting(func() {
		s.store.Run("true")
		s.awaitCopies("filling whole")
		s.awaitOutput(s.store2, shutdownLocks, "0") // it refuses to reboot until it hears of the fill
	})
	s.paceFills(20000)
	s.awaitCopies("filling whole")
	t.Logf("store2 shut down in %s", s.store2.Reboot())
	s.intact(t)
	for _, store := range s.stores() {
		t.Log(expect(t, store, "journalctl -b -1 -o cat -u ramswap-target-drain", 0, "node1: has left"))
	}
	s.same()
}

func (p pair) fillTakesTurns(t *testing.T) {
	const limit, free, resting = "cut -d ' ' -f 1 /sys/block/md_ramswap*/md/sync_speed_max", "104857600", "1001"
	awaitRest := fmt.Sprintf(`timeout 60 sh -c "until %s | grep -qx %s; do sleep 0.3; done"`, limit, resting)
	p.resizeCopies(2*mirrorMiB, 2*mirrorMiB) // for some turns
	p.mirror(false)
	witness, same := p.filled(thrashing), p.sameMirror(t)
	p.store2.Run("ramswap-target drain; ramswap-target resume")
	p.awaitCopies("whole filling")
	p.node.Run(awaitRest)
	p.awaitOutput(p.node, limit, free)
	p.node.Run(awaitRest + "; systemctl kill -s KILL ramswap@safe; systemctl freeze " + witness.Unit())
	p.awaitOutput(p.node, limit, free)
	p.awaitCopies("whole whole")
	p.node.Run("systemctl thaw " + witness.Unit())
	intact(t, witness)
	same()
}

func (p pair) lastCopyLostUnderLoad(t *testing.T) {
	s := p.starveMirror(t, 0)
	s.paceFills(200)
	s.store2.Run("ramswap-target drain; ramswap-target resume")
	s.awaitCopies("whole filling")
	s.awaitPaging(s.witness)
	t.Log(expect(t, s.node, "ramswap-client status", 1, "store2 .* filling"))
	s.store.Reset()
	s.store.Run("true")
	s.node.LogInAgain()
	s.node.AwaitSwap("safe", "lost", func(swap client.Swap) bool { return swap.LastLoss != nil })
	s.ballast.Stop()
	s.awaitLostMirror(t, s.witness)
}
