package target

import (
	"testing"
	"time"

	"ramswap/internal/kernel/lio"
	"ramswap/internal/plumbing/address"
	"ramswap/internal/plumbing/runstate"
)

func TestARemappedDiskIsFreeOnly30SecondsAfterItsClientIsHeard(t *testing.T) {
	users := []address.InitiatorID{{Port: 1}}
	disk, known := lio.Disk{Name: "a", Label: lio.Label{LUN: 7}}, remaps{"a": {LUN: 7, Users: users}}
	now := runstate.Moment(0)
	for _, c := range []struct {
		after        time.Duration
		heard, inUse bool
	}{{time.Hour, false, true}, {time.Hour, true, true}, {29 * time.Second, true, true}, {time.Second, true, false}} {
		now += runstate.Moment(c.after)
		known.settle([]lio.Disk{disk}, func(address.GUID, address.InitiatorID) bool { return c.heard }, now)
		if known.complete(disk).InUse() != c.inUse {
			t.Fatalf("wrong at %+v", c)
		}
	}

	// Once the key is back, taking it away means that the client has left.
	known, keyed := remaps{"a": {LUN: 7, Users: users}}, disk
	keyed.Users = users
	if known.settle([]lio.Disk{keyed}, nil, now); known.complete(disk).InUse() {
		t.Error("the record outlasts the key")
	}
	if (remaps{"a": {LUN: 8, Users: users}}).complete(disk).InUse() {
		t.Error("the record of an older disk counts for a new one")
	}
}
