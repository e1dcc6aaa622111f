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

// The first figures are those of a 29 MiB program under a limit of 24 MiB, on Linux 6.1 with huge pages.
func TestEachPageCountsOnceTowardsAnOverflow(t *testing.T) {
	const pages = 33038336
	for name, group := range map[string]struct{ swapped, stat string }{
		"some are unmapped and still in RAM": {"18059264",
			"anon 14696448\nkernel 282624\nswapcached 8388608\ninactive_anon 20738048\nactive_anon 0\nunevictable 2347008"},
		"some have been read back": {"18059264",
			"anon 23085056\nkernel 282624\nswapcached 8388608\ninactive_anon 12349440\nactive_anon 8388608\nunevictable 2347008"},
		"some are shared, and none is in both places": {"9670656",
			"anon 14696448\nkernel 282624\nshmem 8388608\nswapcached 0\ninactive_anon 20738048\nactive_anon 0\nunevictable 2347008"},
	} {
		tree := Tree(testkit.Tree(t, map[string]string{
			"a.service/memory.max": "25165824", "a.service/memory.swap.current": group.swapped, "a.service/memory.stat": group.stat,
		}))
		if worst, excess := tree.Overflow(); worst != "/a.service" || excess != pages-25165824 {
			t.Errorf("if %s, %q is over by %d bytes", name, worst, excess)
		}
	}
}
