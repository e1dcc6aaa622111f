package machine

import (
	"slices"

	"ramswap/internal/kernel/scsi"
	"ramswap/internal/plumbing/size"
)

// Run is the first so many pieces of a generation.
type Run struct {
	Generation scsi.Generation
	Count      uint8
}

// Layout says what a member's queue lies on, end to end.
type Layout struct {
	// Hole is where the areas were that a shrink has left. It reads as zeros, and keeps the others in their places.
	Hole    size.Bytes
	Present Run
	// During a shrink the next generation follows, from Seam on.
	Next Run
	Seam size.Bytes
}

// OneDisk is the layout of a member that has never changed its size.
var OneDisk = Layout{Present: Run{Count: 1}}

// Pieces lists them in their order.
func (l Layout) Pieces() (pieces []scsi.Piece) {
	for _, run := range []Run{l.Present, l.Next} {
		for number := range run.Count {
			pieces = append(pieces, scsi.Piece{Generation: run.Generation, Number: number + 1})
		}
	}
	return pieces
}

// Offer is what a target has mapped, as seen from one generation.
type Offer struct {
	Present, Next Run
	// Stale says that it still has an earlier generation.
	Stale bool
}

// OfferOf counts the pieces of a generation and of its successor, up to the first gap.
func OfferOf(mapped []scsi.Piece, present scsi.Generation) Offer {
	offer := Offer{Present: runOf(mapped, present), Next: runOf(mapped, present.Next())}
	for _, piece := range mapped {
		offer.Stale = offer.Stale || piece.Generation.Next() == present
	}
	return offer
}

// Newest is what a fresh login takes. It has no pieces if no generation is complete.
func Newest(mapped []scsi.Piece) Layout {
	for _, piece := range mapped {
		if offer := OfferOf(mapped, piece.Generation); offer.Present.Count > 0 && offer.Next.Count == 0 {
			return Layout{Present: offer.Present}
		}
	}
	return Layout{}
}

func runOf(mapped []scsi.Piece, generation scsi.Generation) Run {
	run := Run{Generation: generation}
	for run.Count < scsi.MostPieces && slices.Contains(mapped, scsi.Piece{Generation: generation, Number: run.Count + 1}) {
		run.Count++
	}
	if run.Count == 0 {
		return Run{}
	}
	return run
}
