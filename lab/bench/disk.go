package main

import (
	"encoding/json"
	"strings"
	"time"

	"ramswap/internal/client"
	"ramswap/lab/internal/figures"
	"ramswap/lab/internal/rig"
)

const head = "mapper/ramswap-store1"

// pattern is a work for fio. Its figure is KiB/s over unit.
type pattern struct {
	work, options string
	unit          float64
}

var (
	smallReads  = pattern{figures.SmallReads, "randread 4k 1", 4}
	smallWrites = pattern{figures.SmallWrites, "randwrite 4k 1", 4}
	largeReads  = pattern{figures.LargeReads, "randread 512k 4", 1024}
	largeWrites = pattern{figures.LargeWrites, "randwrite 512k 4", 1024}
)

// io runs a pattern on each disk in turn, and returns their figures and their median reads in ms.
func (b *bench) io(p pattern, disks ...string) (speeds, reads []float64) {
	speeds, reads = make([]float64, len(disks)), make([]float64, len(disks))
	var numbers []any
	for i := range disks {
		numbers = append(numbers, &speeds[i], &reads[i])
	}
	b.scan(b.script(b.node, "io %s %s", p.options, strings.Join(disks, " ")), numbers...)
	for i := range disks {
		speeds[i], reads[i] = speeds[i]/p.unit, reads[i]/1000
	}
	return speeds, reads
}

func measureDisks(b *bench) {
	b.boot("256MiB")
	disks := b.connectPeers()
	// These rounds are short, and their goals are finer than the noise of three.
	for round := range b.rounds + 2 {
		b.compareCommand()
		// With its owner stopped and its swap off, the stack stays as it was made, and may be written to.
		disks[figures.Ramswap], disks[figures.BareDisk] = head, b.diskUnder(b.node, "store1")
		b.node.Run("systemctl stop ramswap@store1; swapoff /dev/" + head)
		rows := append(rotated([]string{figures.Ramswap, figures.BareDisk}, round), rotated(figures.Peers, round)...)
		for _, p := range []pattern{largeWrites, largeReads, smallWrites, smallReads} {
			var order []string
			for _, row := range rows {
				order = append(order, disks[row])
			}
			b.measureLink(p)
			speeds, _ := b.io(p, order...)
			for i, row := range rows {
				if b.record(p.work, row, speeds[i]); p == largeWrites && row == figures.Ramswap {
					b.record(figures.LiveWrites, figures.Fio, speeds[i])
				}
			}
		}
		b.node.Run("ramswap-client down; ramswap-client up")
	}
}

// measureLink moves the data as SRP does: the target writes what the client reads, and reads what it writes.
func (b *bench) measureLink(p pattern) {
	verb, isLarge := map[pattern]string{largeReads: "write", largeWrites: "read"}[p]
	if !isLarge {
		return
	}
	b.node.Run("setsid -f bench link " + verb + " &>/dev/null; timeout 30 sh -c 'until rdma resource show cm_id | grep -q LISTEN.*ib_; do sleep 0.2; done'")
	var speed float64
	b.scan(b.script(b.store, "link %s 192.0.2.2", verb), &speed)
	b.record(p.work, figures.Link, speed)
}

// compareCommand runs ramswap-client bench and fio on live swap, beside a witness that has pages there.
func (b *bench) compareCommand() {
	const mebi = 1 << 20
	witness := b.node.Start(rig.Load{MiB: 32, LimitMiB: 20})
	witness.AwaitFilled(0)
	var speeds client.Speeds
	start := time.Now()
	output := b.node.Run("ramswap-client bench --json 2>/tmp/progress || cat /tmp/progress")
	if json.Unmarshal([]byte(output), &speeds) != nil || len(speeds.Swaps) != 1 || speeds.Swaps[0].WriteBytesPerSecond == nil {
		b.T.Fatalf("bench printed %s", output)
	}
	b.record(figures.LiveSeconds, figures.Command, time.Since(start).Seconds())
	speed := speeds.Swaps[0]
	b.record(figures.LiveReads, figures.Command, speed.ReadBytesPerSecond/mebi)
	b.record(figures.LiveWrites, figures.Command, *speed.WriteBytesPerSecond/mebi)
	b.record(figures.LivePageRead, figures.Command, 1000*speed.PageReadSecondsMedian)
	b.record(figures.LiveFault, figures.Command, 1000**speed.FaultSecondsMedian)
	large, _ := b.io(largeReads, head)
	b.record(figures.LiveReads, figures.Fio, large[0])
	_, small := b.io(smallReads, head)
	b.record(figures.LivePageRead, figures.Fio, small[0])
	witness.LiftLimit()
	witness.RequireIntact(8)
	witness.Stop()
}
