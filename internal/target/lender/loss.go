package lender

import (
	"fmt"
	"time"

	"ramswap/internal/kernel/lio"
	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/report"
	"ramswap/internal/plumbing/runstate"
)

const (
	lossRecord = "losses.json"
	mostLosses = 100
)

// Loss is a time when --force took a disk from a client that had pages on it.
type Loss struct {
	Name string    `json:"name"`
	Time time.Time `json:"time"`
	// SizeBytes is the disk's, since only the client knows how full it was.
	SizeBytes int64  `json:"size_bytes"`
	Reason    string `json:"reason"`
}

type recordedLoss struct {
	Loss
	At runstate.Moment `json:"at"`
}

// Losses lists those since the boot, from the oldest.
func (l Lender) Losses() ([]Loss, error) {
	var recorded []recordedLoss
	err := l.Load(lossRecord, &recorded)
	losses := []Loss{}
	for _, r := range recorded {
		r.Time = r.At.Time().Truncate(time.Second)
		losses = append(losses, r.Loss)
	}
	return losses, err
}

// recordLoss comes before the loss, so that a kill cannot hide it. The caller holds the lock.
func (l Lender) recordLoss(disk lio.Disk, how string) report.Note {
	loss := Loss{Name: disk.Name, SizeBytes: int64(disk.Size), Reason: fmt.Sprintf("%s lost the pages that it had here, as --force %s", disk.Name, how)}
	lost := fault.New(fault.PagesLost, "%s", loss.Reason).WithFix("`ramswap-client status` there lists the units to restart, unless a mirror had another copy")
	var recorded []recordedLoss
	_ = l.Load(lossRecord, &recorded) // an unreadable record is replaced
	recorded = append(recorded[max(len(recorded)-mostLosses+1, 0):], recordedLoss{loss, l.Now()})
	if err := l.Save(lossRecord, recorded); err != nil {
		lost.Reason += fmt.Sprintf(", and status will not show it (%v)", err)
	}
	return report.NoteOf(disk.Name, lost)
}
