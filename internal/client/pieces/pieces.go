// Package pieces picks out of a session's disks those that make up what its target lends.
package pieces

import (
	"fmt"
	"slices"

	"ramswap/internal/client/machine"
	"ramswap/internal/kernel/scsi"
	"ramswap/internal/kernel/srp"
	"ramswap/internal/plumbing/fault"
)

// ErrNoDisk is the error until they have arrived.
func ErrNoDisk(destination string) error {
	return fault.New(fault.NoDisk, "the target %s took the login but offers no disk", destination).WithFix("see `ramswap-target status` there")
}

// Newest is what a fresh login takes. A single disk is taken at any LUN, so that its serial says whose it is.
func Newest(login srp.Session, destination string) (machine.Layout, []srp.Disk, error) {
	disks := login.Disks()
	var mapped []scsi.Piece
	for _, disk := range disks {
		mapped = append(mapped, scsi.PieceAt(disk.LUN))
	}
	switch layout := machine.Newest(mapped); {
	case len(disks) == 0 || login.Arriving(disks):
		return layout, nil, ErrNoDisk(destination)
	case layout.Present.Count > 0:
		chosen, err := Among(disks, layout.Pieces(), destination)
		return layout, chosen, err
	case len(disks) == 1:
		return machine.OneDisk, disks, nil
	}
	return machine.Layout{}, nil, ErrForeignDisk(fmt.Sprintf("%s offers %d disks", destination, len(disks)))
}

// Among takes the one under the queue, if someone has scanned a restarted target and found a second.
func Among(disks []srp.Disk, pieces []scsi.Piece, destination string) (chosen []srp.Disk, err error) {
	for _, wanted := range pieces {
		found := slices.DeleteFunc(slices.Clone(disks), func(disk srp.Disk) bool { return scsi.PieceAt(disk.LUN) != wanted })
		if len(found) > 1 {
			if found = slices.DeleteFunc(found, func(disk srp.Disk) bool { return !disk.Held() }); len(found) != 1 {
				return nil, ErrForeignDisk(fmt.Sprintf("%s offers %d disks", destination, len(disks)))
			}
		}
		if len(found) == 0 {
			return nil, ErrNoDisk(destination)
		}
		chosen = append(chosen, found[0])
	}
	return chosen, nil
}

// ErrForeignDisk is the error for a target that offers what is not ours.
func ErrForeignDisk(what string) error {
	return fault.New(fault.ForeignDisk, "%s, which is not an export of ramswap's, so nothing was written", what).
		WithFix("check the target's address, and remove the hand-made export that admits this host")
}
