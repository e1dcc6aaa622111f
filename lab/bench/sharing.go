package main

import (
	"fmt"

	"ramswap/lab/internal/figures"
	"ramswap/lab/internal/rig"
)

// measureSharing also counts the other client's commands, since Linux 6.1 pages out in its own way.
func measureSharing(b *bench) {
	other := b.Add(rig.Spec{Name: "node2", Release: rig.Debian12, MemoryMiB: b.nodeMiB})
	b.boot("256MiB")
	b.store.Run("ramswap-target add node2 " + node2Port + " 256MiB")
	other.Run(fmt.Sprintf("ramswap-client init --soft-roce eth1; ramswap-client add - <<END\n%s\nEND", b.store.Run("ramswap-target client-config node2 --encrypt=false")))
	other.InstallWitness()
	disk := b.diskUnder(b.node, "store1")
	b.interleave([]string{figures.Alone, figures.Beside, figures.Debian12}, func(row string) {
		switch row {
		case figures.Debian12:
			p := b.witness(other, b.diskUnder(other, "store1"), "")
			b.record(figures.WriteCommands, row, p.writes/p.outMiB)
			return
		case figures.Beside:
			thrasher := other.Start(rig.Load{MiB: witnessMiB, LimitMiB: witnessMiB / 2, Thrash: true})
			thrasher.AwaitFilled(0)
			defer func(pulses int) {
				if thrasher.Pulses() == pulses {
					b.T.Errorf("the other client did not page")
				}
				thrasher.Stop()
			}(thrasher.Pulses())
		}
		b.record(figures.Sharing, row, b.witness(b.node, disk, "").seconds())
	})
}
