package sim

import (
	"fmt"
	"slices"

	"ramswap/internal/kernel/lio"
	"ramswap/internal/kernel/scsi"
	"ramswap/internal/plumbing/size"
)

const (
	// pageSize is huge, so that a disk has few. An area's first is its header, and that of a generation has the stamps.
	pageSize      = 8 * size.MiB
	pagesInAPiece = int(largerSize / pageSize)
	mostPieces    = 2 * scsi.MostPieces
)

func pagesIn(length size.Bytes) int { return int(length / pageSize) }

// content is what a page holds: a number that no other write has had, or 0.
type content struct {
	version uint64
	// stamps are the starts of the first sectors, which also have the pulse.
	stamps [4][32]byte
}

// disk is one piece of what a target lends. It is a value, so that a copy of it is a snapshot.
type disk struct {
	// label has no LUN if there is no piece.
	label lio.Label
	place scsi.Piece
	size  size.Bytes
	shown bool
	pages [pagesInAPiece]content
	// keys are those of the sessions over each cable, and holder is 1 more than the cable that has the reservation.
	keys   [cables]uint64
	holder int
	// generation counts the changes to the keys.
	generation      uint64
	closing         bool
	commands, reads int64
}

// onlyClaims is true of a key of the client's that neither refuses a drain nor is that of a takeover.
func onlyClaims(key uint64) bool {
	_, fullness, _ := scsi.ReadKey(key, uint64(clientPort))
	return key == scsi.NoAnswer.With(fullness).Key(uint64(clientPort))
}

func (d *disk) inUse() bool { return d.keys != [cables]uint64{} }

// Lab: "a write on the dead path comes late". A reservation has the target refuse the writes of all other sessions.
func (d *disk) takesWritesFrom(cable int) bool { return d.holder == 0 || d.holder == cable+1 }

func (d *disk) register(cable int, key uint64) {
	if key != 0 || d.keys[cable] != 0 {
		d.keys[cable] = key
		d.generation++
	}
	if key == 0 && d.holder == cable+1 {
		d.holder = 0
	}
}

func (m *memory) disks() (disks []*disk) {
	for i := range m.pieces {
		if m.pieces[i].label.LUN != 0 {
			disks = append(disks, &m.pieces[i])
		}
	}
	return disks
}

// at returns the piece at a LUN, mapped or not, or nil.
func (m *memory) at(lun uint64) *disk {
	for i := range m.pieces {
		if m.pieces[i].label.LUN == lun && lun != 0 {
			return &m.pieces[i]
		}
	}
	return nil
}

func (m *memory) in(place scsi.Piece) *disk {
	for _, d := range m.disks() {
		if d.place == place {
			return d
		}
	}
	return nil
}

func (m *memory) lent() (total size.Bytes) {
	for _, d := range m.disks() {
		total += d.size
	}
	return total
}

func (m *memory) inUse() bool { return slices.ContainsFunc(m.disks(), (*disk).inUse) }

func serialText(serial uint64) string { return fmt.Sprintf("%032x-ramswap", serial) }

// newLocalDisk is a target that has no service, no cable and no keys.
func newLocalDisk(w *World) *target {
	t := &target{w: w, name: localName, local: true, device: 1}
	t.lending, t.tpg, t.enabled, t.admitted, t.boundTo = w.serial(), true, true, true, t.device
	t.pieces[0] = disk{label: lio.Label{LUN: w.serial()}, place: scsi.FirstPiece, size: largerSize, shown: true}
	return t
}
