package target

import (
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"

	"ramswap/internal/plumbing/size"
	"ramswap/internal/target/plan"
)

// host counts a disk's memory as taken only once it is whole, which is the worst case for those begun beside it.
type host struct {
	sync.Mutex
	free, promised size.Bytes
	overdrawn      bool
	now, most      int
	exported       []string
}

func (h *host) runner(allocators int, allocate func(client string) error, exported func(client string)) *runner {
	return &runner{
		say: func(string) {}, changes: &Changes{}, allocators: allocators, finished: make(chan *allocation),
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
	h, othersServed := &host{free: size.TiB}, make(chan struct{})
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
	h, asked := &host{free: 2*size.GiB + 512*size.MiB}, make(chan struct{})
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
