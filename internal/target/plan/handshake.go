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

// TakesAway reports whether the step could cut a client off from its pages. If so, the bit is set on the disks
// that ToClose lists, they are read again, and Changes says what to do.
func (s Step) TakesAway() bool {
	return s.Action == Free || s.Action == Revoke && s.Client != "" || s.Action == Withdraw && !s.Unused
}

// ToClose leaves out the disks that no client can be swapping on to.
func ToClose(disks []lio.Disk) (names []string) {
	for _, disk := range disks {
		if disk.Ready() || disk.InUse() {
			names = append(names, disk.Name)
		}
	}
	return names
}

// ChangeKind is a part of such a step.
type ChangeKind int

// The kinds of change.
const (
	NoteLoss   ChangeKind = iota // tell that Disk's client loses its pages, as --force did How
	Unmap                        // make the I/O of ID on Port fail with the fence's error
	AwaitFence                   // let a heartbeat meet that error, or its client would wait for ever for its pages
	RemoveACL                    // close the session of ID on Port, and refuse it from now on
	FreeDisk                     // take away Disk's LUNs, and give back its memory
	ClosePort                    // close every session on Port
	RemoveTPG                    // close our own, and refuse new logins there
	ClearBit                     // let Disk's client swap on again
)

// Change is one of those.
type Change struct {
	Kind ChangeKind
	Disk lio.Disk
	Port address.GUID
	ID   address.InitiatorID
	How  string
}

// Changes is the one place that has a disk or its export taken away. It takes the disks that the step is about,
// as they were read after their bits were set.
func (s Step) Changes(disks []lio.Disk, exports map[address.GUID]lio.Export, force Force) ([]Change, error) {
	for _, disk := range disks {
		used := disk.InUse() && (s.Action != Revoke || slices.Contains(disk.Users, s.ID))
		if used && !force.Covers(disk.Name) {
			return nil, ErrCameIntoUse
		}
		if disk.Ready() && !disk.Closing {
			return nil, fmt.Errorf("the disk of %s is not marked as closing, so a client could be swapping on", disk.Name)
		}
	}
	switch s.Action {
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
	return append(changes, Change{Kind: FreeDisk, Disk: disk})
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
