package stamp

import (
	"errors"
	"path/filepath"
	"testing"

	"pgregory.net/rapid"

	"ramswap/internal/plumbing/testkit"
)

// Past a pulse, a rollback passes if no write has finished since the last stamp, and only then.
func TestAPulseShowsARollbackAheadOfTheStamp(t *testing.T) {
	path := filepath.Join(t.TempDir(), "stamps")
	testkit.Check(t, func(t *rapid.T) {
		const stamped, later = 5, 6
		disk, ledger := &fakeDisk{}, reopen(t, path)
		must := func(err error) {
			if err != nil {
				t.Fatal(err)
			}
		}
		idle := func() {
			for range rapid.IntRange(0, 6).Draw(t, "pulses") {
				disk.cutIn = rapid.IntRange(0, 3).Draw(t, "cut")
				if err := ledger.SendPulse(disk, stamped); !errors.Is(err, errCut) {
					must(err)
				}
				if disk.cutIn = 0; rapid.Bool().Draw(t, "killed") {
					ledger = reopen(t, path)
				}
				if rapid.Bool().Draw(t, "moved") {
					next := &fakeDisk{}
					must(Carry(disk, next))
					disk = next
				}
				must(ledger.ProveAfterABreak(disk, later))
			}
		}
		must(errors.Join(ledger.Begin(disk), ledger.SendPulse(disk, stamped)))
		idle()
		must(ledger.SendPulse(disk, stamped))
		snapshot := *disk
		must(ledger.SendPulse(disk, stamped))
		idle()

		for _, writes := range []uint64{later, Uncounted} {
			if err := ledger.ProveAfterABreak(&snapshot, writes); !errors.Is(err, ErrOlder) {
				t.Fatalf("got %v after %d writes", err, writes)
			}
		}
		must(ledger.ProveAfterABreak(&snapshot, stamped))
		// The swap goes on from there, and its link may break again before the next pulse.
		must(ledger.ProveAfterABreak(&snapshot, later))
	})
}
