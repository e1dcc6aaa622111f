package supervise

import (
	"cmp"
	"fmt"
	"slices"

	"ramswap/internal/client/host"
	"ramswap/internal/kernel/scsi"
)

// fence returns once no write of an earlier connection can land. A new login closes those of its own path, but a dead
// path's may still arrive. So this one reserves the disk if it is to claim that, or if another has left a key or a reservation.
// The reset then ends the commands that the target had taken before.
func fence(session host.Session, claim bool) error {
	if err := eachPiece(session, func(piece host.Piece) error {
		reserved, badReservation := piece.Reserved()
		keys, badKeys := piece.Keys()
		if err := cmp.Or(badReservation, badKeys); err != nil || !claim && !reserved && len(keys) < 2 {
			return err
		}
		// This fails unless the reservation is this path's already, and needs no write to the target's root.
		if reserved && len(keys) == 1 && piece.Reserve(keys[0]) == nil {
			return nil
		}
		return reserve(piece, uint64(session.Port()))
	}); err != nil {
		return fmt.Errorf("reserving the disk for this path: %w", err)
	}
	if err := eachPiece(session, host.Piece.ResetLUN); err != nil {
		return fmt.Errorf("ending the commands of earlier logins: %w", err)
	}
	return nil
}

// reserve never leaves the piece without a key. Preempting a key that is also our own would remove both.
func reserve(piece host.Piece, port uint64) error {
	others, err := piece.Keys()
	if err != nil {
		return err
	}
	var key uint64
	for _, answer := range []scsi.Answer{scsi.Copying, ^scsi.TakingOver, scsi.TakingOver, scsi.NoAnswer} {
		if !slices.Contains(others, answer.Key(port)) {
			key = answer.Key(port)
		}
	}
	if err := piece.Register(key); err != nil {
		return err
	}
	if others, err = piece.Keys(); err != nil {
		return err
	}
	// The target's kernel spins, and may never stop, if a key is preempted while a command of its holder is under way.
	if slices.ContainsFunc(others, func(other uint64) bool { return other != key }) {
		if err := piece.ResetLUN(); err != nil {
			return err
		}
	}
	slices.Sort(others)
	for _, other := range slices.Compact(others) {
		if other != key {
			err = cmp.Or(err, piece.Preempt(key, other))
		}
	}
	return cmp.Or(err, piece.Reserve(key))
}
