package plan

import (
	"errors"
	"fmt"
	"slices"

	"ramswap/internal/kernel/lio"
	"ramswap/internal/plumbing/address"
	"ramswap/internal/plumbing/size"
)

// model is a host whose steps a kill can cut short.
type model struct {
	Host
	luns   uint64
	killIn int
	killed bool
}

// perform does to a host what a step does to the kernel, and refuses what would be unsafe there.
func (h *model) perform(step Step, force Force) error {
	i := slices.IndexFunc(h.Disks, func(d lio.Disk) bool { return d.Name == step.Client })
	export := h.Exports[step.Port.GUID]
	switch step.Action {
	case Pin:
		h.Pinned = step.GUID
	case Listen:
		h.Listener = step.Number
	case Free, Trim:
		return h.takeAway(i, step, force)
	case Create:
		for _, piece := range step.Pieces {
			if err := h.allocate(step.Client, piece); err != nil {
				return fmt.Errorf("%s: %w", step, err)
			}
		}
	case Relabel:
		if !slices.ContainsFunc(step.Owners, func(id address.InitiatorID) bool { return slices.Contains(h.Disks[i].Owners, id) }) {
			return fmt.Errorf("%s, which hands its memory to another host", step)
		}
		h.changePieces(i, h.Disks[i].Pieces, func(piece *lio.Piece) { piece.Owners = step.Owners })
	case Reopen, Ask:
		if h.Drain.Has(step.Client) {
			return fmt.Errorf("%s, which is drained", step)
		}
		h.changePieces(i, h.Disks[i].Pieces, func(piece *lio.Piece) { piece.Closing = step.Action == Ask })
	case Unbind:
		delete(h.Exports, step.GUID)
		delete(h.Replaced, step.GUID)
	case Bar:
		if export.Connected[step.ID] && slices.ContainsFunc(h.Disks, func(d lio.Disk) bool { return slices.Contains(d.Users, step.ID) }) {
			return fmt.Errorf("%s, by which it has pages here", step)
		}
		delete(export.ACLs, step.ID)
	case Open:
		h.Exports[step.Port.GUID] = lio.Export{Ours: true, Neighbours: export.Neighbours, ACLs: map[address.InitiatorID]string{},
			LUNs: map[address.InitiatorID][]uint64{}, Connected: map[address.InitiatorID]bool{}}
	case Grant:
		owns := func(id address.InitiatorID) bool {
			return id == step.ID || step.Further && id == address.InitiatorID{Extension: step.ID.Extension.Lane(1), Port: step.ID.Port}
		}
		if mapped, taken := export.ACLs[step.ID]; taken && mapped != step.Client || !slices.ContainsFunc(slices.Concat(h.Disks[i].Owners, h.Disks[i].Users), owns) {
			return fmt.Errorf("%s, which has another disk or does not own this one", step)
		}
		export.ACLs[step.ID] = step.Client
		for _, piece := range h.Disks[i].ToMap() {
			if !slices.Contains(export.LUNs[step.ID], piece.LUN) && h.lives() {
				export.LUNs[step.ID] = append(export.LUNs[step.ID], piece.LUN)
			}
		}
	case Revoke:
		if i >= 0 && slices.Contains(h.Disks[i].Users, step.ID) && !force.Covers(step.Client) {
			return fmt.Errorf("%s, which has pages here", step)
		}
		delete(export.ACLs, step.ID)
		delete(export.LUNs, step.ID)
	case Enable:
		// A client that reconnected now would find no disk, and take its pages for lost.
		for _, disk := range h.Disks {
			if disk.InUse() && !force.Covers(disk.Name) && export.ACLs[disk.Users[0]] != disk.Name {
				return fmt.Errorf("%s, which lacks the disk of %s", step, disk.Name)
			}
		}
		export.Enabled = true
		h.Exports[step.Port.GUID] = export
		delete(h.Disturbed, step.Port.GUID)
	case Withdraw:
		if len(export.ACLs) > 0 && slices.ContainsFunc(h.Disks, func(d lio.Disk) bool { return d.InUse() && !force.Covers(d.Name) }) {
			return fmt.Errorf("%s, with disks in use", step)
		}
		delete(h.Replaced, step.Port.GUID)
		delete(h.Exports, step.Port.GUID)
	}
	return nil
}

