package main

import (
	"encoding/json"
	"fmt"
	"strings"

	"ramswap/lab/internal/figures"
	"ramswap/lab/internal/rig"
)

const (
	witnessMiB    = 40
	redisRequests = 2000
	sectorsPerMiB = 2048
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

// checkedWitness gives a peer some more tries after an OOM kill. On ramswap's swap one is a failure.
func (b *bench) checkedWitness(g *rig.Guest, disk, step string) (p paging) {
	run := func() string { return b.script(g, "%s", step) }
	output := run()
	for try := 0; try < 4 && b.peer != "" && strings.Contains(output, "oom_kill"); try++ {
		b.results.Conditions[b.peer] = "had its witness OOM-killed, and was run again"
		output = run()
	}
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
	peers := b.connectPeers()
	b.script(b.node, "count_registrations")
	profiles := map[string]string{figures.Ramswap: "", figures.Latency: `profile = "latency"`, figures.Throughput: `profile = "throughput"`}
	swapping := func(row string, work func(row, disk string)) {
		disk, isPeer := peers[row]
		if isPeer {
			b.node.Run(fmt.Sprintf("ramswap-client down; mkswap -q /dev/%[1]s; swapon /dev/%[1]s", disk))
			b.peer = row
			defer func() {
				b.peer = ""
				b.node.Run("swapoff /dev/" + disk)
			}()
		} else {
			b.node.Run(fmt.Sprintf("echo '%s' >/etc/ramswap/client.toml; ramswap-client up; ramswap-client apply", profiles[row]))
			disk = b.diskUnder(b.node, "store1")
		}
		b.noteSettings(row)
		work(row, disk)
	}
	b.interleave(append([]string{figures.Ramswap}, figures.Peers...), func(row string) { swapping(row, b.page) })
	// These have no goal, and what matters of them is the counts, which hardly vary.
	for _, row := range []string{figures.Throughput, figures.Latency} {
		swapping(row, b.page)
	}
	for _, row := range []string{figures.Ramswap, figures.ByHand, figures.NBD} {
		swapping(row, func(row, disk string) {
			b.profileWitness(row+", in order", disk, "")
			b.profileWitness(row+", shuffled", disk, "-shuffled")
			b.script(b.node, "sampled redis %d", redisRequests)
			b.recordProfile(row + ", Redis")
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

func (b *bench) noteSettings(row string) {
	settings := map[string]string{}
	for line := range strings.Lines(b.script(b.node, "settings")) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), ":")
		settings[name] = value
	}
	b.results.Settings[row] = settings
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
	if row == figures.Latency || row == figures.Throughput {
		return
	}
	var perSecond, p99 float64
	b.scan(b.script(b.node, "redis %d", redisRequests), &perSecond, &p99)
	b.record(figures.Redis, row, redisRequests/perSecond)
	b.record(figures.RedisP99, row, p99)
}
