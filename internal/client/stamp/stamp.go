// Package stamp proves that a disk holds what this client last wrote.
//
// Swap leaves the first 1,024 bytes of its header unused. The two sectors there hold the last two stamps, and a new
// one replaces the older whenever pages have been written. So a target that was rolled back shows old stamps, and a
// client that was rolled back finds stamps that it does not know. With a single sector, a write would destroy the
// evidence that the next read needs.
package stamp

import (
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"os"
	"slices"
	"sync"
	"time"

	"ramswap/internal/kernel/scsi"
)

// The ways in which a disk fails the proof.
var (
	ErrOlder   = errors.New("the disk has gone back to an earlier state")
	ErrForeign = errors.New("the disk has been written to from elsewhere")
	ErrNone    = errors.New("the disk was never stamped")
)

// Disk is the way to a disk's first sectors.
type Disk interface {
	ReadStart(sectors []byte) error
	WriteSector(number byte, sector []byte) error
}

// magic is "ramswap1".
const magic = 0x72616d7377617031

// stamp has a nonce for each swapon, and the clock tells apart two hosts that were cloned with their RAM.
type stamp struct{ Magic, Nonce, Count, Clock uint64 }

func (s stamp) next() stamp { return stamp{magic, s.Nonce, s.Count + 1, uint64(time.Now().UnixNano())} }

func (s stamp) sector() byte { return byte(s.Count % 2) }

// expected is what a Ledger's file holds.
type expected struct {
	// Queue identifies the queue that the stamps were written under.
	Queue uint64
	// Last is by sector. Pending was sent, and may or may not have arrived.
	Last    [2]stamp
	Pending stamp
}

func (e expected) newest() stamp {
	if e.Last[1].Count > e.Last[0].Count {
		return e.Last[1]
	}
	return e.Last[0]
}

// foreign reports whether a stamp is one that this client cannot have written.
func (e expected) foreign(s stamp) bool {
	earlier := s.Nonce == e.newest().Nonce && s.Count < e.newest().Count
	return s.Magic == magic && !earlier && s != e.newest() && s != e.Pending
}

// Ledger remembers one disk's stamps, in a file too, so that the next owner knows them.
// It is never locked during a command, which can block for as long as the swap does.
type Ledger struct {
	mutex sync.Mutex
	file  *os.File
	queue uint64
	expected
}

// Open takes a file that is missing or makes no sense for one with no stamps. If it cannot be written, only the
// next owner's knowledge suffers.
func Open(path string) *Ledger {
	l := &Ledger{}
	l.file, _ = os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if binary.Read(l.file, binary.BigEndian, &l.expected) != nil || l.Last[0].Magic != magic || l.Last[1].Magic != magic {
		l.expected = expected{}
	}
	return l
}

// Follow names the queue that the disk now lies under. Stamps that were written under another prove nothing.
func (l *Ledger) Follow(queue uint64) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.queue = queue
}

// Begun reports whether the disk has been stamped under its present queue.
func (l *Ledger) Begun() bool {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return l.Queue == l.queue && l.Last[0].Magic == magic
}

func (l *Ledger) edit(change func(*expected)) expected {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	before := l.expected
	if change(&l.expected); l.expected != before {
		raw, _ := binary.Append(nil, binary.BigEndian, l.expected) // fails only on a type of no fixed size
		if _, err := l.file.WriteAt(raw, 0); err != nil {
			_ = l.file.Truncate(0) // old stamps would condemn a sound disk
		}
	}
	return l.expected
}

func (l *Ledger) current() expected { return l.edit(func(*expected) {}) }

func read(disk Disk) (found [2]stamp, err error) {
	sectors := make([]byte, len(found)*scsi.SectorSize)
	err = disk.ReadStart(sectors)
	for i := range found {
		_, _ = binary.Decode(sectors[i*scsi.SectorSize:], binary.BigEndian, &found[i]) // a sector is long enough
	}
	return found, err
}

func write(disk Disk, s stamp) error {
	sector := make([]byte, scsi.SectorSize)
	_, _ = binary.Encode(sector, binary.BigEndian, s) // a sector is long enough
	return disk.WriteSector(s.sector(), sector)
}

// Begin stamps a disk that is taken to be right as it is.
func (l *Ledger) Begin(disk Disk) error {
	first := stamp{Nonce: rand.Uint64()}.next()
	second := first.next()
	if err := write(disk, first); err != nil {
		return err
	}
	if err := write(disk, second); err != nil {
		return err
	}
	l.edit(func(e *expected) { *e = expected{Queue: l.queue, Last: [2]stamp{second, first}} })
	return nil
}

// Prove writes nothing. Any error but this package's own leaves the question open.
func (l *Ledger) Prove(disk Disk) error {
	found, err := read(disk)
	if err != nil {
		return err
	}
	if !l.Begun() {
		return ErrNone
	}
	want := l.edit(func(e *expected) {
		arrived := e.Last
		if arrived[e.Pending.sector()] = e.Pending; e.Pending.Magic == magic && found == arrived {
			e.Last, e.Pending = arrived, stamp{}
		}
	})
	switch {
	case found == want.Last:
		return nil
	case slices.ContainsFunc(found[:], want.foreign):
		return ErrForeign
	}
	return ErrOlder
}

// Raise puts a new stamp behind all the writes that have finished, and proves the disk.
func (l *Ledger) Raise(disk Disk) error {
	for fresh := false; !fresh; {
		// One that is pending is sent again as it was, since either copy may be the one to arrive.
		pending := l.edit(func(e *expected) {
			if fresh = e.Pending.Magic != magic; fresh {
				e.Pending = e.newest().next()
			}
		}).Pending
		if err := write(disk, pending); err != nil {
			return err
		}
		if err := l.Prove(disk); err != nil {
			return err
		}
		if l.current().Pending == pending {
			return ErrOlder
		}
	}
	return nil
}

// Foreign reports whether a disk's stamps are another client's, or from before this host's boot.
func (l *Ledger) Foreign(disk Disk) (bool, error) {
	found, err := read(disk)
	return err == nil && slices.ContainsFunc(found[:], l.current().foreign), err
}
