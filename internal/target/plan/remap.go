package plan

import (
	"time"

	"ramswap/internal/kernel/lio"
	"ramswap/internal/plumbing/address"
	"ramswap/internal/plumbing/runstate"
)

// keySettles covers the moment between the kernel's counting of a key and its listing of it.
const keySettles = 5 * time.Second

// Remap stands in for the keys that unmapping a disk has cleared, until its client has spoken of them again.
// No time limit could do that: a client may be cut off between its first command and its key.
type Remap struct {
	LUN   uint64                `json:"lun"`
	Users []address.InitiatorID `json:"users"`
	// Generation is the disk's count of changes to its keys, which the unmapping is not one of.
	// A record of version 0.2.0 has none.
	Generation *uint64 `json:"generation"`
	// ChangedAt is when that count was seen to have risen.
	ChangedAt runstate.Moment `json:"changed_at"`
}

// Remaps are by the disk's name.
type Remaps map[string]Remap

// NoteUsers comes before the keys are cleared.
func NoteUsers(disks []lio.Disk, generations map[string]uint64) Remaps {
	remaps := Remaps{}
	for _, disk := range disks {
		if generation := generations[disk.Name]; disk.InUse() {
			remaps[disk.Name] = Remap{LUN: disk.LUN, Users: disk.Users, Generation: &generation}
		}
	}
	return remaps
}

// Complete gives a disk the users whose keys we have cleared. Whatever may free a disk reads it so.
func (r Remaps) Complete(disk lio.Disk) lio.Disk {
	if known := r[disk.Name]; known.LUN == disk.LUN && !disk.InUse() {
		disk.Users = known.Users
	}
	return disk
}

// Settle forgets each user that has its key again, or has registered and left. It takes the disks as the kernel has them.
func (r Remaps) Settle(disks []lio.Disk, generations map[string]uint64, now runstate.Moment) Remaps {
	left := Remaps{}
	for _, disk := range disks {
		known, noted := r[disk.Name]
		switch generation := generations[disk.Name]; {
		case !noted || known.LUN != disk.LUN || disk.InUse() || known.ChangedAt != 0 && time.Duration(now-known.ChangedAt) >= keySettles:
			continue
		case known.Generation == nil:
			known.Generation = &generation
		case known.ChangedAt == 0 && generation != *known.Generation:
			known.ChangedAt = now
		}
		left[disk.Name] = known
	}
	return left
}
