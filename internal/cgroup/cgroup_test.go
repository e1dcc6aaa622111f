package cgroup

import (
	"slices"
	"testing"

	"ramswap/internal/testkit"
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
