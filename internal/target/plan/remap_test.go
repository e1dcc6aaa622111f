package plan

import (
	"encoding/json"
	"testing"
	"time"

	"ramswap/internal/kernel/lio"
	"ramswap/internal/plumbing/address"
	"ramswap/internal/plumbing/runstate"
)

func TestARemappedDiskIsInUseUntilItsClientHasSpokenOfItsKey(t *testing.T) {
	disk := lio.Disk{Name: "a", Label: lio.Label{LUN: 7}}
	keyed := disk
	keyed.Users = []address.InitiatorID{{Port: 1}}
	noted := NoteUsers([]lio.Disk{keyed}, map[string]uint64{"a": 3})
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
			known = known.Settle([]lio.Disk{disk}, map[string]uint64{"a": c.generation}, now)
			if known.Complete(disk).InUse() != c.inUse {
				t.Fatalf("wrong at %+v", c)
			}
		}
	}
	// Once the key is back, taking it away means that the client has left.
	if noted.Settle([]lio.Disk{keyed}, nil, 1).Complete(disk).InUse() {
		t.Error("the record outlasts the key")
	}
	disk.LUN = 8
	if noted.Complete(disk).InUse() {
		t.Error("the record of an older disk counts for a new one")
	}
}
