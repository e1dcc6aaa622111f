package top

import (
	"fmt"
	"testing"
	"time"

	"ramswap/internal/client/clienttest"
	"ramswap/internal/client/offload"
	"ramswap/internal/kernel/cgroup"
	"ramswap/internal/plumbing/runstate"
	"ramswap/internal/plumbing/size"
)

func TestUnitsAreListedByTheirSwapWithTheirCost(t *testing.T) {
	tree := clienttest.New(t)
	tree.AddQueue("a", 1)
	tree.SwapOn(1)
	for group, swapped := range map[string]string{"system.slice/roomy.service": "4096", "system.slice/tight.service": "8388608", "lxc/101/ns": "8192", "system.slice/calm.service": "0"} {
		tree.AddUnit(group, 20*size.MiB)
		for _, g := range cgroup.Group("/" + group).Lineage() {
			if swapped != "0" {
				tree.Write("sys/fs/cgroup"+string(g), map[string]string{"memory.swap.current": swapped})
			}
		}
	}
	tree.Write("sys/fs/cgroup/system.slice", map[string]string{"memory.swap.current": "8392704", "tight.service/memory.max": "4194304"})
	tree.Remove("sys/fs/cgroup/lxc/101/memory.pressure")
	first, err := Take(tree.Host, nil)
	if err != nil {
		t.Fatal(err)
	}
	first.Units[0].readAt -= runstate.Moment(1000 * time.Second)
	tree.Write("sys/fs/cgroup/system.slice/tight.service", map[string]string{
		"memory.stat": "anon 1\npgmajfault 7000\nworkingset_refault_anon 9", "io.pressure": "some avg10=0.00 total=250000000",
	})
	second, err := Take(tree.Host, &first)
	var got string
	for _, unit := range second.Units {
		got += fmt.Sprintf("%s %d %.0f %t", unit.Name, unit.SwapBytes, unit.FaultsPerSecond, unit.Fits)
		if unit.StalledShare != nil {
			got += fmt.Sprintf(" %.2f", *unit.StalledShare)
		}
		got += "; "
	}
	const want = "tight.service 8388608 7 false 0.25; /lxc/101 8192 0 true; roomy.service 4096 0 true 0.00; calm.service 0 0 true 0.00; "
	if err != nil || got != want || second.Fits || second.RemoteBytes != 16<<20 {
		t.Errorf("got %s%v", got, err)
	}
	tree.SetAvailable(4 * size.KiB)
	if short, _ := Take(tree.Host, nil); short.Units[1].Fits || !short.Units[2].Fits {
		t.Errorf("only one page is free: %+v", short.Units)
	}
}

func TestAContainersPartsAreSummed(t *testing.T) {
	got := offloadAmong(&offload.Progress{Parts: map[cgroup.Group]offload.Part{
		"/lxc/101/a": {State: offload.Kept, Why: "small"}, "/lxc/101/b": {State: offload.Offloading, Freed: 5}, "/lxc/101/c": {State: offload.Settled, Freed: 2},
	}}, []cgroup.Group{"/lxc/101"})
	if got.FreedBytes != 7 || len(got.Units) != 1 || got.Units[0] != (Offloaded{"/lxc/101", offload.Offloading, "", 7}) {
		t.Errorf("got %+v", got)
	}
}
