package host

import (
	"net/netip"
	"testing"

	"ramswap/internal/client/clienttest"
)

func TestOnlyAnAwaitedSessionWithASilentAddressPutsOffItsDeletion(t *testing.T) {
	// An address that is not known gets no probe, and counts as silent.
	var silent netip.AddrPort
	const byIP, byPort = "0000:0000:0000:0000:0000:0000:0000:0000", "fe80:0000:0000:0000:5849:560e:53b7:0b01"
	for name, c := range map[string]struct {
		state, gid string
		awaited    []netip.AddrPort
		want       bool
	}{
		"a sound one":         {"running", byIP, []netip.AddrPort{silent}, true},
		"a dead one":          {"fail-fast", byIP, []netip.AddrPort{silent}, false},
		"one that must go":    {"fail-fast", byIP, nil, true},
		"one with no address": {"fail-fast", byPort, []netip.AddrPort{silent}, true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			tree := clienttest.New(t)
			tree.AddSession("a", 1)
			tree.Write("sys/class/scsi_host/host1", map[string]string{"dgid": c.gid, "host_busy": "0"})
			tree.Write("sys/class/srp_remote_ports/port-1:1", map[string]string{"state": c.state, "failed_reconnects": "0"})
			if got := open(t, tree, "a").RenewSession(0, silent, c.awaited); got != c.want {
				t.Errorf("got %t", got)
			}
		})
	}
}
