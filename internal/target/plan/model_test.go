package plan

import (
	"fmt"
	"maps"
	"slices"

	"ramswap/internal/kernel/lio"
	"ramswap/internal/plumbing/address"
)

// perform does to a host what a step does to the kernel, and refuses what would be unsafe there.
func (h *Host) perform(step Step, force Force) error {
	i := slices.IndexFunc(h.Disks, func(d lio.Disk) bool { return d.Name == step.Client })
	export := h.Exports[step.Port.GUID]
	switch step.Action {
	case Pin:
		h.Pinned = step.GUID
	case Listen:
		h.Listener = step.Number
	case Free:
		if h.Disks[i].InUse() && !force.Covers(step.Client) {
			return fmt.Errorf("%s, which is in use", step)
		}
		for _, export := range h.Exports {
			maps.DeleteFunc(export.ACLs, func(_ address.InitiatorID, name string) bool { return name == step.Client })
		}
		h.Memory.Available += Cost(h.Disks[i].Size)
		h.Disks = slices.Delete(h.Disks, i, i+1)
	case Create:
		if h.Memory.Available -= Cost(step.Size); i >= 0 || h.Drain.Has(step.Client) || h.Memory.Available < 0 || step.Size%h.PageSize != 0 {
			return fmt.Errorf("%s, which exists, is drained or does not fit", step)
		}
		h.Disks = append(h.Disks, lio.Disk{Name: step.Client, Size: step.Size, Label: lio.Label{LUN: 1, Owners: step.Owners}})
	case Relabel:
		if !slices.ContainsFunc(step.Owners, func(id address.InitiatorID) bool { return slices.Contains(h.Disks[i].Owners, id) }) {
			return fmt.Errorf("%s, which hands its memory to another host", step)
		}
		h.Disks[i].Owners = step.Owners
	case Reopen:
		if h.Drain.Has(step.Client) {
			return fmt.Errorf("%s, which is drained", step)
		}
		h.Disks[i].Closing = false
	case Unbind:
		delete(h.Exports, step.GUID)
		delete(h.Replaced, step.GUID)
	case Bar:
		if export.Connected[step.ID] && slices.ContainsFunc(h.Disks, func(d lio.Disk) bool { return slices.Contains(d.Users, step.ID) }) {
			return fmt.Errorf("%s, by which it has pages here", step)
		}
		delete(export.ACLs, step.ID)
	case Open:
		h.Exports[step.Port.GUID] = lio.Export{Ours: true, Neighbours: export.Neighbours, ACLs: map[address.InitiatorID]string{}}
	case Grant:
		owns := func(id address.InitiatorID) bool {
			return id == step.ID || step.Further && id == address.InitiatorID{Extension: step.ID.Extension.Lane(1), Port: step.ID.Port}
		}
		if _, taken := export.ACLs[step.ID]; taken || !slices.ContainsFunc(slices.Concat(h.Disks[i].Owners, h.Disks[i].Users), owns) {
			return fmt.Errorf("%s, which has another disk or does not own this one", step)
		}
		export.ACLs[step.ID] = step.Client
	case Revoke:
		if i >= 0 && slices.Contains(h.Disks[i].Users, step.ID) && !force.Covers(step.Client) {
			return fmt.Errorf("%s, which has pages here", step)
		}
		delete(export.ACLs, step.ID)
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

// swapOn leaves one key on a disk.
func (h *Host) swapOn(disk int, id address.InitiatorID) {
	h.Disks[disk].Users = []address.InitiatorID{id}
}
