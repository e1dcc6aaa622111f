package plan

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"ramswap/internal/kernel/lio"
	"ramswap/internal/plumbing/address"
)

// A client registers its key and then reads the bit. The target sets the bit and then reads the keys.
// So a swapon and a step that takes the disk away cannot cross.

// ErrCameIntoUse means that the plan is out of date.
var ErrCameIntoUse = errors.New("the disk has just come into use")

// TakesAway reports whether the step could cut a client off from its pages. If so, the bit is set on the pieces
// that ToClose lists, they are read again, and Changes says what to do.
func (s Step) TakesAway() bool {
	return s.Action == Free || s.Action == Trim || s.Action == Revoke && s.Client != "" || s.Action == Withdraw && !s.Unused
}

// ToClose lists the pieces of a disk that the step is about, but for those that no client can be swapping on to.
func (s Step) ToClose(disk lio.Disk) []lio.Piece {
	return slices.DeleteFunc(slices.Clone(disk.Pieces), func(piece lio.Piece) bool {
		return !piece.Reachable() || s.Action == Trim && !slices.ContainsFunc(s.Pieces, func(named lio.Piece) bool { return named.Place == piece.Place })
	})
}

func (s Step) cutsOff(piece lio.Piece) bool {
	return piece.InUse() && (s.Action != Revoke || slices.Contains(piece.Users, s.ID))
}

// ChangeKind is a part of such a step.
type ChangeKind int

// The kinds of change.
const (
	NoteLoss   ChangeKind = iota // tell that Disk's client loses its pages, as --force did How
	Unmap                        // make the I/O of ID on Port fail with the fence's error
	AwaitFence                   // let a heartbeat meet that error, or its client would wait for ever for its pages
	RemoveACL                    // close the session of ID on Port, and refuse it from now on
	FreePiece                    // take away the LUNs of a Piece of Disk, and give back its memory
	ClosePort                    // close every session on Port
	RemoveTPG                    // close our own, and refuse new logins there
	ClearBit                     // let Disk's client swap on again
)

// Change is one of those.
type Change struct {
	Kind  ChangeKind
	Disk  lio.Disk
	Piece lio.Piece
	Port  address.GUID
	ID    address.InitiatorID
	How   string
}

// Changes is the one place that has a disk or its export taken away. It takes the disks that the step is about,
// as they were read after their bits were set.
func (s Step) Changes(disks []lio.Disk, exports map[address.GUID]lio.Export, force Force) ([]Change, error) {
	for _, disk := range disks {
		pieces := s.ToClose(disk)
		if slices.ContainsFunc(pieces, s.cutsOff) && (s.Action == Trim || !force.Covers(disk.Name)) {
			return nil, ErrCameIntoUse
		}
		if slices.ContainsFunc(pieces, func(piece lio.Piece) bool { return piece.Ready() && !piece.Closing }) {
			return nil, fmt.Errorf("the disk of %s is not marked as closing, so a client could be swapping on", disk.Name)
		}
	}
	switch s.Action {
	case Trim:
		return freePieces(disks[0], s.Pieces), nil
	case Free:
		return freeing(disks[0], exports), nil
	case Revoke:
		return revoking(disks[0], s.Port.GUID, s.ID), nil
	}
	return withdrawing(disks, exports[s.Port.GUID], s.Port.GUID), nil
}

func freeing(disk lio.Disk, exports map[address.GUID]lio.Export) (changes []Change) {
	eachACL := func(kind ChangeKind) {
		for _, port := range slices.Sorted(maps.Keys(exports)) {
			for _, id := range sortedIDs(exports[port].ACLs) {
				if exports[port].ACLs[id] == disk.Name {
					changes = append(changes, Change{Kind: kind, Port: port, ID: id})
				}
			}
		}
	}
	if disk.InUse() {
		changes = append(changes, Change{Kind: NoteLoss, Disk: disk, How: "freed its disk of " + disk.Size.String()})
		eachACL(Unmap)
		changes = append(changes, Change{Kind: AwaitFence})
	}
	eachACL(RemoveACL)
	return append(changes, freePieces(disk, disk.Pieces)...)
}

func freePieces(disk lio.Disk, pieces []lio.Piece) (changes []Change) {
	for _, piece := range pieces {
		changes = append(changes, Change{Kind: FreePiece, Disk: disk, Piece: piece})
	}
	return changes
}

func revoking(disk lio.Disk, port address.GUID, id address.InitiatorID) (changes []Change) {
	if slices.Contains(disk.Users, id) {
		changes = []Change{{Kind: NoteLoss, Disk: disk, How: "took away its port " + id.Port.String()}, {Kind: Unmap, Port: port, ID: id}, {Kind: AwaitFence}}
	}
	return append(changes, Change{Kind: RemoveACL, Port: port, ID: id}, Change{Kind: ClearBit, Disk: disk})
}

func withdrawing(disks []lio.Disk, export lio.Export, port address.GUID) (changes []Change) {
	for _, disk := range disks {
		if slices.ContainsFunc(disk.Users, func(id address.InitiatorID) bool { return export.Connected[id] }) {
			changes = append(changes, Change{Kind: NoteLoss, Disk: disk, How: "ended the export that it used"})
		}
	}
	// A client that saw its LUN go would take its pages for lost, although it may have another path.
	if !export.Shared() {
		changes = append(changes, Change{Kind: ClosePort, Port: port})
	}
	changes = append(changes, Change{Kind: RemoveTPG, Port: port})
	for _, disk := range disks {
		changes = append(changes, Change{Kind: ClearBit, Disk: disk})
	}
	return changes
}
