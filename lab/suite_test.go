//go:build lab

package lab

import (
	"flag"
	"fmt"
	"os"
	"runtime"
	"slices"
	"sync"
	"testing"
	"text/tabwriter"
	"time"

	"ramswap/lab/internal/rig"
)

var (
	workers      = flag.Int("workers", 3*runtime.NumCPU()+1, "how many scenarios are under way at a time, running or paused")
	chosenFabric rig.Fabric
)

func init() {
	flag.Var(&chosenFabric, "fabric", "run every scenario that can on roce or infiniband, and none of the others")
}

func TestQuick(t *testing.T)  { runSuite(t, quickSuite) }
func TestFaults(t *testing.T) { runSuite(t, faultSuite) }
func TestLong(t *testing.T)   { runSuite(t, longSuite) }

// event is what befalls some hosts. It has them to itself, so it need not clean up.
type event struct {
	name string
	run  func(pair, *testing.T)
}

type scenario struct {
	event
	hosts *hosts
	// anyFabric is unset if the event makes sense only on its hosts' own.
	anyFabric bool
}

// start is the state that some scenarios begin in. The first of them boots the hosts, and saves them for the rest.
type start struct {
	booting, failed bool
	saved           *rig.Saved
	unfinished      int
}

type result struct {
	name, outcome string
	took, cpu     time.Duration
}

type suite struct {
	mutex   sync.Mutex
	changed *sync.Cond
	pending []scenario
	starts  map[*hosts]*start
	results []result
	began   time.Time
	pacer   rig.Pacer
}

// runSuite goes on after a failure, and ends with a table.
func runSuite(t *testing.T, scenarios []scenario) {
	s := &suite{starts: map[*hosts]*start{}, began: time.Now()}
	s.changed = sync.NewCond(&s.mutex)
	for _, next := range scenarios {
		if chosenFabric != "" && chosenFabric != next.hosts.fabric && !next.anyFabric {
			continue
		}
		if s.pending = append(s.pending, next); s.starts[next.hosts] == nil {
			s.starts[next.hosts] = &start{}
		}
		s.starts[next.hosts].unfinished++
	}
	go s.pacer.Run(t.Context())
	var working sync.WaitGroup
	for range *workers {
		working.Add(1)
		go func() {
			defer working.Done()
			for next, found := s.take(); found; next, found = s.take() {
				s.play(t, next)
			}
		}()
	}
	working.Wait()
	if s.printTable(); len(s.results) == 0 {
		t.Error("no scenario was chosen")
	}
}

// take passes over scenarios whose hosts another worker is still booting.
func (s *suite) take() (scenario, bool) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for len(s.pending) > 0 {
		i := slices.IndexFunc(s.pending, func(next scenario) bool { return !s.starts[next.hosts].booting })
		if i < 0 {
			s.changed.Wait()
			continue
		}
		next := s.pending[i]
		s.pending = slices.Delete(s.pending, i, i+1)
		s.starts[next.hosts].booting = s.starts[next.hosts].saved == nil
		return next, true
	}
	return scenario{}, false
}

func (s *suite) change(do func()) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	do()
	s.changed.Broadcast()
}

func (s *suite) play(t *testing.T, next scenario) {
	var lab *rig.Lab // stays nil if the scenario is not among those asked for
	var began time.Time
	from, name, stopPacing := s.starts[next.hosts], next.hosts.name+"/"+next.name, func() {}
	passed := t.Run(name, func(t *testing.T) {
		lab = rig.New(t, next.hosts.chosenFabric())
		lab.CoarseTimers = true
		began, stopPacing = lab.Now(), s.pacer.Add(lab)
		next.run(s.ready(t, next.hosts, from, lab), t)
	})
	stopPacing()
	s.change(func() {
		if from.saved == nil {
			from.booting = false
		}
		if from.unfinished--; from.unfinished == 0 && from.saved != nil {
			from.saved.Remove()
		}
		if lab == nil {
			return
		}
		r := result{name: name, outcome: map[bool]string{true: "ok", false: "FAILED"}[passed],
			took: lab.Since(began).Round(time.Second), cpu: lab.CPUTime().Round(time.Second)}
		s.results = append(s.results, r)
		fmt.Printf("[%s] %s in %s, with %s of CPU: %s\n", time.Since(s.began).Round(time.Second), r.outcome, r.took, r.cpu, r.name)
	})
}

// ready brings the hosts into an empty lab.
func (s *suite) ready(t *testing.T, h *hosts, from *start, lab *rig.Lab) pair {
	if from.failed {
		t.Fatal("these hosts could not be set up for an earlier scenario")
	}
	if from.saved != nil {
		lab.Restore(from.saved)
		return h.in(lab)
	}
	from.failed = true
	p := h.boot(lab)
	if from.failed = false; from.unfinished > 1 {
		saved := p.Save()
		s.change(func() { from.saved, from.booting = saved, false })
	}
	t.Log("the hosts are ready")
	return p
}

func (s *suite) printTable() {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintln(table, "\nSCENARIO\tRESULT\tTIME\tGUESTS' CPU")
	var cpu time.Duration
	failures := 0
	for _, r := range s.results {
		_, _ = fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", r.name, r.outcome, r.took, r.cpu)
		if cpu += r.cpu; r.outcome != "ok" {
			failures++
		}
	}
	_, _ = fmt.Fprintf(table, "%d scenarios\t%d failed\t%s\t%s\n", len(s.results), failures, time.Since(s.began).Round(time.Second), cpu)
	_ = table.Flush()
}
