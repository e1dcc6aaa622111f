package host

import (
	"errors"

	"golang.org/x/sys/unix"

	"ramswap/internal/kernel/lio"
	"ramswap/internal/kernel/memory"
	"ramswap/internal/plumbing/fault"
	"ramswap/internal/target/plan"
)

// Allocate makes a step's piece on the nodes that it names.
func (Linux) Allocate(step plan.Step) error {
	if len(step.Nodes) > 0 {
		_ = memory.UseNodes(step.Nodes) // a node with no memory is refused, and any other then serves as well
	}
	return despiteFragments(step, func() error {
		err := lio.CreatePiece(step.Client, step.Piece)
		if errors.Is(err, unix.ENOMEM) {
			return errors.Join(err, lio.FreePiece(step.Client, step.Piece.Place))
		}
		return err
	}, memory.Compact, func() error { return errors.Join(memory.DropCaches(), memory.Compact()) })
}

// despiteFragments tries again after each remedy. The kernel gives up at once on the large blocks of a disk's page tables.
func despiteFragments(step plan.Step, create func() error, remedies ...func() error) error {
	err := create()
	for _, remedy := range remedies {
		if errors.Is(err, unix.ENOMEM) {
			_ = remedy() // the next try tells whether it has helped
			err = create()
		}
	}
	if errors.Is(err, unix.ENOMEM) {
		return fault.New(fault.Fragmented, "the memory is too fragmented for the %s of %s, even after compaction: each 8 MiB needs 128 KiB in one piece", step.Size, step.Client).
			WithFix("stop some programs and run `ramswap-target apply`, or lower size; after a reboot the disks are made first")
	}
	return err
}
