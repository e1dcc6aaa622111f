package plan

import (
	"fmt"
	"testing"

	"ramswap/internal/kernel/memory"
	"ramswap/internal/kernel/rdma"
	"ramswap/internal/plumbing/size"
	"ramswap/internal/plumbing/testkit"
)

func TestDisksPreferTheNodeOfTheirCards(t *testing.T) {
	for _, c := range []struct{ first, second, line, want string }{
		{"1", "1", "", "1"},
		{"1", "-1", `numa_node = "Card"`, "1"},
		{"0", "1", "", "any"},
		{"0", "1", `ports = ["5849:560e:53b7:0b02"]`, "1"},
		{"1", "1", `numa_node = "any"`, "any"},
		{"1", "1", `numa_node = 0`, "0"},
		{"1", "1", `numa_node = 2`, "any, with a warning"},
	} {
		host := newHost()
		host.Nodes = []memory.Node{{Number: 0}, {Number: 1}}
		host.Ports = rdma.Ports(testkit.Tree(t, testkit.InfiniBandPort("a", 1, port1.String(), "4: ACTIVE"), testkit.InfiniBandPort("b", 1, port2.String(), "4: ACTIVE"),
			map[string]string{"class/infiniband/a/device/numa_node": c.first, "class/infiniband/b/device/numa_node": c.second}))
		_, planned := makePlan(t, host, c.line+"\n"+declare("a", "1GiB", 1), Force{})
		got := "any"
		if planned.Node != nil {
			got = fmt.Sprint(*planned.Node)
		}
		if len(planned.Warnings) > 0 {
			got += ", with a warning"
		}
		if got != c.want {
			t.Errorf("%+v gives %s", c, got)
		}
	}
}

func TestADiskFillsNoNode(t *testing.T) {
	first := 0
	for _, c := range []struct {
		available []size.Bytes
		preferred *int
		amount    size.Bytes
		want      string
	}{
		{[]size.Bytes{95, 95}, &first, 80, "[0]"},
		{[]size.Bytes{95, 95}, &first, 90, "[0 1]"},
		{[]size.Bytes{95, 95}, nil, 80, "[]"},
		{[]size.Bytes{95, 95}, nil, 150, "[0 1]"},
		{[]size.Bytes{15, 95}, &first, 40, "[1]"},
		{[]size.Bytes{15, 95, 95}, &first, 120, "[1 2]"},
		{[]size.Bytes{95, 95}, &first, 180, "[0 1]"},
		{[]size.Bytes{95}, nil, 90, "[]"},
	} {
		nodes := []memory.Node{{Number: 9}} // it has only CPUs
		for number, available := range c.available {
			nodes = append(nodes, memory.Node{Number: number, Total: 100 * size.GiB, Available: available * size.GiB})
		}
		if got := fmt.Sprint(Place(nodes, c.preferred, c.amount*size.GiB)); got != c.want {
			t.Errorf("%+v gives %s", c, got)
		}
	}
}
