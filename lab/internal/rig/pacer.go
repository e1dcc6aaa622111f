package rig

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"slices"
	"sync"
	"time"
)

const (
	paceEvery = 250 * time.Millisecond
	// A lab is paused once the guests wait for a CPU for this long, for each second that they run.
	// This lets three busy guests share two cores. With less, the cores were idle for a sixth of the time.
	tolerableWait = 0.85
	// A lab is resumed once they use less than this share of the cores. They also wait while a core is idle, so that tells nothing.
	spareBelow = 0.9
	// Pausing a lab that asks for less than this much of a core would only make its waits longer.
	busyAbove = 0.3
)

// Pacer shares the machine between more labs than it has cores, since scenarios spend a third of their time in waits.
// Whenever the guests get in each other's way it pauses a whole lab, so that none misses a deadline for that reason.
type Pacer struct {
	mutex sync.Mutex
	labs  []*pacedLab // oldest first
}

// load is measured in cores.
type load struct{ running, waiting float64 }

// share is a lab's load, and whether it is paused.
type share struct {
	load
	paused bool
}

type pacedLab struct {
	share
	lab *Lab
	// threads has the seconds that each thread of its guests has run and waited so far.
	threads map[string]load
}

// Add puts a lab under the pacer, until remove is called. Earlier ones come first.
func (p *Pacer) Add(l *Lab) (remove func()) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	added := &pacedLab{lab: l}
	p.labs = append(p.labs, added)
	return func() {
		p.mutex.Lock()
		defer p.mutex.Unlock()
		if p.labs = slices.DeleteFunc(p.labs, func(other *pacedLab) bool { return other == added }); added.paused {
			l.resumeGuests()
		}
	}
}

// Run paces the labs until the context ends.
func (p *Pacer) Run(ctx context.Context) {
	for last := time.Now(); ctx.Err() == nil; {
		time.Sleep(paceEvery)
		now := time.Now()
		p.step(now.Sub(last))
		last = now
	}
}

func (p *Pacer) step(elapsed time.Duration) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	var shares []share
	for _, paced := range p.labs {
		if !paced.paused {
			paced.measure(elapsed)
		}
		shares = append(shares, paced.share)
	}
	switch i, found := labToSwitch(shares, runtime.NumCPU()); {
	case !found:
	case p.labs[i].paused:
		p.labs[i].lab.resumeGuests()
		p.labs[i].paused = false
	default:
		p.labs[i].paused = p.labs[i].lab.pauseGuests()
	}
}

// labToSwitch chooses the youngest busy lab if the machine is overloaded, and the oldest paused one if it has room.
func labToSwitch(shares []share, cores int) (index int, found bool) {
	var total load
	var busy []int
	for i, s := range shares {
		if s.paused {
			continue
		}
		total.running += s.running
		total.waiting += s.waiting
		if s.running+s.waiting > busyAbove {
			busy = append(busy, i)
		}
	}
	if len(busy) > 1 && total.waiting > tolerableWait*total.running {
		return busy[len(busy)-1], true
	}
	index = slices.IndexFunc(shares, func(s share) bool { return s.paused })
	return index, index >= 0 && total.running < spareBelow*float64(cores)
}

func (p *pacedLab) measure(elapsed time.Duration) {
	before := p.threads
	p.load, p.threads = load{}, map[string]load{}
	for pid := range p.lab.processes.Range {
		threads, _ := os.ReadDir(fmt.Sprintf("/proc/%d/task", pid))
		for _, thread := range threads {
			path := fmt.Sprintf("/proc/%d/task/%s/schedstat", pid, thread.Name())
			text, _ := os.ReadFile(path)
			var ran, waited time.Duration
			if _, err := fmt.Sscan(string(text), &ran, &waited); err != nil {
				continue // the thread has ended
			}
			p.threads[path] = load{ran.Seconds(), waited.Seconds()}
			p.running += (ran.Seconds() - before[path].running) / elapsed.Seconds()
			p.waiting += (waited.Seconds() - before[path].waiting) / elapsed.Seconds()
		}
	}
}

// pauseGuests declines while the scenario is using a guest's monitor, or needs its guests to run without a break.
func (l *Lab) pauseGuests() bool {
	if l.unbroken.Load() || !l.control.TryLock() {
		return false
	}
	l.traffic.hold()
	for _, g := range l.processes.Range {
		_ = g.(*Guest).ask("stop") // it may be starting, or have just ended
	}
	l.pause()
	return true
}

func (l *Lab) resumeGuests() {
	l.resume()
	for _, g := range l.processes.Range {
		_ = g.(*Guest).ask("cont")
	}
	l.traffic.release()
	l.control.Unlock()
}
