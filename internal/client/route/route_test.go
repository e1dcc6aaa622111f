package route

import (
	"fmt"
	"testing"

	"ramswap/internal/client/config"
	"ramswap/internal/kernel/rdma"
	"ramswap/internal/plumbing/address"
	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/testkit"
)

func TestTheCabledPortIsFoundByGUID(t *testing.T) {
	const first, second = 0x5849560e59150301, 0x5849560e59150302
	for _, c := range []struct {
		firstState string
		local      address.GUID
		pkey       address.PKey
		want       string
	}{
		{"4: ACTIVE", 0, 0xffff, "ibp1s0/1 ibp1s0/2 "},
		{"1: DOWN", 0, 0xffff, "ibp1s0/2 "},
		{"4: ACTIVE", second, 0x8004, "ibp1s0/2 "},
		{"2: INIT", first, 0xffff, string(fault.PortDown)},
		{"1: DOWN", 0, 0x8005, string(fault.PKeyMismatch)},
		{"4: ACTIVE", 9, 0xffff, string(fault.NoRDMAPort)},
	} {
		ports := rdma.Ports(testkit.Tree(t,
			testkit.InfiniBandPort("ibp1s0", 1, "5849:560e:5915:0301", c.firstState),
			testkit.InfiniBandPort("ibp1s0", 2, "5849:560e:5915:0302", "4: ACTIVE")))
		found, err := All(config.Target{Ports: []address.GID{{Prefix: address.DefaultPrefix, GUID: 1}}, LocalPort: c.local, PKey: c.pkey}, ports)
		got := ""
		for _, r := range found {
			got += fmt.Sprintf("%s/%d ", r.From.Device, r.From.Number)
		}
		if err != nil {
			got = string(fault.From(err).Cause)
		}
		if got != c.want {
			t.Errorf("%+v gives %q", c, got)
		}
	}
}

func TestThePortsOwnPrefixIsTriedFirst(t *testing.T) {
	const outlived = 0xfec0 << 48
	ports := rdma.Ports(testkit.Tree(t, testkit.InfiniBandPort("ibp1s0", 1, "5849:560e:5915:0301", "4: ACTIVE")))
	found, err := All(config.Target{Ports: []address.GID{{Prefix: outlived, GUID: 1}}, PKey: 0xffff}, ports)
	if err != nil || len(found) != 2 || found[0].Login.Port.Prefix != address.DefaultPrefix || found[1].Login.Port.Prefix != outlived {
		t.Errorf("got %+v, %v", found, err)
	}
}
