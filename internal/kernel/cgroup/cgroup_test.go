package cgroup

import (
	"slices"
	"testing"

	"ramswap/internal/plumbing/testkit"
)

func TestTheUnitsThatHavePagesInSwap(t *testing.T) {
	tree := Tree(testkit.Tree(t, map[string]string{
		"system.slice/memory.swap.current":                 "9",
		"system.slice/a.service/memory.swap.current":       "9",
		"system.slice/a.service/job_1/memory.swap.current": "9",
		"system.slice/b.service/memory.swap.current":       "0",
		"user.slice/u.slice/s.scope/memory.swap.current":   "4",
	}))
	groups := append(tree.Swapping(), "/system.slice/a.service/job_1", "/user.slice")
	if got := UnitNames(groups); !slices.Equal(got, []string{"a.service", "s.scope", "user.slice"}) {
		t.Errorf("got %v", got)
	}
}

func TestPagesCountWhoeverIsChargedForThem(t *testing.T) {
	root := testkit.Tree(t, map[string]string{
		"charged.service/memory.swap.current": "4096",
		"early.service/udev/cgroup.procs":     "1\n2",
		"clean.service/cgroup.procs":          "1\n3",
		"proc/1/status":                       "Name:\ta\nVmSwap:\t       0 kB\nThreads:\t1",
		"proc/2/status":                       "Name:\tb\nVmSwap:\t       4 kB\nThreads:\t1",
	})
	for group, want := range map[Group]bool{"/charged.service": true, "/early.service": true, "/clean.service": false} {
		if got := Tree(root).HasSwapped(group, root.Sub("proc")); got != want {
			t.Errorf("%s gives %v", group, got)
		}
	}
}
