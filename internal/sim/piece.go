package sim

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"ramswap/internal/client/config"
	"ramswap/internal/client/host"
	"ramswap/internal/kernel/scsi"
	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/size"
)

// openPiece sends commands to one of a session's disks.
type openPiece struct {
	*openSession
	found
}

func (o *openSession) Pieces() (pieces []host.Piece) {
	for _, f := range o.disks {
		pieces = append(pieces, openPiece{o, f})
	}
	return pieces
}

func (o *openSession) OpenPiece(place scsi.Piece) (host.LoosePiece, error) {
	err := o.h.call()
	if disks := o.s.arrived([]scsi.Piece{place}); disks != nil && err == nil {
		return openPiece{o, disks[0]}, nil
	}
	return nil, cmp.Or(err, error(fault.New(fault.NoDisk, "the piece has not arrived")))
}

func (o *openSession) Mapped() (places []scsi.Piece, err error) {
	err = o.ask(func(*disk) {
		for _, d := range o.s.target.disks() {
			if d.shown {
				places = append(places, d.place)
			}
		}
	})
	return places, err
}

func (o *openSession) Rescan() error {
	err := o.ask(func(*disk) { o.s.scan() })
	o.h.w.running.sleep(400 * time.Millisecond)
	return err
}

func (o *openSession) ask(run func(*disk)) error { return openPiece{o, o.disks[0]}.command(run) }

func (p openPiece) Close()                    {}
func (p openPiece) Size() size.Bytes          { return p.size }
func (p openPiece) Tune(*config.Target) error { return p.h.call() }

func (p openPiece) Forget() error {
	if err := p.h.call(); err != nil || p.s.holds(p.lun) {
		return errBusy
	}
	p.s.disks = slices.DeleteFunc(slices.Clone(p.s.disks), func(f found) bool { return f.lun == p.lun })
	return nil
}

func (p openPiece) command(run func(*disk)) error {
	defer p.use()
	return p.s.command(p.h.owner.process, p.lun, run)
}

// change is a command that the target may refuse. A local disk has no keys.
func (p openPiece) change(run func(*disk) bool) error {
	taken := true
	if err := p.command(func(d *disk) { taken = p.s.target.local || run(d) }); err != nil || taken {
		return err
	}
	return errConflict
}

func (p openPiece) Serial() (serial string, err error) {
	err = p.command(func(*disk) { serial = serialText(p.s.target.lending) })
	if p.s.handMade {
		serial = "theirs"
	}
	return serial, err
}

// Lab: "drain: and resume". The bit can be set live, and shows in the next answer.
func (p openPiece) Heartbeat() (closing bool, err error) {
	err = p.command(func(d *disk) { closing = d.closing })
	return closing, err
}

func (p openPiece) Register(key uint64) error {
	return p.change(func(d *disk) bool {
		d.register(p.s.cable, key)
		p.s.target.forgetful = p.s.target.forgetful && slices.ContainsFunc(p.disks, func(f found) bool { return p.s.mapped(f.lun) == nil || !p.s.mapped(f.lun).inUse() })
		return true
	})
}

func (p openPiece) ClearKeys(key uint64) error {
	return p.change(func(d *disk) bool {
		its := d.keys[p.s.cable] == key
		for cable := range d.keys {
			if its {
				d.register(cable, 0)
			}
		}
		return its
	})
}

func (p openPiece) Keys() (keys []uint64, err error) {
	err = p.command(func(d *disk) {
		keys = slices.DeleteFunc(slices.Clone(d.keys[:]), func(key uint64) bool { return key == 0 })
	})
	return keys, err
}

func (p openPiece) Reserved() (reserved bool, err error) {
	err = p.command(func(d *disk) { reserved = d.holder != 0 })
	return reserved, err
}

func (p openPiece) Reserve(key uint64) error {
	return p.change(func(d *disk) bool {
		free := d.keys[p.s.cable] == key && d.takesWritesFrom(p.s.cable)
		if free {
			d.holder = p.s.cable + 1
		}
		return free
	})
}

func (p openPiece) Preempt(key, other uint64) error {
	return p.change(func(d *disk) bool {
		if d.keys[p.s.cable] != key || !slices.Contains(d.keys[:], other) {
			return false
		}
		for cable, its := range d.keys {
			if held := d.holder == cable+1; its == other {
				if d.register(cable, 0); held {
					d.holder = p.s.cable + 1
				}
			}
		}
		return true
	})
}

// Lab: "a write that comes late". The reset returns only once such writes have ended.
func (p openPiece) ResetLUN() error {
	connection := uint64(0)
	if err := p.command(func(*disk) { connection = p.s.connection }); errors.Is(err, scsi.ErrNoSuchLUN) {
		return errInjected // a reset has no sense data
	} else if err != nil {
		return err
	}
	p.h.w.running.until(func() bool { return len(p.s.target.late) == 0 || p.s.connection != connection })
	if p.s.connection != connection {
		return errTransport
	}
	return nil
}

func (p openPiece) ReadStart(sectors []byte) error {
	return p.command(func(d *disk) { d.pages[0].readStamps(sectors) })
}

func (c *content) readStamps(sectors []byte) {
	for i := range len(sectors) / scsi.SectorSize {
		copy(sectors[i*scsi.SectorSize:], c.stamps[i][:])
	}
}

func (p openPiece) WriteSector(number byte, sector []byte) error {
	taken := true
	err := p.command(func(d *disk) {
		if taken = d.takesWritesFrom(p.s.cable); !taken {
			return
		}
		p.h.noteWrite(p.s, false)
		copy(d.pages[0].stamps[number][:], sector)
		if q := p.h.queues[p.slot]; q != nil && q.session == p.s && q.extents[0].lun == p.lun && number < 2 {
			q.unstampedAt = 0
		}
	})
	if err == nil && !taken {
		return errConflict
	}
	return err
}
