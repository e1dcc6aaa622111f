package lender

import (
	"errors"
	"io/fs"

	"ramswap/internal/kernel/lio"
	"ramswap/internal/target/plan"
)

func (l Lender) allocate(step plan.Step) error {
	for _, step.Piece = range step.Pieces {
		if err := l.Allocate(step); err != nil {
			return err
		}
	}
	return nil
}

// takeForEachPiece reads the disk again, since earlier steps may have made or freed pieces.
func (l Lender) takeForEachPiece(step plan.Step) error {
	disk, err := l.Disk(step.Client)
	if err != nil {
		return err
	}
	if step.Action == plan.Ask || step.Action == plan.Reopen {
		return l.setBits(disk.Name, step.ToClose(disk), step.Action == plan.Ask)
	}
	for _, step.Piece = range disk.ToMap() {
		if step.Action == plan.Relabel {
			step.Piece.Owners = step.Owners
		}
		if err := l.Take(step); err != nil {
			return err
		}
	}
	return nil
}

// setBits passes over a piece that has just been freed, as one may be under a drain that has no lock.
func (l Lender) setBits(name string, pieces []lio.Piece, closing bool) error {
	for _, piece := range pieces {
		if err := l.SetClosing(name, piece.Place, closing); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}
