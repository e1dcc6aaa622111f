// Command demo shows ramswap's main job on two emulated hosts.
package main

import (
	"flag"
	"fmt"
	"os"
	"time"

	"ramswap/lab/internal/rig"
)

func main() {
	fabric := rig.SoftRoCE
	flag.Var(&fabric, "fabric", "roce or infiniband")
	flag.Parse()
	if !rig.Play("demo", fabric, play) {
		os.Exit(1)
	}
}

func show(host, command, output string) { fmt.Printf("%s# %s\n%s\n", host, command, output) }

func play(lab *rig.Lab) {
	const nodeMiB, witnessMiB = 384, 448
	start := time.Now()
	tell := func(format string, args ...any) {
		fmt.Printf("\n== [%s] %s\n", time.Since(start).Round(time.Second), fmt.Sprintf(format, args...))
	}
	tell("Booting store1 (Debian 13, 1.5 GiB) and node1 (Debian 12, %d MiB), joined by %s.", nodeMiB,
		map[rig.Fabric]string{rig.SoftRoCE: "plain Ethernet", rig.InfiniBand: "software InfiniBand"}[lab.Fabric])
	store := lab.Add(rig.Spec{Name: "store1", Release: rig.Debian13, MemoryMiB: 1536, Bare: true})
	node := lab.Add(rig.Spec{Name: "node1", Release: rig.Debian12, MemoryMiB: nodeMiB, Bare: true})
	node.Run("true")
	if lab.Fabric == rig.InfiniBand {
		tell("Starting opensm on store1.")
		store.Ports[0].RunManager()
	}
	tell("Installing the two packages with apt.")
	node.Install("ramswap-client")
	store.Install("ramswap-target")
	tell("Lending 512 MiB of store1's RAM to node1.")
	lab.FollowREADME(store, node, "512MiB", show)

	tell("Running a program of %d MiB on node1, which is more than its RAM.", witnessMiB)
	witness := node.StartWitness(witnessMiB, 0)
	for filled := 64; filled <= witnessMiB; filled += 64 {
		witness.AwaitFilled(filled)
		fmt.Printf("filled %d MiB\n", filled)
	}
	tell("Reading every page back. Under emulation this takes a few minutes.")
	fmt.Println(witness.RequireIntact(witnessMiB - nodeMiB))

	tell("Both sides, with the program still running.")
	show(store.Name, "ramswap-target status", store.Run("ramswap-target status"))
	show(node.Name, "ramswap-client status", node.Run("ramswap-client status"))
}
