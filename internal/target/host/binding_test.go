package host

import (
	"fmt"
	"testing"

	"ramswap/internal/kernel/lio"
	"ramswap/internal/kernel/rdma"
	"ramswap/internal/plumbing/address"
	"ramswap/internal/target/plan"
)

func TestEachExportFindsItsPort(t *testing.T) {
	// A device's name stands for its instance.
	port := func(device, number int, guid address.GUID) rdma.Port {
		return rdma.Port{Device: string(rune(device)), Number: number, GID: address.GID{GUID: guid}, Netdev: fmt.Sprint("eth", number)}
	}
	type records = map[address.GUID]binding
	first, second := binding{Device: 7, Number: 1, Netdev: "eth1"}, binding{Device: 7, Number: 2, Netdev: "eth2"}
	for name, c := range map[string]struct {
		ports    []rdma.Port
		bindings records
		want     string
	}{
		"as it was":                {[]rdma.Port{port(7, 1, 0xa)}, records{0xa: first}, "a "},
		"with no record":           {[]rdma.Port{port(7, 1, 0xa)}, records{0xa: {}}, "a "},
		"a new MAC":                {[]rdma.Port{port(7, 1, 0xc)}, records{0xa: first}, "a "},
		"an older record":          {[]rdma.Port{port(7, 1, 0xc), port(7, 2, 0xb)}, records{0xa: {Device: 7}, 0xb: {Device: 7}}, "a b "},
		"a new device":             {[]rdma.Port{port(8, 1, 0xa)}, records{0xa: first}, "a replaced "},
		"a new device and MAC":     {[]rdma.Port{port(8, 1, 0xc)}, records{0xa: first}, "a replaced "},
		"a bond":                   {[]rdma.Port{port(7, 1, 0xb), port(7, 2, 0xb)}, records{0xa: first, 0xb: second}, "a b "},
		"a bond before any export": {[]rdma.Port{port(7, 1, 0xb), port(8, 1, 0xb)}, nil, "b 0 "},
		"a bond with one export":   {[]rdma.Port{port(8, 1, 0xb), port(7, 2, 0xb)}, records{0xb: second}, "0 b "},
		"another card":             {[]rdma.Port{port(8, 2, 0xc)}, records{0xa: first}, "c "},
	} {
		host, got := plan.Host{Ports: c.ports, Exports: map[address.GUID]lio.Export{}}, ""
		for guid := range c.bindings {
			host.Exports[guid] = lio.Export{Port: guid}
		}
		bind(&host, c.bindings, func(p rdma.Port) uint64 { return uint64(p.Device[0]) })
		for _, port := range c.ports {
			guid := host.ExportName(port).GUID
			if got += fmt.Sprintf("%x ", uint64(guid)); host.Replaced[guid] {
				got += "replaced "
			}
		}
		if got != c.want {
			t.Errorf("%s gives %q, want %q", name, got, c.want)
		}
	}
}
