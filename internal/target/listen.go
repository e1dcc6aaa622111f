package target

import (
	"maps"
	"time"

	"ramswap/internal/kernel/lio"
	"ramswap/internal/plumbing/runstate"
)

const (
	heardRecord = "heard.json"
	// A client with pages here sends a heartbeat every 2 s.
	silentAfter     = 15 * time.Second
	longSilentAfter = time.Minute
)

// hearing is when a disk's count of commands was last seen to rise. The kernel keeps no such time.
type hearing struct {
	LUN      uint64 `json:"lun"`
	Commands int64  `json:"commands"`
	// At is when we began to listen, until Heard is set.
	At    runstate.Moment `json:"at"`
	Heard bool            `json:"heard"`
}

// hearings are by the disk's name.
type hearings map[string]hearing

// hear brings the record up to this moment, without saving it.
func hear(disks []lio.Disk) (before, now hearings) {
	before = hearings{}
	_ = state.Load(heardRecord, &before) // an unreadable record only starts the silences anew
	return before, before.update(disks)
}

func (h hearings) update(disks []lio.Disk) hearings {
	now := hearings{}
	for _, disk := range disks {
		last, known := h[disk.Name]
		commands := lio.TrafficOf(disk.Name).Commands
		if same := known && last.LUN == disk.LUN; !same || commands != last.Commands {
			last = hearing{disk.LUN, commands, runstate.Now(), same}
		}
		now[disk.Name] = last
	}
	return now
}

// listen is hear for the service, which alone keeps the record.
func listen(disks []lio.Disk) (hearings, error) {
	before, now := hear(disks)
	if maps.Equal(before, now) {
		return now, nil
	}
	return now, state.Save(heardRecord, now)
}