// lives counts down to a kill.
func (h *model) lives() bool {
	h.killIn--
	h.killed = h.killed || h.killIn == 0
	return !h.killed
}

func (h *model) allocate(name string, piece lio.Piece) error {
	if !h.lives() {
		return nil
	}
	i := slices.IndexFunc(h.Disks, func(d lio.Disk) bool { return d.Name == name })
	if i < 0 {
		i, h.Disks = len(h.Disks), append(h.Disks, lio.Disk{})
	}
	h.luns++
	piece.LUN = piece.Place.LUN(h.luns << 16)
	h.Memory.Available -= Cost(piece.Size)
	exists := slices.ContainsFunc(h.Disks[i].Pieces, func(other lio.Piece) bool { return other.Place == piece.Place })
	if exists || h.Drain.Has(name) || h.Memory.Available < 0 || piece.Size%h.PageSize != 0 || piece.Size < size.MiB || piece.Size > lio.MostPages*h.PageSize {
		return errors.New("a piece exists, is drained or does not fit")
	}
	if h.Disks[i] = lio.Join(name, append(h.Disks[i].Pieces, piece)...); len(h.Disks[i].Generations()) > 2 {
		return errors.New("there is a third generation")
	}
	if whole := h.Disks[i].Generations(); piece.Place.Number > 1 && len(whole) > 0 && h.Disks[i].Current()[0].Place.Generation != piece.Place.Generation &&
		whole[len(whole)-1][0].Place.Generation == piece.Place.Generation {
		return errors.New("an offer was whole before its last piece")
	}
	return nil
}

func (h *model) takeAway(i int, step Step, force Force) error {
	h.changePieces(i, step.ToClose(h.Disks[i]), func(piece *lio.Piece) { piece.Closing = true })
	changes, err := step.Changes(h.Disks[i:i+1], h.Exports, force)
	for _, change := range changes {
		switch {
		case !h.lives():
		case change.Kind == RemoveACL:
			delete(h.Exports[change.Port].ACLs, change.ID)
			delete(h.Exports[change.Port].LUNs, change.ID)
		case change.Kind == FreePiece:
			at := slices.IndexFunc(h.Disks[i].Pieces, func(piece lio.Piece) bool { return piece.Place == change.Piece.Place })
			if h.Disks[i].Pieces[at].InUse() && !force.Covers(step.Client) {
				return fmt.Errorf("%s, which is in use", step)
			}
			h.Memory.Available += Cost(change.Piece.Size)
			h.Disks[i] = lio.Join(step.Client, slices.Delete(slices.Clone(h.Disks[i].Pieces), at, at+1)...)
		}
	}
	if len(h.Disks[i].Pieces) == 0 {
		h.Disks = slices.Delete(h.Disks, i, i+1)
	}
	return err
}

func (h *model) changePieces(disk int, which []lio.Piece, change func(*lio.Piece)) {
	pieces := slices.Clone(h.Disks[disk].Pieces)
	for i, piece := range pieces {
		if slices.ContainsFunc(which, func(other lio.Piece) bool { return other.Place == piece.Place }) {
			change(&pieces[i])
		}
	}
	h.Disks[disk] = lio.Join(h.Disks[disk].Name, pieces...)
}

// swapOn leaves these keys alone on a disk, as a fresh login does.
func (h *model) swapOn(disk int, ids ...address.InitiatorID) {
	whole := h.Disks[disk].Generations()
	h.changePieces(disk, h.Disks[disk].Pieces, func(piece *lio.Piece) { piece.Users = nil })
	h.changePieces(disk, whole[len(whole)-1], func(piece *lio.Piece) { piece.Users = ids })
}
