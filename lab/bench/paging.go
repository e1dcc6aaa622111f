package main

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"ramswap/lab/internal/figures"
	"ramswap/lab/internal/rig"
)

const (
	witnessMiB               = 40
	sortMiB                  = 4
	redisKeys, redisRequests = 8000, 3000
	sectorsPerMiB            = 2048
)

// paging is one run of the witness at twice its limit, and what its disk did meanwhile.
type paging struct {
	Fill, Check, FaultP99                       float64
	reads, inMiB, writes, outMiB, registrations float64
}

func (p paging) seconds() float64 { return p.Fill + p.Check }

func witnessStep(disk, flag string) string {
	return fmt.Sprintf("witness %s %d %d %s", disk, witnessMiB, witnessMiB/2, flag)
}

func (b *bench) witness(g *rig.Guest, disk, flag string) paging {
	return b.checkedWitness(g, disk, witnessStep(disk, flag))
}

// step gives a peer some more tries after an OOM kill. On ramswap's swap one is a failure.
func (b *bench) step(g *rig.Guest, step string) string {
	output := b.script(g, "%s", step)
	for try := 0; strings.Contains(output, "oom_kill"); try++ {
		if b.peer == "" || try == 20 {
			b.T.Fatalf("%s was OOM-killed", step)
		}
		b.results.Conditions[b.peer] = "had a program OOM-killed, and was run again"
		output = b.script(g, "%s", step)
	}
	return output
}

func (b *bench) checkedWitness(g *rig.Guest, disk, step string) (p paging) {
	output := b.step(g, step)
	lines := strings.Split(output, "\n")
	if len(lines) != 3 || json.Unmarshal([]byte(lines[1]), &p) != nil {
		b.T.Fatalf("the witness printed %q", lines)
	}
	var before paging
	b.scan(lines[0], &before.reads, &before.inMiB, &before.writes, &before.outMiB, &before.registrations)
	b.scan(lines[2], &p.reads, &p.inMiB, &p.writes, &p.outMiB, &p.registrations)
	p.reads, p.writes, p.registrations = p.reads-before.reads, p.writes-before.writes, p.registrations-before.registrations
	p.inMiB, p.outMiB = (p.inMiB-before.inMiB)/sectorsPerMiB, (p.outMiB-before.outMiB)/sectorsPerMiB
	if p.outMiB < witnessMiB/2 || p.inMiB == 0 {
		b.T.Fatalf("%s took %.0f MiB and gave back %.0f, so the pages went elsewhere", disk, p.outMiB, p.inMiB)
	}
	return p
}

func measurePaging(b *bench) {
	b.boot("256MiB")
	s := b.openSwaps()
	b.script(b.node, "count_registrations")
	rows := slices.Concat([]string{figures.Ramswap}, figures.Peers)
	settings := []string{figures.Compress}
	if b.Fabric == rig.SoftRoCE {
		settings = append(settings, figures.Latency, figures.Throughput)
	}
	b.interleave(slices.Concat(rows, settings), func(row string) {
		s.on(row, func(disk string) {
			b.page(row, disk)
			b.runPrograms(row)
		})
		if slices.Contains(figures.Peers, row) {
			s.on(figures.WithZswap(row), func(string) { b.runPrograms(figures.WithZswap(row)) })
		}
	})
	b.interleave(rows, func(row string) {
		row = figures.WithCipher(row)
		s.on(row, func(disk string) {
			b.record(figures.InOrder, row, b.witness(b.node, disk, "").seconds())
			b.runRedis(row)
		})
	})
	for _, row := range []string{figures.Ramswap, figures.NBD} {
		s.on(row, func(disk string) {
			b.profileWitness(row+", in order", disk, "")
			b.profileWitness(row+", shuffled", disk, "-shuffled")
			b.step(b.node, fmt.Sprint("sampled redis ", redisKeys, redisRequests))
			b.recordProfile(row + ", Redis")
			b.step(b.node, fmt.Sprint("sampled sorted ", sortMiB))
			b.recordProfile(row + ", sort")
		})
	}
}

func (b *bench) profileWitness(run, disk, flag string) {
	b.checkedWitness(b.node, disk, "sampled "+witnessStep(disk, flag))
	b.recordProfile(run)
}

// recordProfile shows where the client's time went in the last sampled step of guest.sh.
func (b *bench) recordProfile(run string) {
	for line := range strings.Lines(b.script(b.node, "profile")) {
		var seconds float64
		number, where, _ := strings.Cut(strings.TrimSpace(line), " ")
		b.scan(number, &seconds)
		b.record(figures.ProfileOf(run), where, seconds)
	}
}

func (b *bench) page(row, disk string) {
	p := b.witness(b.node, disk, "")
	b.record(figures.InOrder, row, p.seconds())
	b.record(figures.WriteCommands, row, p.writes/p.outMiB)
	b.record(figures.ReadCommands, row, p.reads/p.inMiB)
	if row != figures.NBD {
		b.record(figures.Registrations, row, p.registrations/(p.inMiB+p.outMiB))
	}
	p = b.witness(b.node, disk, "-shuffled")
	b.record(figures.Shuffled, row, p.seconds())
	b.record(figures.ShuffledP99, row, 1000*p.FaultP99)
}

func (b *bench) runPrograms(row string) {
	b.runRedis(row)
	var seconds float64
	b.scan(b.step(b.node, fmt.Sprint("sorted ", sortMiB)), &seconds)
	b.record(figures.Sort, row, seconds)
}

func (b *bench) runRedis(row string) {
	var perSecond, p99 float64
	b.scan(b.step(b.node, fmt.Sprint("redis ", redisKeys, redisRequests)), &perSecond, &p99)
	b.record(figures.Redis, row, redisRequests/perSecond)
	b.record(figures.RedisP99, row, p99)
}
