package main

import (
	"fmt"
	"time"

	"ramswap/lab/internal/figures"
	"ramswap/lab/internal/rig"
)

// localMiB makes a fill outlast some runs of the witness.
const localMiB = 1024

// measureCopies compares a local copy and a second path with plain swap.
func measureCopies(b *bench) {
	b.store = b.Add(rig.Spec{Name: "store1", Release: rig.Debian13, MemoryMiB: 2048, Extras: tools, SecondEthernet: true})
	b.node = b.Add(rig.Spec{Name: "node1", Release: rig.Debian13, MemoryMiB: b.nodeMiB, Extras: tools, SecondEthernet: true, PartitionsMiB: []int{localMiB + 8}})
	for g, program := range map[*rig.Guest]string{b.store: "ramswap-target", b.node: "ramswap-client"} {
		g.Run(fmt.Sprintf("systemctl stop redis-server; ip address add %s/24 dev eth2; ip link set eth2 up; %s init --soft-roce eth1; %[2]s init --soft-roce eth2", g.SecondAddress(), program))
	}
	b.node.InstallWitness()
	b.store.Run(fmt.Sprintf("ssh node1 ramswap-client id | ramswap-target add node1 - %dMiB", localMiB))
	b.node.Run("ramswap-client add-disk ssd /dev/sda1")
	one := b.store.Run("ramswap-target client-config node1 --encrypt=false --via eth1")
	layouts := map[string]string{
		figures.Plain: one, figures.TwoPaths: b.store.Run("ramswap-target client-config node1 --encrypt=false"),
		figures.LocalCopy: one + "\n[[mirror]]\nname = 'safe'\ntargets = ['store1', 'ssd']",
	}
	b.interleave([]string{figures.Plain, figures.LocalCopy, figures.TwoPaths}, func(row string) {
		area := b.layOut(layouts[row], row == figures.LocalCopy)
		if row == figures.TwoPaths {
			b.node.Run("until ramswap-client status | grep standby; do sleep 1; done")
		}
		head := b.headOf(area)
		b.record(figures.CopyPaging, row, b.witness(b.node, head, "").seconds())
		b.recordReads(row, head, figures.CopySmall, figures.CopyLarge)
		if row != figures.LocalCopy {
			return
		}
		b.refillLocalCopy()
		b.pageBesideFill(figures.CopyPaging, figures.LocalFilling, head)
	})
	head := b.headOf(b.layOut(layouts[figures.LocalCopy], true))
	b.profileWitness(figures.LocalCopy, head, "")
	b.refillLocalCopy()
	b.profileFill(figures.LocalFilling, head)
}

// refillLocalCopy returns as the fill begins.
func (b *bench) refillLocalCopy() {
	b.node.Run("echo faulty >$(grep -l write_mostly /sys/block/md_ramswap*/md/dev-*/state)")
	b.Await("a fill", 3*time.Minute, func() bool {
		b.Sleep(rig.Breather)
		return b.node.Run(filledKiB) != ""
	})
}
