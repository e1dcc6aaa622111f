package plan

import (
	"slices"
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
	// Generation is the piece's count of changes to its keys, which the unmapping is not one of.
	// A record of version 0.2.0 has none.
	Generation *uint64 `json:"generation"`
	// ChangedAt is when that count was seen to have risen.
	ChangedAt runstate.Moment `json:"changed_at"`
}

// Remaps are by the piece's name.
type Remaps map[string]Remap

// NoteUsers comes before the keys are cleared.
func NoteUsers(disks []lio.Disk) Remaps {
	remaps := Remaps{}
	for _, disk := range disks {
		for _, piece := range disk.Pieces {
			if piece.InUse() {
				remaps[lio.PieceName(disk.Name, piece.Place)] = Remap{LUN: piece.LUN, Users: piece.Users, Generation: &piece.KeyChanges}
			}
		}
	}
	return remaps
}

// Complete gives a disk the users whose keys we have cleared. Whatever may free a piece reads it so.
func (r Remaps) Complete(disk lio.Disk) lio.Disk {
	pieces := slices.Clone(disk.Pieces)
	for i, piece := range pieces {
		if known := r[lio.PieceName(disk.Name, piece.Place)]; known.LUN == piece.LUN && !piece.InUse() {
			pieces[i].Users = known.Users
		}
	}
	return lio.Join(disk.Name, pieces...)
}

// Settle forgets each user that has its key again, or has registered and left. It takes the disks as the kernel has them.
func (r Remaps) Settle(disks []lio.Disk, now runstate.Moment) Remaps {
	left := Remaps{}
	for _, disk := range disks {
		for _, piece := range disk.Pieces {
			name := lio.PieceName(disk.Name, piece.Place)
			known, noted := r[name]
			switch {
			case !noted || known.LUN != piece.LUN || piece.InUse() || known.ChangedAt != 0 && time.Duration(now-known.ChangedAt) >= keySettles:
				continue
			case known.Generation == nil:
				known.Generation = &piece.KeyChanges
			case known.ChangedAt == 0 && piece.KeyChanges != *known.Generation:
				known.ChangedAt = now
			}
			left[name] = known
		}
	}
	return left
}
