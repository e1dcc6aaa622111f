package plan

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"ramswap/internal/kernel/rdma"
	"ramswap/internal/plumbing/address"
	"ramswap/internal/plumbing/conf"
)

const onboard, roceClient address.GUID = 0x3eecef_fffe_000001, 0x3eecef_fffe_000002

// mixedHost has an InfiniBand port, and an onboard card that speaks RoCE.
func mixedHost() *model {
	host := newHost()
	host.Ports[1] = rdma.Port{GID: address.GID{GUID: onboard}, Ethernet: true, ByIPOnly: true, Netdev: "eno1"}
	return host
}

var (
	bothPorts   = conf.Line("ports", port1.String(), onboard.String())
	declareRoCE = "[[client]]\nname = 'r'\nsize = '1G'\n" + conf.Line("port", roceClient.String())
)

func admittedOnboard(host *model) string {
	var names []string
	for _, name := range host.Exports[onboard].ACLs {
		names = append(names, name)
	}
	slices.Sort(names)
	return fmt.Sprint(host.Exports[onboard].Ours, names)
}

func TestTheOnboardCardExportsOnlyWhereThatIsMeant(t *testing.T) {
	for text, want := range map[string]string{
		declare("a", "1G", 1):                          "false []",
		declare("a", "1G", 1) + declareRoCE:            "true [r r]",
		bothPorts + declare("a", "1G", 1):              "true [a a]",
		"soft_roce = 'eno1'\n" + declare("a", "1G", 1): "true [a a]",
	} {
		host := mixedHost()
		apply(t, host, text)
		if got := admittedOnboard(host); got != want || (host.Listener != 0) != host.Exports[onboard].Ours {
			t.Errorf("%sgives %s and the listener %d, want %s", text, got, host.Listener, want)
		}
	}
}

func TestClientsInUseLeaveTheOnboardCardAtOnce(t *testing.T) {
	for _, c := range []struct {
		before, after string
		session       bool
		want          string
	}{
		{"", "", false, "false []"},
		{declareRoCE, declareRoCE, false, "true [r r]"},
		{declareRoCE, "", false, "true [r r]"}, // it is no longer declared, but has pages here
		{"", "", true, "true [a]"},
	} {
		host := mixedHost()
		apply(t, host, bothPorts+declare("a", "1G", 1)+c.before)
		for i, disk := range host.Disks {
			host.swapOn(i, disk.Owners...)
		}
		export := host.Exports[onboard]
		export.Connected = map[address.InitiatorID]bool{host.Disks[0].Users[0]: c.session}
		host.Exports[onboard] = export
		apply(t, host, declare("a", "1G", 1)+c.after)
		if again := apply(t, host, declare("a", "1G", 1)+c.after); admittedOnboard(host) != c.want || len(again.Steps) > 0 || len(host.Exports[port1].ACLs) < len(host.Disks) {
			t.Errorf("%+v gives %+v, and then %v", c, host.Exports, again.Steps)
		}
	}
}

func TestAFirstRoCEClientNeedsItsPortNamed(t *testing.T) {
	host := mixedHost()
	for text, refused := range map[string]bool{"": true, bothPorts: false, "soft_roce = 'eno1'": false, declareRoCE: false} {
		c, _ := makePlan(t, host, text, Force{})
		if err := CheckNewPort(c, host.Ports, roceClient+1); strings.Contains(fmt.Sprint(err), "ports = ") != refused {
			t.Errorf("%q gives %v", text, err)
		}
		if CheckNewPort(c, host.Ports, port2) != nil || CheckNewPort(c, host.Ports[1:], roceClient+1) != nil {
			t.Errorf("%q refuses an InfiniBand client, or a host with only RoCE", text)
		}
	}
}

func TestAPortWithANewMACIsNotOpenedAgain(t *testing.T) {
	for _, top := range []string{"", conf.Line("ports", port2.String()), conf.Line("ports", onboard.String())} {
		host := newHost()
		host.Ports = host.Ports[1:]
		apply(t, host, declare("a", "1G", 1))
		host.Ports[0].GID.GUID = onboard
		host.swapOn(0, host.Disks[0].Owners...)
		host.ExportedAs = map[rdma.Port]address.GUID{host.Ports[0]: port2}
		text := top + declare("a", "1G", 1) + declare("b", "1G", 2)
		if planned := apply(t, host, text); len(host.Exports) != 1 || len(host.Exports[port2].ACLs) != 2 || len(planned.Warnings)+len(planned.Pending) > 0 {
			t.Errorf("%q gives %+v", top, planned)
		}
		host.Replaced[port2] = true
		if apply(t, host, text); len(host.Exports) != 1 || len(host.Exports[onboard].ACLs) != 2 {
			t.Errorf("on a new device, %q gives %+v", top, host.Exports)
		}
	}
}
