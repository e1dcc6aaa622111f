package plan

import (
	"fmt"
	"testing"

	"ramswap/internal/rdma"
	"ramswap/internal/testkit"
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
		host.Nodes = []int{0, 1}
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
