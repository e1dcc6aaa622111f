package lender

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/report"
	"ramswap/internal/plumbing/runstate"
	"ramswap/internal/plumbing/size"
	"ramswap/internal/target/plan"
)

// fakeMemory counts a disk's memory as taken only once it is whole, which is the worst case for those begun beside it.
type fakeMemory struct {
	sync.Mutex
	free, promised size.Bytes
	overdrawn      bool
	now, most      int
	exported       []string
}

func (h *fakeMemory) runner(allocators int, allocate func(client string) error, exported func(client string)) *runner {
	return &runner{
		say: func(string) {}, changes: &report.Changes{}, now: runstate.Now, allocated: func() error { return nil }, allocators: allocators, finished: make(chan *allocation),
		run: func(step plan.Step) error {
			h.exported = append(h.exported, step.Client)
			exported(step.Client)
			return nil
		},
		allocate: func(step plan.Step) error {
			h.Lock()
			h.now, h.promised = h.now+1, h.promised+step.Size
			h.most, h.overdrawn = max(h.most, h.now), h.overdrawn || h.promised > h.free
			h.Unlock()
			err := allocate(step.Client)
			h.Lock()
			defer h.Unlock()
			h.now, h.promised, h.free = h.now-1, h.promised-step.Size, h.free-step.Size
			return err
		},
		available: func() (size.Bytes, error) {
			h.Lock()
			defer h.Unlock()
			return h.free, nil
		},
	}
}

func disksFor(clients ...string) (steps []plan.Step) {
	for _, client := range clients {
		steps = append(steps, plan.Step{Action: plan.Create, Client: client, Size: size.GiB}, plan.Step{Action: plan.Grant, Client: client})
	}
	return steps
}

func TestASlowDiskKeepsNoOtherWaiting(t *testing.T) {
	h, othersServed := &fakeMemory{free: size.TiB}, make(chan struct{})
	err := h.runner(2, func(client string) error {
		switch client {
		case "slow":
			<-othersServed
		case "broken":
			return errors.New("no page table")
		}
		return nil
	}, func(client string) {
		if client == "c" {
			close(othersServed)
		}
	}).runAll(disksFor("slow", "a", "broken", "c"))
	if !slices.Equal(h.exported, []string{"a", "c", "slow"}) || h.most > 2 || err == nil || !strings.HasPrefix(err.Error(), "broken: ") {
		t.Errorf("exported %v, %d at once: %v", h.exported, h.most, err)
	}
}

func TestDisksUnderWayCountAgainstTheFreeMemory(t *testing.T) {
	h, asked := &fakeMemory{free: 2*size.GiB + 512*size.MiB}, make(chan struct{})
	r := h.runner(8, func(string) error { <-asked; return nil }, func(string) {})
	available, looks := r.available, 0
	r.available = func() (size.Bytes, error) {
		if looks++; looks == 3 {
			defer close(asked)
		}
		return available()
	}
	err := r.runAll(disksFor("a", "b", "c"))
	if slices.Sort(h.exported); h.overdrawn || !slices.Equal(h.exported, []string{"a", "b"}) || err == nil || !strings.Contains(err.Error(), "512 MiB is available") {
		t.Errorf("exported %v: %v", h.exported, err)
	}
}

func TestOnlyTheServiceBacksOff(t *testing.T) {
	known, tries := setbacks{}, 0
	run := func(backOff bool, outcome error) error {
		r := (&fakeMemory{free: size.TiB}).runner(1, func(string) error { tries++; return outcome }, func(string) {})
		r.setbacks, r.backOff, r.save = known, backOff, func(setbacks) {}
		return r.runAll(disksFor("a"))
	}
	fragmented := fault.New(fault.Fragmented, "in pieces")
	for range 3 {
		if err := run(true, fragmented); !fault.Is(err, fault.Fragmented) || tries != 1 {
			t.Fatalf("after %d tries: %v", tries, err)
		}
	}
	undone := []report.Note{report.NoteOf("a", disksFor("a")[0].Lack())}
	if known.explain(disksFor("a"), undone); undone[0].Cause != string(fault.Fragmented) {
		t.Errorf("status says %v", undone)
	}
	if err := run(false, fragmented); err == nil || tries != 2 || known["a"].Pause != 2*plan.BackOff(0) {
		t.Errorf("a command gives %v and %+v", err, known)
	}
	if known.holdBack(disksFor("a")[0], known["a"].At+runstate.Moment(time.Minute)) != nil {
		t.Error("the service never tries again")
	}
	if err := run(false, nil); err != nil || len(known) != 0 {
		t.Errorf("a success gives %v and %+v", err, known)
	}
}

func TestZFSGivesWayBeforeTheAllocation(t *testing.T) {
	for yields, want := range map[size.Bytes]string{300 * size.MiB: "<nil>", 0: "zfs_arc_max"} {
		h := &fakeMemory{free: 100 * size.MiB}
		r := h.runner(1, func(string) error { return nil }, func(string) {})
		r.shrink = func() bool { h.free += yields; return true }
		if err := r.runAll(disksFor("a")); h.overdrawn || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("with %s each time: %v", yields, err)
		}
	}
}
