package rdma

import (
	"testing"

	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/testkit"
)

func TestCheckLinkAsksTheInterfaceOnlyOnRoCE(t *testing.T) {
	const dir = "class/infiniband/card/ports/1/"
	for _, c := range []struct {
		layer, state, operstate string
		up                      bool
	}{
		{"InfiniBand", "4: ACTIVE", "down", true},
		{"InfiniBand", "1: DOWN", "up", false},
		{"Ethernet", "1: DOWN", "up", true},
		{"Ethernet", "1: DOWN", "unknown", true},
		{"Ethernet", "4: ACTIVE", "down", false},
		{"Ethernet", "4: ACTIVE", "lowerlayerdown", false},
	} {
		sys := testkit.Tree(t, testkit.InfiniBandPort("card", 1, "5849:560e:53b7:0b01", c.state), map[string]string{
			dir + "link_layer": c.layer, dir + "gid_attrs/ndevs/0": "eth1", "class/net/eth1/operstate": c.operstate,
		})
		if err := Ports(sys)[0].CheckLink(); (err == nil) != c.up || err != nil && !fault.Is(err, fault.PortDown) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}
