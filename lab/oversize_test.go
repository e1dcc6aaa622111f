//go:build lab

package lab

import (
	"testing"

	"ramswap/lab/internal/rig"
)

// A witness costs as much as it is large, so the one that is larger than its host's RAM has a small host.
const (
	smallNodeMiB = 208
	oversizeMiB  = smallNodeMiB + 8
	// oversizeSwapMiB has a slot for each of its pages, and for the rest of the host's.
	oversizeSwapMiB = oversizeMiB + 24
)

// oversize returns a witness that is larger than the client's RAM, once it has begun to page through its memory.
func (p pair) oversize() *rig.Witness {
	witness := p.filled(rig.Load{MiB: oversizeMiB, Thrash: true})
	p.awaitPaging(witness)
	return witness
}

// resting stops the witness during a wait in which it would only take the CPU. Its pages stay where they are.
func (p pair) resting(wait func()) {
	p.node.Run("pkill -STOP witness")
	wait()
	p.node.Run("pkill -CONT witness")
}

func oversizeIntact(t *testing.T, witness *rig.Witness) {
	t.Helper()
	t.Log(witness.RequireIntact(oversizeMiB / 2))
	witness.Stop()
}
