package lio

import (
	"cmp"
	"slices"

	"ramswap/internal/kernel/scsi"
	"ramswap/internal/plumbing/address"
	"ramswap/internal/plumbing/size"
)

// Disk is all that is lent to one client. Join works out the other fields from its pieces.
type Disk struct {
	Name string
	Size size.Bytes
	// Label is that of the oldest generation's first piece.
	Label
	// Users have a key on any piece.
	Users []address.InitiatorID
	// Closing says that every piece asks the client to leave. Staying is its answer, if it cannot.
	Closing bool
	Staying scsi.Answer
	Traffic Traffic
	Pieces  []Piece
}

// Join makes a disk of its pieces.
func Join(name string, pieces ...Piece) Disk {
	disk := Disk{Name: name, Pieces: slices.SortedFunc(slices.Values(pieces), func(a, b Piece) int {
		return cmp.Or(cmp.Compare(a.Place.Generation, b.Place.Generation), cmp.Compare(a.Place.Number, b.Place.Number))
	})}
	open := false
	for _, piece := range disk.Pieces {
		disk.Size += piece.Size
		disk.Traffic = Traffic{disk.Traffic.Commands + piece.Traffic.Commands, disk.Traffic.Read + piece.Traffic.Read, disk.Traffic.Written + piece.Traffic.Written}
		disk.Closing, open = disk.Closing || piece.Closing, open || piece.Reachable() && !piece.Closing
		disk.Staying = cmp.Or(disk.Staying, piece.Staying)
		for _, user := range piece.Users {
			if !slices.Contains(disk.Users, user) {
				disk.Users = append(disk.Users, user)
			}
		}
	}
	if disk.Closing = disk.Closing && !open; disk.Staying == scsi.NoRoomToShrink {
		disk.Staying = scsi.NoRoom
	}
	if whole := disk.Generations(); len(whole) > 0 {
		disk.Label = whole[0][0].Label
	}
	return disk
}

// Ready reports whether a generation was made to the end.
func (d Disk) Ready() bool { return d.LUN != 0 }

// InUse reports whether a client has pages on the disk.
func (d Disk) InUse() bool { return len(d.Users) > 0 }

// Generation has ready pieces that are numbered from 1, with no gap.
type Generation []Piece

// Size is that of all its pieces.
func (g Generation) Size() (sum size.Bytes) {
	for _, piece := range g {
		sum += piece.Size
	}
	return sum
}

// Used is how much the client says that it has here, to a hundredth of the size.
func (g Generation) Used() (used size.Bytes, known bool) {
	if !g.InUse() {
		return 0, true
	}
	percent, known := g[0].Fullness.Percent()
	return g.Size() * size.Bytes(max(percent, 0)) / 100, known
}

// InUse reports whether any piece has a key.
func (g Generation) InUse() bool { return slices.ContainsFunc(g, Piece.InUse) }

// Generations lists the older first. A first piece is made last and freed first, so half a generation is none.
func (d Disk) Generations() (whole []Generation) {
	for _, piece := range d.Pieces {
		switch last := len(whole) - 1; {
		case !piece.Ready():
		case piece.Place.Number == 1:
			whole = append(whole, Generation{piece})
		case last >= 0 && piece.Place == scsi.Piece{Generation: whole[last][0].Place.Generation, Number: uint8(len(whole[last]) + 1)}:
			whole[last] = append(whole[last], piece)
		}
	}
	if len(whole) == 2 && whole[1][0].Place.Generation.Next() == whole[0][0].Place.Generation {
		slices.Reverse(whole)
	}
	return whole
}

// Current is the generation that the client's pages are on, or that a login would take.
func (d Disk) Current() (current Generation) {
	for _, current = range d.Generations() {
		if current.InUse() {
			break
		}
	}
	return current
}

// ToMap lists the pieces that a client is shown, with each generation's first piece after its others.
func (d Disk) ToMap() (pieces []Piece) {
	for _, generation := range d.Generations() {
		pieces = append(append(pieces, generation[1:]...), generation[0])
	}
	return pieces
}
