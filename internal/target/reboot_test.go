package target

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"ramswap/internal/kernel/lio"
	"ramswap/internal/kernel/scsi"
	"ramswap/internal/plumbing/address"
	"ramswap/internal/plumbing/runstate"
	"ramswap/internal/target/lender"
)

func TestWhenARebootIsRefused(t *testing.T) {
	users := []address.InitiatorID{{Port: 1}}
	for _, c := range []struct {
		disk    lio.Disk
		silence time.Duration
		want    string
	}{
		{lio.Disk{}, time.Hour, ""},
		{lio.Disk{Users: users}, time.Second, ""},
		{lio.Disk{Users: users, Staying: scsi.Copying}, time.Second, ""},
		{lio.Disk{Users: users}, time.Minute, "node1 would lose its pages, as it is silent"},
		{lio.Disk{Users: users, Staying: scsi.NoRoom}, time.Second, "node1 would lose its pages, as they do not fit"},
		{lio.Disk{Users: users, Staying: scsi.OnlyCopy}, time.Second, "node1 would lose its pages, as its mirror"},
	} {
		c.disk.Name = "node1"
		under := func(policy rebootPolicy) error {
			return oneRefusal(rebootRefusals(policy, []lio.Disk{c.disk}, lender.Hearings{"node1": {At: runstate.Now() - runstate.Moment(c.silence)}}))
		}
		if got := under(refuseALoss); (got == nil) != (c.want == "") || !strings.HasPrefix(fmt.Sprint(got), c.want) {
			t.Errorf("%+v gives %v", c, got)
		}
		if under(refuseNever) != nil || !strings.Contains(fmt.Sprint(under(refuseWhileLending)), "node1") {
			t.Errorf("%+v goes against refuse_reboot", c)
		}
	}
}
