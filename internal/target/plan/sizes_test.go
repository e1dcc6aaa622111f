package plan

import (
	"fmt"
	"strings"
	"testing"

	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/size"
)

func TestNoDiskIsLargerThanTheKernelCanMake(t *testing.T) {
	const largest = 8 * (512*size.GiB - 4*size.KiB)
	for amount, want := range map[string]size.Bytes{"auto": largest, "100%": largest, "512GiB": 512 * size.GiB, "4TiB": 0} {
		host := newHost()
		host.PageSize, host.Memory.Total, host.Memory.Available = 4*size.KiB, 5*size.TiB, 5*size.TiB
		planned := apply(t, host, declare("a", amount, 1))
		if disk, _ := host.Disk("a"); disk.Size != want || strings.Contains(fmt.Sprint(planned.Refusals), "at most 4194303MiB") != (want == 0) {
			t.Errorf("%s gives %d bytes, %v", amount, disk.Size, planned.Refusals)
		}
	}
}

func TestZFSCacheCountsAsRoom(t *testing.T) {
	host := newHost()
	host.Memory.Available, host.ZFSCache = size.GiB, 4*size.GiB
	for amount, fits := range map[string]bool{"4G": true, "5G": false} {
		if _, planned := makePlan(t, host, declare("a", amount, 1), Force{}); (len(planned.Refusals) == 0) != fits {
			t.Errorf("%s gives %v", amount, planned.Refusals)
		}
	}
}

func TestARaisedReserveTakesRAMBack(t *testing.T) {
	for _, c := range []struct{ a, b, want string }{
		{"4G", "2G", "2 GiB 1 GiB"},
		{"50%", "1G", "1.5 GiB 1 GiB"},
		{"auto", "1G", "2 GiB 1 GiB"},
		{"2G", "1G", "2 GiB 1 GiB"},
	} {
		host, rebooted, clients := newHost(), newHost(), declare("a", c.a, 1)+declare("b", c.b, 2)
		host.Memory.Available = 20 * size.GiB
		apply(t, host, clients)
		host.swapOn(0, firstClient)
		before, raised := host.Disks[0].Size, "reserve = '7G'\n"+clients
		planned := apply(t, host, raised)
		said := fmt.Sprint(planned.Pending, planned.Warnings)
		if takes := before > 2*size.GiB; len(planned.Refusals) > 0 || planned.Gains ||
			strings.Contains(said, "a is to give back") != takes || strings.Contains(said, "not kept") != takes {
			t.Errorf("%+v gives %+v", c, planned)
		}
		for range 2 {
			host.clientGoesOn(true)
			planned = apply(t, host, raised)
		}
		apply(t, rebooted, raised)
		for _, h := range []*model{host, rebooted} {
			a, _ := h.Disk("a")
			if b, _ := h.Disk("b"); fmt.Sprint(a.Size, b.Size) != c.want || strings.Contains(fmt.Sprint(planned.Warnings), "not kept") {
				t.Errorf("%+v ends with %s and %s, %v", c, a.Size, b.Size, planned.Warnings)
			}
		}
	}
}

func TestAReserveThatLeavesNothingIsNamed(t *testing.T) {
	host := liveHost(t, "4G")
	if planned := apply(t, host, "reserve = '10G'\n"+declare("a", "4G", 1)); len(planned.Steps) > 0 || planned.Warnings[0].Cause != string(fault.ReserveShort) {
		t.Errorf("got %+v", planned)
	}
}
