package lender

import (
	"maps"

	"ramswap/internal/kernel/lio"
	"ramswap/internal/plumbing/runstate"
)

const heardRecord = "heard.json"

// Hearing is when a disk's count of commands was last seen to rise. The kernel keeps no such time.
type Hearing struct {
	LUN      uint64 `json:"lun"`
	Commands int64  `json:"commands"`
	// At is when we began to listen, until Heard is set.
	At    runstate.Moment `json:"at"`
	Heard bool            `json:"heard"`
}

// Hearings are by the disk's name.
type Hearings map[string]Hearing

// Hear brings the record up to this moment, without saving it.
func (l Lender) Hear(disks []lio.Disk) (before, now Hearings) {
	before = Hearings{}
	_ = l.Load(heardRecord, &before) // an unreadable record only starts the silences anew
	return before, l.hearAgain(before, disks)
}

func (l Lender) hearAgain(h Hearings, disks []lio.Disk) Hearings {
	now := Hearings{}
	for _, disk := range disks {
		last, known := h[disk.Name]
		commands := disk.Traffic.Commands
		if same := known && last.LUN == disk.LUN; !same || commands != last.Commands {
			last = Hearing{disk.LUN, commands, l.Now(), same}
		}
		now[disk.Name] = last
	}
	return now
}

// Listen is Hear for the service, which alone keeps the record.
func (l Lender) Listen(disks []lio.Disk) (Hearings, error) {
	before, now := l.Hear(disks)
	if maps.Equal(before, now) {
		return now, nil
	}
	return now, l.Save(heardRecord, now)
}
