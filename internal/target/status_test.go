package target

import (
	"strings"
	"testing"
	"time"

	"ramswap/internal/kernel/lio"
	"ramswap/internal/kernel/scsi"
	"ramswap/internal/plumbing/address"
	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/runstate"
	"ramswap/internal/target/lender"
	"ramswap/internal/target/plan"
)

func TestStatusNamesTheCauseAndTheCommand(t *testing.T) {
	used := lio.Disk{Name: "a", Label: lio.Label{LUN: 1}, Users: []address.InitiatorID{{Port: 1}}}
	staying, pending := used, []Note{{Name: "a", Cause: string(fault.DiskInUse)}}
	copying, onlyCopy := used, used
	staying.Staying, copying.Staying, onlyCopy.Staying = scsi.NoRoom, scsi.Copying, scsi.OnlyCopy
	for want, c := range map[string]struct {
		disks              []lio.Disk
		drained, forgotten bool
		silence            time.Duration
		notes              []Note
	}{
		"in-use||":                                {disks: []lio.Disk{used}, silence: 50 * time.Second},
		"in-use|client-silent|drain --force a":    {disks: []lio.Disk{used}, silence: time.Hour},
		"pending|disk-in-use|set --force a":       {disks: []lio.Disk{used}, silence: time.Hour, notes: pending},
		"pending|disk-in-use|remove --force a":    {disks: []lio.Disk{used}, silence: time.Hour, notes: pending, forgotten: true},
		"pending|disk-in-use|client status":       {disks: []lio.Disk{used}, drained: true},
		"pending|pages-do-not-fit|stop programs":  {disks: []lio.Disk{staying}, drained: true},
		"pending|client-silent|drain --force a":   {disks: []lio.Disk{staying}, drained: true, silence: 20 * time.Second},
		"pending|copy-filling|wait":               {disks: []lio.Disk{copying}, drained: true},
		"pending|only-copy|other target":          {disks: []lio.Disk{onlyCopy}, drained: true},
		"drained|drained|ramswap-target resume a": {drained: true},
	} {
		heard := lender.Hearing{At: runstate.Now() - runstate.Moment(c.silence)}
		got, parts := describe("a", !c.forgotten, plan.Host{Disks: c.disks, Drain: plan.Drain{All: c.drained}}, heard, c.notes), strings.Split(want, "|")
		if got.State != parts[0] || got.Cause != parts[1] || !strings.Contains(got.Fix, parts[2]) {
			t.Errorf("want %s, got %+v", want, got)
		}
	}
}
