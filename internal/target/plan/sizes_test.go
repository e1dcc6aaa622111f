package plan

import (
	"fmt"
	"strings"
	"testing"

	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/size"
)

func TestNoDiskIsLargerThanTheKernelCanMake(t *testing.T) {
	const largest = 512*size.GiB - 4*size.KiB
	for amount, want := range map[string]size.Bytes{"auto": largest, "100%": largest, "511GiB": 511 * size.GiB, "512GiB": 0} {
		host := newHost()
		host.PageSize, host.Memory.Total, host.Memory.Available = 4*size.KiB, 768*size.GiB, 760*size.GiB
		planned := apply(t, host, declare("a", amount, 1))
		if disk, _ := host.Disk("a"); disk.Size != want || strings.Contains(fmt.Sprint(planned.Refusals), "at most 524287MiB") != (want == 0) {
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

func TestAReserveThatIsNotKeptIsNamed(t *testing.T) {
	host := newHost()
	apply(t, host, declare("a", "4G", 1))
	for reserve, kept := range map[string]bool{"6G": true, "7G": false} {
		planned := apply(t, host, "reserve = '"+reserve+"'\n"+declare("a", "4G", 1))
		if len(planned.Steps) > 0 || strings.Contains(fmt.Sprint(planned.Warnings), "not kept") == kept || !kept && planned.Warnings[0].Cause != string(fault.ReserveShort) {
			t.Errorf("%s gives %+v", reserve, planned)
		}
	}
}
