package stamp

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"pgregory.net/rapid"

	"ramswap/internal/kernel/scsi"
	"ramswap/internal/plumbing/testkit"
)

var errCut = errors.New("the link is cut")

// fakeDisk is a value, so that a copy of it is a snapshot.
type fakeDisk struct {
	start [4 * scsi.SectorSize]byte
	// cutIn, if positive, counts down half commands: a command can arrive and its answer be lost.
	cutIn int
}

func (d *fakeDisk) cut() bool {
	d.cutIn--
	return d.cutIn == 0
}

func (d *fakeDisk) ReadStart(sectors []byte) error {
	if d.cut() {
		return errCut
	}
	copy(sectors, d.start[:])
	return nil
}

func (d *fakeDisk) WriteSector(number byte, sector []byte) error {
	if d.cut() {
		return errCut
	}
	if copy(d.start[int(number)*scsi.SectorSize:], sector); d.cut() {
		return errCut
	}
	return nil
}

func reopen(t rapid.TB, path string) *Ledger {
	l, err := Open(path)
	if err != nil {
		t.Fatal(err)
	}
	l.Follow(7)
	return l
}

// Cut links and killed owners never fail the proof, and any rollback past a finished stamp does.
func TestOnlyARollbackFailsTheProof(t *testing.T) {
	path := filepath.Join(t.TempDir(), "stamps")
	testkit.Check(t, func(t *rapid.T) {
		disk, ledger := &fakeDisk{}, reopen(t, path)
		must := func(err error) {
			if err != nil {
				t.Fatal(err)
			}
		}
		live := func() {
			for range rapid.IntRange(0, 6).Draw(t, "raises") {
				disk.cutIn = rapid.IntRange(0, 6).Draw(t, "cut")
				if err := ledger.Raise(disk, 1); !errors.Is(err, errCut) {
					must(err)
				}
				if disk.cutIn = 0; rapid.Bool().Draw(t, "killed") {
					ledger = reopen(t, path)
				}
				if rapid.Bool().Draw(t, "stalled") {
					must(ledger.Prove(disk))
				}
			}
		}
		must(ledger.Begin(disk))
		live()
		oldDisk := *disk
		oldFile, err := os.ReadFile(path)
		must(err)
		must(ledger.Raise(disk, 1))
		live()
		must(ledger.Prove(disk))

		if foreign, _ := ledger.Foreign(&oldDisk); foreign || !errors.Is(ledger.Prove(&oldDisk), ErrOlder) || ledger.Raise(&oldDisk, 1) == nil {
			t.Fatal("a target's rollback passed, or was blamed on another client")
		}
		must(os.WriteFile(path, oldFile, 0o600))
		if ledger = reopen(t, path); !errors.Is(ledger.Prove(disk), ErrForeign) {
			t.Fatal("a client's rollback passed")
		}
	})
}

func TestStampsOfAnotherQueueProveNothing(t *testing.T) {
	disk, ledger := &fakeDisk{}, reopen(t, filepath.Join(t.TempDir(), "stamps"))
	if err := ledger.Begin(disk); err != nil {
		t.Fatal(err)
	}
	ledger.Follow(8)
	if foreign, _ := ledger.Foreign(disk); foreign || !errors.Is(ledger.Prove(disk), ErrNone) {
		t.Error("they are this host's, and no proof")
	}
}

func TestALedgerWorksWithNoFile(t *testing.T) {
	disk, ledger := &fakeDisk{}, reopen(t, filepath.Join(t.TempDir(), "missing", "stamps"))
	if err := errors.Join(ledger.Begin(disk), ledger.Raise(disk, 1)); err != nil || !errors.Is(ledger.Prove(&fakeDisk{}), ErrOlder) {
		t.Errorf("got %v, or an empty disk passed", err)
	}
}

func FuzzAStrayFileCondemnsNoDisk(f *testing.F) {
	f.Add([]byte("ramswap1"))
	f.Add(make([]byte, 200))
	f.Fuzz(func(t *testing.T, content []byte) {
		path := filepath.Join(t.TempDir(), "stamps")
		if err := os.WriteFile(path, content, 0o600); err != nil {
			t.Fatal(err)
		}
		ledger := reopen(t, path)
		if ledger.Follow(0x5eed5eed5eed5eed); !errors.Is(ledger.Prove(&fakeDisk{}), ErrNone) {
			t.Error("it was taken for a ledger")
		}
	})
}

func TestAFileThatCannotBeReadIsNotOneWithNoStamps(t *testing.T) {
	if _, err := Open(t.TempDir()); err == nil {
		t.Error("a disk would resume with no proof")
	}
}
