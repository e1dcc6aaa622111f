package stamp

import (
	"encoding/binary"
	"math"
	"time"

	"ramswap/internal/kernel/scsi"
)

// A stamp comes after its writes, and an idle swap gets none. So a target could go back to a snapshot of any age just
// after the first writes since, and still show the last stamps. The pulse tells: it is rewritten while no page is.

// pulseSector has the swap header's list of bad pages, which is empty.
const pulseSector = 3

// Uncounted stands for a count of writes that could not be read.
const Uncounted = math.MaxUint64

// pulses is what a Ledger's file holds of them. A pulse is the time at which it was first sent, or 0 for none.
type pulses struct {
	// Writes is how many the queue had finished before the last stamp was sent.
	Writes uint64
	// Pulse has arrived. NextPulse was sent, and may or may not have.
	Pulse, NextPulse uint64
}

func (l *Ledger) setPulses(p pulses) {
	e := l.expected
	e.pulses = p
	l.set(e)
}

// SendPulse proves the disk, and marks the time on it. It takes the count of writes that the queue has finished.
func (l *Ledger) SendPulse(disk Disk, writes uint64) error {
	if writes != Uncounted && writes != l.Writes {
		if err := l.Raise(disk, writes); err != nil {
			return err
		}
	} else if err := l.Prove(disk); err != nil {
		return err
	}
	// One that is pending is sent again as it was, since either copy may be the one to arrive.
	if l.NextPulse == 0 {
		l.setPulses(pulses{l.Writes, l.Pulse, uint64(time.Now().UnixNano())})
	}
	sector := make([]byte, scsi.SectorSize)
	binary.BigEndian.PutUint64(sector, l.NextPulse)
	if err := disk.WriteSector(pulseSector, sector); err != nil {
		return err
	}
	l.setPulses(pulses{Writes: l.Writes, Pulse: l.NextPulse})
	return nil
}

// ProveAfterABreak is Prove over a new connection. Another pulse than the last shows a rollback, which is harmless
// only if the stamps are behind every write that the queue has finished.
func (l *Ledger) ProveAfterABreak(disk Disk, writes uint64) error {
	if err := l.Prove(disk); err != nil || l.Pulse == 0 {
		return err
	}
	sectors := make([]byte, (pulseSector+1)*scsi.SectorSize)
	if err := disk.ReadStart(sectors); err != nil {
		return err
	}
	switch found := binary.BigEndian.Uint64(sectors[pulseSector*scsi.SectorSize:]); {
	case found == l.Pulse || found == l.NextPulse && found != 0:
		return nil
	case writes == Uncounted || writes != l.Writes:
		return ErrOlder
	default:
		l.setPulses(pulses{Writes: writes, Pulse: found})
		return nil
	}
}

// Carry copies the stamps and the pulse to the disk that is to come first.
func Carry(from, to Disk) error {
	sectors := make([]byte, (pulseSector+1)*scsi.SectorSize)
	if err := from.ReadStart(sectors); err != nil {
		return err
	}
	for _, number := range [...]byte{0, 1, pulseSector} {
		if err := to.WriteSector(number, sectors[int(number)*scsi.SectorSize:][:scsi.SectorSize]); err != nil {
			return err
		}
	}
	return nil
}
