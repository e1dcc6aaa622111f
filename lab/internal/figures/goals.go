package figures

import (
	"math"
	"slices"
)

// Verdict is how one goal came out. Value is nil if it was not measured.
type Verdict struct {
	Goal  string  `json:"goal"`
	Bound float64 `json:"bound"`
	// AtMost is set if the value must stay under the bound, and not over it.
	AtMost bool    `json:"at_most"`
	Value  *Spread `json:"value"`
	Met    bool    `json:"met"`
}

func verdict(goal string, rounds []float64, bound float64, atMost bool) Verdict {
	v := Verdict{Goal: goal, Bound: bound, AtMost: atMost}
	if len(rounds) > 0 {
		value := spreadOf(rounds)
		v.Value, v.Met = &value, value.Median == bound || value.Median < bound == atMost
	}
	return v
}

// fastestPeer is empty unless every peer was measured.
func (r *Results) fastestPeer(work string, variant func(peer string) string) Series {
	var peers []Series
	for _, peer := range Peers {
		peers = append(peers, r.find(work, variant(peer)))
	}
	return slices.MinFunc(peers, func(a, b Series) int { return int(math.Copysign(1, a.Median-b.Median)) })
}

// disagreement is the gap between two rows' medians, over the wider of their spreads.
func (r *Results) disagreement(work, one, other string) []float64 {
	a, b := r.find(work, one), r.find(work, other)
	spread := max(a.Most-a.Least, b.Most-b.Least)
	if len(a.Rounds) == 0 || len(b.Rounds) == 0 || spread == 0 {
		return nil
	}
	return []float64{math.Abs(a.Median-b.Median) / spread}
}

// Judge fills in the goals.
func (r *Results) Judge() {
	r.Goals = nil
	atLeast := func(goal string, rounds []float64, bound float64) {
		r.Goals = append(r.Goals, verdict(goal, rounds, bound, false))
	}
	atMost := func(goal string, rounds []float64, bound float64) {
		r.Goals = append(r.Goals, verdict(goal, rounds, bound, true))
	}
	ratio := func(work, over, under string) []float64 { return ratios(r.find(work, over), r.find(work, under)) }
	same := func(name string) string { return name }

	for _, on := range []func(string) string{same, OnInfiniBand} {
		over := func(work, row string, variant func(string) string) []float64 {
			return ratios(r.fastestPeer(on(work), variant), r.find(on(work), row))
		}
		for _, work := range [][2]string{{Redis, "Redis"}, {Sort, "sort"}} {
			atLeast(on(work[1]+": speed over the fastest peer"), over(work[0], Ramswap, same), 2)
			atLeast(on(work[1]+": the same with compress"), over(work[0], Compress, same), 2)
		}
		atLeast(on("shuffled: speed over the fastest peer"), over(Shuffled, Ramswap, same), 0.95)
		atLeast(on("shuffled: speed over NVMe"), ratio(on(Shuffled), NVMe, Ramswap), 1)
		atLeast(on("in order: speed over by hand"), ratio(on(InOrder), ByHand, Ramswap), 2)
		atLeast(on("in order: speed over the fastest peer"), over(InOrder, Ramswap, same), 1.25)
		for _, work := range [][2]string{{InOrder, "in order"}, {Redis, "Redis"}} {
			atLeast(on("encrypted, "+work[1]+": speed over the fastest peer"), over(work[0], WithCipher(Ramswap), WithCipher), 1)
		}
	}
	atLeast("cold Redis: % offloaded in 10 min", r.find(Offloaded, Ramswap).Rounds, 50)
	atLeast("cold Redis: throughput over that of one left alone", ratio(OffloadThroughput, Ramswap, Untouched), 0.95)
	atMost("cold Redis: % of the time waiting", r.find(OffloadWaiting, Ramswap).Rounds, 0.5)
	atLeast("its hot set moves: throughput in 2 min", ratio(MovedLater, Ramswap, Untouched), 0.95)
	for _, row := range []string{LocalCopy, TwoPaths} {
		atLeast(row+": 4 KiB reads over plain", ratio(CopySmall, row, Plain), 0.9)
		atLeast(row+": 512 KiB reads over plain", ratio(CopyLarge, row, Plain), 0.9)
	}
	atLeast("local copy: paging speed in a fill over whole", ratio(CopyPaging, LocalCopy, LocalFilling), 0.5)
	for _, program := range CgroupPrograms {
		atMost(program+": CPU time for 1,000 cgroups over 100", ratio(CPUOf(program), ManyGroups, FewGroups), 12)
		atMost(program+": memory for 1,000 cgroups over 100", ratio(MemoryOf(program), ManyGroups, FewGroups), 12)
	}

	atMost("shuffled: p99 fault over by hand", ratio(ShuffledP99, Ramswap, ByHand), 1)
	atMost("Redis: p99 request over by hand", ratio(RedisP99, Ramswap, ByHand), 1)
	atMost("swap-out: commands per MiB, Debian 13", r.find(WriteCommands, Ramswap).Rounds, 3)
	atMost("swap-out: commands per MiB, Debian 12", r.find(WriteCommands, Debian12).Rounds, 3)
	for _, work := range [][2]string{{SmallReads, "4 KiB reads"}, {SmallWrites, "4 KiB writes"}, {LargeReads, "512 KiB reads"}, {LargeWrites, "512 KiB writes"}} {
		atLeast(work[1]+": queue over bare disk", ratio(work[0], Ramswap, BareDisk), 0.95)
	}
	atLeast("512 KiB reads: queue over perftest", ratio(LargeReads, Ramswap, Link), 0.9)
	atLeast("512 KiB writes: queue over perftest", ratio(LargeWrites, Ramswap, Link), 0.9)
	atLeast("mirror: 4 KiB reads over plain", ratio(LayerSmall, Mirror, Plain), 0.9)
	atLeast("mirror: 512 KiB reads over plain", ratio(LayerLarge, Mirror, Plain), 0.9)
	atLeast("mirror: paging speed in a fill over whole", ratio(LayerPaging, Mirror, Filling), 0.5)
	atLeast("the same with fill_speed at 2 MiB", ratio(LayerPaging, Mirror, Paced), 0.5)
	atLeast("encryption: speed over what the cipher allows", ratio(LayerPaging, Allowed, Encrypted), 0.85)
	atLeast("two clients: speed beside a thrasher over alone", ratio(Sharing, Alone, Beside), 0.4)
	for _, command := range ScaleCommands {
		atMost(command+": time for 200 clients over 20", ratio(TimeOf(command), Many, Few), 12)
		atMost(command+": memory for 200 clients over 20", ratio(MemoryOf(command), Many, Few), 12)
	}
	atLeast("200 clients: disks not begun at the first export", r.find(ServedEarly, Many).Rounds, 1)
	for _, work := range [][2]string{{LiveReads, "read"}, {LiveWrites, "write"}, {LivePageRead, "one page"}} {
		atMost("bench, "+work[1]+": gap to fio over the spread", r.disagreement(work[0], Command, Fio), 1)
	}
}
