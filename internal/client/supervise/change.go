package supervise

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"ramswap/internal/client/host"
	"ramswap/internal/client/machine"
	"ramswap/internal/client/pieces"
	"ramswap/internal/client/stamp"
	"ramswap/internal/kernel/scsi"
	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/sabotage"
)

// runChangeJob does those that give a queue other pieces, another path or an array.
func runChangeJob(a *machine.Action, e *machine.Event) error {
	session, _ := a.Handle.(host.Session)
	if session == nil {
		return errSessionGone
	}
	if former, _ := a.Former.(host.Session); former != nil && !former.AwaitIdle() {
		return errWritesUnderWay
	}
	switch a.Op {
	case machine.ScanPieces:
		if err := session.Rescan(); err != nil {
			return err
		}
		return eachNewPiece(session, a.Layout, func(id scsi.Piece, piece host.LoosePiece) error {
			if a.Layout.Next.Count == 0 || id.Generation == a.Layout.Next.Generation {
				e.DiskFacts.Size += piece.Size()
			}
			return checkSibling(piece, a.Text)
		})
	case machine.ClaimPieces:
		return claimPieces(session, a)
	case machine.ReleasePieces:
		return cmp.Or(session.RemoveUnusedVolumes(), releasePieces(session, a.Layout))
	case machine.PrepareMove:
		return session.PrepareMove(a.Layout)
	case machine.MoveQueue:
		if err := carryStamps(session, a.Layout); err != nil {
			return err
		}
		return session.MoveQueue(a.Layout)
	case machine.PrepareLift:
		return session.PrepareLift()
	}
	return session.LiftQueue()
}

var (
	errSessionGone    = errors.New("the session has gone")
	errOfferWithdrawn = fault.New(fault.Changing, "the target is taking back what it has offered")
)

func eachNewPiece(session host.Session, layout machine.Layout, do func(scsi.Piece, host.LoosePiece) error) error {
	for _, id := range layout.Pieces() {
		if !slices.Contains(session.Layout().Pieces(), id) {
			if err := withPiece(session, id, func(piece host.LoosePiece) error { return do(id, piece) }); err != nil {
				return err
			}
		}
	}
	return nil
}

func withPiece(session host.Session, id scsi.Piece, do func(host.LoosePiece) error) error {
	piece, err := session.OpenPiece(id)
	if err != nil {
		return err
	}
	defer piece.Close()
	return do(piece)
}

func checkSibling(piece host.Piece, serial string) error {
	its, err := piece.Serial()
	if err == nil && !scsi.SameLending(its, serial) {
		return pieces.ErrForeignDisk(fmt.Sprintf("the target offers a further disk with the serial %.60q", its))
	}
	return err
}

// claimPieces registers and then reads the bit, as a login does.
func claimPieces(session host.Session, a *machine.Action) error {
	return eachNewPiece(session, a.Layout, func(_ scsi.Piece, piece host.LoosePiece) error {
		if err := piece.Register(uint64(session.Port())); err != nil {
			return err
		}
		if closing, err := piece.Heartbeat(); err != nil {
			return err
		} else if closing && !sabotage.Without(sabotage.Handshake) {
			return cmp.Or(piece.ClearKeys(uint64(session.Port())), error(errOfferWithdrawn))
		}
		if a.Target != nil {
			_ = piece.Tune(a.Target) // only speed depends on it
		}
		return nil
	})
}

// releasePieces lets go of all that the target has beyond a layout.
func releasePieces(session host.Session, kept machine.Layout) error {
	mapped, err := session.Mapped()
	mapped = slices.DeleteFunc(mapped, func(id scsi.Piece) bool {
		return slices.Contains(kept.Pieces(), id) || slices.Contains(session.Layout().Pieces(), id)
	})
	if err != nil || len(mapped) == 0 {
		return err
	}
	key, err := uint64(session.Port()), session.Rescan()
	for _, id := range mapped {
		err = cmp.Or(err, withPiece(session, id, func(piece host.LoosePiece) error {
			// A target that has mapped a piece anew takes it to be in use until its keys have changed.
			keys, err := piece.Keys()
			if err == nil && (len(keys) > 0 || id.Generation.Next() == kept.Present.Generation) {
				err = cmp.Or(piece.Register(key), piece.ClearKeys(key))
			}
			return cmp.Or(err, piece.Forget())
		}))
	}
	return err
}

// carryStamps is for a move after which another piece comes first. No stamp is written between this and the move.
func carryStamps(session host.Session, layout machine.Layout) error {
	if layout.Present.Generation == session.Layout().Present.Generation {
		return nil
	}
	return withPiece(session, layout.Pieces()[0], func(piece host.LoosePiece) error { return stamp.Carry(session.Pieces()[0], piece) })
}
