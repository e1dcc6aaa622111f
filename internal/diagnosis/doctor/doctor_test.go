package doctor

import (
	"errors"
	"net/netip"
	"testing"
	"time"

	"ramswap/internal/kernel/rdma"
	"ramswap/internal/kernel/systemd"
	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/report"
	"ramswap/internal/plumbing/testkit"
)

const (
	guid  = "0c42:a103:00aa:0011"
	port1 = "class/infiniband/ibp1s0/ports/1/"
)

type files = map[string]string

func TestPorts(t *testing.T) {
	port := func(state string) files { return testkit.InfiniBandPort("ibp1s0", 1, guid, state) }
	second := func(state string) files { return testkit.InfiniBandPort("ibp1s0", 2, "0c42:a103:00aa:0012", state) }
	active, noGUID := port("4: ACTIVE"), files{port1 + "gids/0": "fe80:0000:0000:0000:0000:0000:0000:0000"}
	ethernet, function := files{port1 + "link_layer": "Ethernet"}, files{"class/infiniband/ibp1s0/device/physfn/vendor": "0x15b3"}
	inGuest := files{"class/infiniband/ibp1s0/device/vendor": "0x15b3", "class/infiniband/ibp1s0/device/device": "0x1018"}
	for name, c := range map[string]struct {
		sys  []files
		want []string
	}{
		"none":              {nil, []string{"error no-rdma-port"}},
		"a spare port":      {[]files{active, second("1: DOWN")}, []string{"info healthy.*InfiniBand", "info port-down"}},
		"no subnet manager": {[]files{port("1: DOWN"), second("2: INIT")}, []string{"error port-down.*port 2.*no subnet manager.*opensm", "error port-down.*cable"}},
		"RoCE has none":     {[]files{port("2: INIT"), ethernet}, []string{`error port-down: port \S+ \(ibp1s0 port 1\) is down; check the cable`}},
		"disabled":          {[]files{port("1: DOWN"), {port1 + "phys_state": "3: Disabled"}}, []string{"error port-down.*ibportstate -C ibp1s0 -P 1"}},
		"no GUID":           {[]files{active, noGUID}, []string{"error no-port-guid.*driver"}},
		"a bare function":   {[]files{port("1: DOWN"), noGUID, function}, []string{"error no-port-guid.*vf N node_guid"}},
		"a function":        {[]files{active, inGuest}, []string{"info healthy", "info no-discovery"}},
		"a few errors":      {[]files{active, {port1 + "counters/symbol_error": "3"}}, []string{"info healthy"}},
		"a bad cable":       {[]files{active, {port1 + "counters/symbol_error": "65535"}}, []string{"warning poor-link.*ibping -S -C ibp1s0 -P 1.*-G 0x0c42a10300aa0011", "info"}},
		"one lane":          {[]files{active, {port1 + "rate": "10 Gb/sec (1X QDR)"}}, []string{"warning poor-link.*one lane", "info"}},
		"only RoCE v1":      {[]files{active, ethernet, {port1 + "gid_attrs/types/0": "IB/RoCE v1"}}, []string{"warning roce-v1-only.*cma_roce_mode", "info"}},
		"RoCE v1 and v2":    {[]files{active, ethernet, {port1 + "gid_attrs/types/0": "IB/RoCE v1", port1 + "gid_attrs/types/1": "RoCE v2"}}, []string{"info"}},
		"one lane of RoCE":  {[]files{active, ethernet, {port1 + "rate": "25 Gb/sec (1X EDR)"}}, []string{"info healthy.*RoCE"}},
	} {
		t.Run(name, func(t *testing.T) {
			testkit.Finds(t, Examine(Patience, Ports("ramswap-client", rdma.AllPorts(testkit.Tree(t, c.sys...)))).Findings, c.want...)
		})
	}
}

func TestADeviceNameStaysTextInACommand(t *testing.T) {
	if got := LinkTestFrom(rdma.Port{Device: "a;b", Number: 1}, 1, netip.Addr{})[1]; got != "then here: ibping -C 'a;b' -P 1 -c 5 -G 0x0000000000000001" {
		t.Error(got)
	}
}

func TestOneCheckNeverHidesAnother(t *testing.T) {
	down := fault.New(fault.PortDown, "down")
	stuck := Check{"the stuck one", func(*Findings) error { <-t.Context().Done(); return nil }}
	failing := Check{"the failing one", func(*Findings) error { return errors.New("why") }}
	again := Check{"the same cause", func(found *Findings) error { found.Add(report.Error, "store1", down); return nil }}
	testkit.Finds(t, Examine(time.Second, stuck, failing, Known(down), again).Findings,
		"error port-down", "warning not-checked: the stuck one", "warning not-checked: the failing one.*why")
}

func TestSoftRoCEOnAnInterfaceThatHasGone(t *testing.T) {
	findings := Examine(Patience, Kernel([]string{"renamed0"})).Findings
	testkit.Finds(t, findings[len(findings)-1:], "error no-rdma-port: .*no network interface renamed0")
}

func TestUnits(t *testing.T) {
	var found Findings
	for _, state := range []systemd.Unit{{Enabled: true, Active: true}, {Masked: true}, {Active: true}, {Enabled: true, Failed: true}, {Enabled: true}} {
		found.Add(report.Warning, "", Unit{Name: "u", Enabled: true, Active: true}.check(state))
	}
	testkit.Finds(t, found, ".*systemctl unmask u", ".*systemctl enable --now u", ".*systemctl restart u", ".*systemctl start u")
}
