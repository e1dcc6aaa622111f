package main

import (
	"fmt"
	"time"

	"ramswap/lab/internal/figures"
	"ramswap/lab/internal/rig"
)

// mirrorMiB makes a fill outlast some runs of the witness.
const mirrorMiB = 512

func measureLayers(b *bench) {
	second := b.add("store2", 1280)
	b.boot(fmt.Sprint(mirrorMiB, "MiB"))
	second.Run(fmt.Sprintf("systemctl stop redis-server; ramswap-target init --soft-roce eth1; ramswap-target add node1 %s %dMiB", node1Port, mirrorMiB))
	one := b.store.Run("ramswap-target client-config node1 --encrypt=false")
	layouts := map[string]string{
		figures.Plain: one, figures.Encrypted: b.store.Run("ramswap-target client-config node1"),
		figures.Mirror: one + "\n" + second.Run("ramswap-target client-config node1 --encrypt=false") + "\n[[mirror]]\nname = 'safe'\ntargets = ['store1', 'store2']\nfill_speed = '2MiB'",
	}
	profiled := false
	b.interleave([]string{figures.Plain, figures.Encrypted, figures.Mirror}, func(row string) {
		area := b.layOut(layouts[row], row == figures.Mirror)
		disk := b.diskUnder(b.node, area)
		p := b.witness(b.node, disk, "")
		b.record(figures.LayerPaging, row, p.seconds())
		b.record(figures.LayerCommands, row, p.writes/p.outMiB)
		b.recordReads(row, b.headOf(area), figures.LayerSmall, figures.LayerLarge)
		switch row {
		case figures.Plain:
			// The guest has one CPU, so the cipher's time adds to the rest.
			var encrypts, decrypts float64
			b.scan(b.script(b.node, "cipher"), &encrypts, &decrypts)
			b.record(figures.LayerPaging, figures.Allowed, p.seconds()+p.outMiB/encrypts+p.inMiB/decrypts)
		case figures.Mirror:
			if !profiled {
				b.profileWitness(figures.Mirror, disk, "")
			}
			swap := b.pageDuringFill(second)
			if !profiled {
				b.profileFill(figures.Filling, swap)
			}
			profiled = true
		}
	})
}

// layOut brings a fresh swap up from some sections, and returns its name.
func (b *bench) layOut(sections string, mirrored bool) string {
	area := map[bool]string{false: "store1", true: "safe"}[mirrored]
	b.node.Run(fmt.Sprintf("ramswap-client down; cat >/etc/ramswap/client.d/store1.toml <<END\n%s\nEND\nramswap-client apply; ramswap-client up", sections))
	b.node.AwaitState(area, "active")
	return area
}

// headOf is the device that counts only a swap's paging. The copies' own counters include a fill.
func (b *bench) headOf(area string) string {
	return b.node.Run("basename $(realpath /dev/mapper/ramswap-" + area + ")")
}

func (b *bench) recordReads(row, device, smallWork, largeWork string) {
	for work, reads := range map[string]pattern{smallWork: smallReads, largeWork: largeReads} {
		speeds, _ := b.io(reads, device, device)
		b.record(work, row, (speeds[0]+speeds[1])/2)
	}
}

// filledKiB prints nothing with no fill running. sysfs will not do, as its count moves a sixteenth of the mirror at a time.
const filledKiB = `sed -n 's|.*recovery = .*(\([0-9]*\)/.*|\1|p' /proc/mdstat`

// filledMiB fails once the fill has ended, since a run that outlasts it measures a whole mirror.
func (b *bench) filledMiB() float64 {
	var kib float64
	progress := b.node.Run(filledKiB)
	if progress == "" {
		b.T.Fatalf("the fill ended before the witness did")
	}
	b.scan(progress, &kib)
	return kib / 1024
}

func (b *bench) profileFill(row, disk string) {
	b.checkedWitness(b.node, disk, "sampled "+witnessStep(disk, ""))
	b.filledMiB()
	b.recordProfile(row)
}

// pageBesideFill takes the mean of some runs, since a fill and paging take turns of 2 s.
func (b *bench) pageBesideFill(work, row, disk string) {
	const runs = 3
	before, start, seconds := b.filledMiB(), time.Now(), 0.0
	for range runs {
		seconds += b.witness(b.node, disk, "").seconds()
	}
	filled := b.filledMiB() - before
	if filled <= 0 {
		b.T.Fatalf("the fill stood still while the witness ran")
	}
	b.record(work, row, seconds/runs)
	b.record(figures.FillSpeed, row, filled/time.Since(start).Seconds())
}

// pageDuringFill leaves the fill running, and returns the device that counts only the paging.
func (b *bench) pageDuringFill(second *rig.Guest) (disk string) {
	second.Run("ramswap-target drain; ramswap-target resume")
	b.node.Run("ramswap-client up || true") // it cuts the wait for the next login short
	b.Await("a fill", 3*time.Minute, func() bool { return b.node.Run(filledKiB) != "" })
	disk = b.headOf("safe")
	for _, row := range []string{figures.Paced, figures.Filling} {
		b.pageBesideFill(figures.LayerPaging, row, disk)
		b.node.Run("echo 104857600 | tee /sys/block/md_ramswap*/md/sync_speed_max") // as with no fill_speed
	}
	return disk
}
