package main

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// timing is what a timed run prints, in seconds.
type timing struct {
	Fill, Check           float64
	Faults                int
	FaultMedian, FaultP99 float64
}

func majorFaults() int {
	var usage unix.Rusage
	_ = unix.Getrusage(unix.RUSAGE_SELF, &usage) // fails only for bad arguments
	return int(usage.Majflt)
}

// runOnce fills every page and checks every page, for the benchmarks. With shuffled, each pass has a random order of its own.
func (p pages) runOnce(shuffled bool) error {
	order, touches := make([]int, len(p.raw)/pageSize), make([]time.Duration, len(p.raw)/pageSize)
	for i := range order {
		order[i] = i
	}
	random := rand.New(rand.NewPCG(p.seed, 0))
	reorder := func() {
		if shuffled {
			random.Shuffle(len(order), func(i, j int) { order[i], order[j] = order[j], order[i] })
		}
	}
	var took timing
	reorder()
	start := time.Now()
	for _, page := range order {
		p.fill(page)
	}
	took.Fill = time.Since(start).Seconds()
	reorder()
	start, faultsBefore := time.Now(), majorFaults()
	for i, page := range order {
		touched := time.Now()
		if p.check(page) != intact {
			return fmt.Errorf("page %d is not intact", page)
		}
		touches[i] = time.Since(touched)
	}
	took.Check, took.Faults = time.Since(start).Seconds(), min(majorFaults()-faultsBefore, len(order))
	if took.Faults > 0 {
		// The touches that waited for the disk are the slowest.
		slices.Sort(touches)
		faults := touches[len(touches)-took.Faults:]
		took.FaultMedian, took.FaultP99 = faults[len(faults)/2].Seconds(), faults[len(faults)*99/100].Seconds()
	}
	return json.NewEncoder(os.Stdout).Encode(took)
}
