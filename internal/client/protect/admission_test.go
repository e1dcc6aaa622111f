package protect

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"ramswap/internal/client/clienttest"
	"ramswap/internal/kernel/cgroup"
	"ramswap/internal/plumbing/size"
)

func TestOnlyBarsLeavesAndNeverWins(t *testing.T) {
	groups := map[cgroup.Group]standing{}
	for _, leaf := range []cgroup.Group{"/batch.slice/a.service", "/batch.slice/b.service", "/system.slice/c.service", "/system.slice/ramswap-7.scope", "/lxc/101", "/vm.slice/d.scope"} {
		withLeaf(groups, leaf, standing{})
	}
	for want, record := range map[string]essentials{
		"[]":                   {Named: []string{"c.service"}},
		"[/lxc/101 /vm.slice]": {Never: []string{"vm.slice"}, Named: []string{"/lxc/*"}},
		"[/batch.slice/b.service /system.slice/c.service /vm.slice/d.scope]": {Only: []string{"batch.slice", "/lxc/1*"}, Never: []string{"b.service"}},
	} {
		bars := map[cgroup.Group]size.Bytes{}
		if barByRules(bars, groups, record); fmt.Sprint(slices.Sorted(maps.Keys(bars))) != want {
			t.Errorf("%+v bars %v", record, bars)
		}
	}
}

func TestBarredPagesAreRecalledOnlyIfTheyFit(t *testing.T) {
	groups := map[cgroup.Group]standing{}
	for leaf, swapped := range map[cgroup.Group]size.Bytes{"/a.service": 30, "/b.service": 30, "/c.service": 10, "/free.service": 1} {
		withLeaf(groups, leaf, standing{usage: cgroup.Usage{Swap: swapped * size.MiB}})
	}
	s := shield{Guard: &Guard{}, recalls: make(chan []cgroup.Group, 1)}
	s.memory.Available = 100 * size.MiB
	s.follow(groups, map[cgroup.Group]size.Bytes{"/a.service": 0, "/b.service": 0, "/c.service": 0}, nil)
	if got := fmt.Sprint(<-s.recalls); got != "[/a.service /c.service]" {
		t.Error(got)
	}
}

func TestZswapIsCappedUnderALimitAndPutBack(t *testing.T) {
	tree := clienttest.New(t)
	tree.Write("sys/module/zswap/parameters", map[string]string{"enabled": "N", "accept_threshold_percent": "90"})
	g := newGuard(tree, "a", &fakeSystemd{})
	expect := func(want string) {
		t.Helper()
		if got := g.zswap().Text("enabled") + " " + g.zswap().Text("accept_threshold_percent"); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	must(t, g.Protect(Rules{}))
	expect("N 90")
	must(t, g.Protect(Rules{Compress: true}), g.Protect(Rules{Compress: true}))
	expect("Y 100")
	must(t, g.zswap().Write("accept_threshold_percent", 70), g.Unprotect())
	expect("N 70")

	for _, unit := range []string{"free", "limited", "strict"} {
		tree.AddUnit(unit+".service", size.MiB)
	}
	tree.Write("sys/fs/cgroup", map[string]string{
		"limited.service/memory.max": "8388608", "limited.service/memory.zswap.max": "max", "strict.service/memory.high": "8388608", "strict.service/memory.zswap.max": "4096",
	})
	if got := fmt.Sprint(g.zswapCaps(essentials{Compress: true})); got != "map[/limited.service:4 MiB /strict.service:4 KiB]" {
		t.Error(got)
	}
}
