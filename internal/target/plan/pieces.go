package plan

import (
	"slices"

	"ramswap/internal/kernel/lio"
	"ramswap/internal/kernel/scsi"
	"ramswap/internal/plumbing/address"
	"ramswap/internal/plumbing/size"
)

// cut divides an amount evenly into as few pieces as the kernel allows, numbered from first. They come in the
// order of their making, which ends with a generation's first piece.
func (b Budget) cut(amount size.Bytes, first scsi.Piece, owners []address.InitiatorID) (pieces []lio.Piece) {
	pages := amount / b.page
	for left := (pages + lio.MostPages - 1) / lio.MostPages; left > 0; left-- {
		place := scsi.Piece{Generation: first.Generation, Number: first.Number + uint8(len(pieces))}
		pieces = append(pieces, lio.Piece{Place: place, Size: pages / left * b.page, Label: lio.Label{Owners: owners}})
		pages -= pages / left
	}
	if first.Number == 1 {
		return append(pieces[1:], pieces[0])
	}
	return pieces
}

// isPlain reports whether a fresh disk of that size would have as many pieces.
func (b Budget) isPlain(generation lio.Generation) bool {
	return len(generation) == len(b.cut(generation.Size(), scsi.FirstPiece, nil))
}

// claim is what a disk counts for in the budget. While it has two generations, the smaller dips into the reserve.
func claim(disk lio.Disk) (most size.Bytes) {
	for _, generation := range disk.Generations() {
		most = max(most, generation.Size())
	}
	return most
}

// scraps are the unused pieces of no generation, which a kill has left.
func scraps(disk lio.Disk) []lio.Piece {
	whole := disk.ToMap()
	return slices.DeleteFunc(slices.Clone(disk.Pieces), func(piece lio.Piece) bool {
		return piece.InUse() || slices.ContainsFunc(whole, func(other lio.Piece) bool { return other.Place == piece.Place })
	})
}

// untaken lists the pieces after the last that has a key, from the end.
func untaken(generation lio.Generation) (pieces lio.Generation) {
	for i := len(generation) - 1; i > 0 && !generation[i].InUse(); i-- {
		pieces = append(pieces, generation[i])
	}
	return pieces
}

// takenUp is the size of the pieces that have a key. A client up to version 0.2.0 takes any one, and no more.
func takenUp(generation lio.Generation) size.Bytes {
	return slices.DeleteFunc(slices.Clone(generation), func(piece lio.Piece) bool { return !piece.InUse() }).Size()
}

// surplus lists the pieces of a disk that are of no use for the amount that it is to have, in the order of their freeing.
func surplus(disk lio.Disk, amount size.Bytes) []lio.Piece {
	if left := scraps(disk); len(left) > 0 {
		return left
	}
	whole := disk.Generations()
	if len(whole) == 1 && disk.InUse() && whole[0].Size() > amount {
		return untaken(whole[0])
	}
	if len(whole) < 2 {
		return nil
	}
	switch older, newer := whole[0], whole[1]; {
	case !older.InUse() && (newer.InUse() || newer.Size() == amount):
		return older
	case older.InUse() && !newer.InUse() && newer.Size() != amount:
		return newer
	}
	return nil
}

// trim frees some pieces, and leaves the rest of that client's changes to the next plan.
func (p *planner) trim(name string, pieces []lio.Piece) {
	amount := lio.Generation(pieces).Size()
	p.do(Step{Action: Trim, Client: name, Size: amount, Pieces: pieces})
	p.available += Cost(amount)
}

// create leaves the step to planExports, which maps each client's pieces as soon as they are ready.
func (p *planner) create(step Step, first scsi.Piece) {
	step.Action, step.Pieces = Create, p.Budget.cut(step.Size, first, step.Owners)
	p.available -= Cost(step.Size)
	p.creations = append(p.creations, step)
}
