//go:build lab

package lab

import (
	"testing"
	"time"

	"ramswap/client"
	"ramswap/lab/internal/rig"
)

// TestWrongPages has the ways in which a disk can be at its old LUN, and not hold what the client last wrote.
func TestWrongPages(t *testing.T) {
	hosts{}.meet(t,
		event{"the target is rolled back", pair.targetRollback},
		event{"the client is rolled back", pair.clientRollback},
		event{"a rollback with nothing written since", pair.harmlessRollback})
}

// neverWrong checks a witness whose reads are already on their way to a disk that has changed.
func (p pair) neverWrong(t *testing.T, witness *rig.Witness) {
	t.Helper()
	witness.StartCheck()
	found := witness.AwaitCheck()
	if t.Log(found); found.Wrong != 0 || found.SIGBUS < swappedMiB*256 {
		t.Fatal("the pages that were in swap must all give SIGBUS")
	}
	swap := p.node.AwaitSwap("store1", "lost", func(s client.Swap) bool { return s.LastLoss != nil })
	if t.Log(p.node.Run("journalctl -u ramswap@store1 -o short-monotonic --no-hostname")); swap.LastLoss.Cause != "disk-changed" {
		t.Errorf("lost %+v", swap.LastLoss)
	}
}

func (p pair) targetRollback(t *testing.T) {
	p.store.Snapshot()
	witness := p.pagesInSwap()
	p.store.Rollback()
	p.neverWrong(t, witness)
	p.node.AwaitState("store1", "active")
}

func (p pair) clientRollback(t *testing.T) {
	witness := p.pagesInSwap()
	p.node.Snapshot()
	// The same swapon goes on, and gives the same slots to other pages.
	witness.Stop()
	p.node.StartWitness(150, 32).AwaitFilled(0)
	p.node.Rollback()
	p.neverWrong(t, witness)
	p.node.AwaitState("store1", "active")
}

func (p pair) harmlessRollback(t *testing.T) {
	witness, same := p.pagesInSwap(), p.sameSwap(t)
	time.Sleep(3 * time.Second)
	p.store.Snapshot()
	time.Sleep(6 * time.Second)
	p.store.Rollback()
	intact(t, witness)
	same()
}
