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
	"io/fs"
	"math/rand/v2"
	"os"
	"slices"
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

// A stamp is four words, and the file has the queue, three stamps and the three words of pulses.
const stampSize, savedSize = 32, 8 + 3*32 + 3*8

func decode(raw []byte) stamp {
	word := binary.BigEndian.Uint64
	return stamp{word(raw), word(raw[8:]), word(raw[16:]), word(raw[24:])}
}

func (s stamp) appendTo(raw []byte) []byte {
	for _, word := range [...]uint64{s.Magic, s.Nonce, s.Count, s.Clock} {
		raw = binary.BigEndian.AppendUint64(raw, word)
	}
	return raw
}

func (s stamp) sector() byte { return byte(s.Count % 2) }

// expected is what a Ledger's file holds.
type expected struct {
	// Queue identifies the queue that the stamps were written under.
	Queue uint64
	// Last is by sector. Pending was sent, and may or may not have arrived.
	Last    [2]stamp
	Pending stamp
	pulses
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

// Ledger remembers one disk's stamps, and saves them so that the next owner knows them. It is for one goroutine.
type Ledger struct {
	save  func([]byte)
	queue uint64
	expected
}

// New takes saved bytes that make no sense for no stamps.
func New(saved []byte, save func([]byte)) *Ledger {
	l := &Ledger{save: save}
	if len(saved) >= savedSize {
		word, rest := binary.BigEndian.Uint64, saved[8+3*stampSize:]
		l.expected = expected{
			word(saved), [2]stamp{decode(saved[8:]), decode(saved[8+stampSize:])}, decode(saved[8+2*stampSize:]),
			pulses{word(rest), word(rest[8:]), word(rest[16:])},
		}
	}
	if l.Last[0].Magic != magic || l.Last[1].Magic != magic {
		l.expected = expected{}
	}
	return l
}

// Open keeps the ledger in a file, which may be missing. If that cannot be written, only the next owner's
// knowledge suffers.
func Open(path string) (*Ledger, error) {
	saved, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	file, _ := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	return New(saved, func(raw []byte) {
		if _, err := file.WriteAt(raw, 0); err != nil {
			_ = file.Truncate(0) // old stamps would condemn a sound disk
		}
	}), nil
}

// Follow names the queue that the disk now lies under. Stamps that were written under another prove nothing.
func (l *Ledger) Follow(queue uint64) { l.queue = queue }

// Begun reports whether the disk has been stamped under its present queue.
func (l *Ledger) Begun() bool { return l.Queue == l.queue && l.Last[0].Magic == magic }

func (l *Ledger) set(e expected) {
	l.expected = e
	raw := binary.BigEndian.AppendUint64(make([]byte, 0, savedSize), e.Queue)
	raw = e.Pending.appendTo(e.Last[1].appendTo(e.Last[0].appendTo(raw)))
	for _, word := range [...]uint64{e.Writes, e.Pulse, e.NextPulse} {
		raw = binary.BigEndian.AppendUint64(raw, word)
	}
	l.save(raw)
}

func read(disk Disk) ([2]stamp, error) {
	sectors := make([]byte, 2*scsi.SectorSize)
	err := disk.ReadStart(sectors)
	return [2]stamp{decode(sectors), decode(sectors[scsi.SectorSize:])}, err
}

func write(disk Disk, s stamp) error {
	return disk.WriteSector(s.sector(), s.appendTo(make([]byte, 0, scsi.SectorSize))[:scsi.SectorSize])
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
	l.set(expected{Queue: l.queue, Last: [2]stamp{second, first}, pulses: pulses{Writes: Uncounted}})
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
	arrived := l.Last
	arrived[l.Pending.sector()] = l.Pending
	if l.Pending.Magic == magic && found == arrived {
		l.set(expected{Queue: l.Queue, Last: arrived, pulses: l.pulses})
	}
	switch {
	case found == l.Last:
		return nil
	case slices.ContainsFunc(found[:], l.foreign):
		return ErrForeign
	}
	return ErrOlder
}

// Raise puts a new stamp behind all the writes that have finished, and proves the disk. It takes the queue's count of them.
func (l *Ledger) Raise(disk Disk, writes uint64) error {
	for fresh := false; !fresh; {
		// One that is pending is sent again as it was, since either copy may be the one to arrive.
		fresh = l.Pending.Magic != magic
		if fresh {
			l.set(expected{l.Queue, l.Last, l.newest().next(), l.pulses})
		}
		pending := l.Pending
		if err := write(disk, pending); err != nil {
			return err
		}
		if err := l.Prove(disk); err != nil {
			return err
		}
		if l.Pending == pending {
			return ErrOlder
		}
	}
	l.setPulses(pulses{writes, l.Pulse, l.NextPulse})
	return nil
}

// Foreign reports whether a disk's stamps are another client's, or from before this host's boot.
func (l *Ledger) Foreign(disk Disk) (bool, error) {
	found, err := read(disk)
	return err == nil && slices.ContainsFunc(found[:], l.foreign), err
}
