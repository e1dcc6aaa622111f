package plan

import (
	"encoding/json"
	"testing"
	"time"

	"ramswap/internal/kernel/lio"
	"ramswap/internal/kernel/scsi"
	"ramswap/internal/plumbing/address"
	"ramswap/internal/plumbing/runstate"
)

func TestARemappedDiskIsInUseUntilItsClientHasSpokenOfItsKey(t *testing.T) {
	diskAt := func(lun, keyChanges uint64, users ...address.InitiatorID) lio.Disk {
		return lio.Join("a", lio.Piece{Place: scsi.FirstPiece, Label: lio.Label{LUN: lun}, KeyChanges: keyChanges, Users: users})
	}
	disk, keyed := diskAt(7, 3), diskAt(7, 3, address.InitiatorID{Port: 1})
	noted := NoteUsers([]lio.Disk{keyed})
	var ofVersion020 Remaps
	if err := json.Unmarshal([]byte(`{"a":{"lun":7,"port":1,"users":[{"Extension":0,"Port":1}],"heard_at":5}}`), &ofVersion020); err != nil {
		t.Fatal(err)
	}
	for _, known := range []Remaps{noted, ofVersion020} {
		now := runstate.Moment(0)
		for _, c := range []struct {
			after      time.Duration
			generation uint64
			inUse      bool
		}{{time.Hour, 3, true}, {time.Hour, 3, true}, {time.Hour, 5, true}, {keySettles - 1, 5, true}, {1, 5, false}} {
			now += runstate.Moment(c.after)
			known = known.Settle([]lio.Disk{diskAt(7, c.generation)}, now)
			if known.Complete(disk).InUse() != c.inUse {
				t.Fatalf("wrong at %+v", c)
			}
		}
	}
	// Once the key is back, taking it away means that the client has left.
	if noted.Settle([]lio.Disk{keyed}, 1).Complete(disk).InUse() {
		t.Error("the record outlasts the key")
	}
	if noted.Complete(diskAt(8, 3)).InUse() {
		t.Error("the record of an older disk counts for a new one")
	}
}
