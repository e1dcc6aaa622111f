package host

import (
	"time"

	"ramswap/internal/kernel/lio"
	"ramswap/internal/kernel/memory"
	"ramswap/internal/kernel/rdma"
	"ramswap/internal/kernel/scsi"
	"ramswap/internal/kernel/sysfs"
	"ramswap/internal/plumbing/address"
	"ramswap/internal/plumbing/conf"
	"ramswap/internal/plumbing/runstate"
	"ramswap/internal/plumbing/size"
	"ramswap/internal/target/plan"
)

// Linux is the running kernel.
type Linux struct{ runstate.Dir }

// ThisHost keeps its records in the usual place.
var ThisHost = Linux{runstate.Target}

// Now is part of Host.
func (Linux) Now() runstate.Moment { return runstate.Now() }

// Sleep is part of Host.
func (Linux) Sleep(length time.Duration) { time.Sleep(length) }

// Observe is part of Host.
func (h Linux) Observe() (plan.Host, error) {
	seen := plan.Host{
		PageSize: memory.PageSize(), Ports: rdma.Ports(sysfs.Sys), Copies: lio.Copies(), ZFSCache: memory.ZFSCache(),
		Service: lio.ServiceGUID(), Pinned: lio.PinnedGUID(), Listener: lio.Listener(), Nodes: h.Nodes(),
	}
	var err error
	if seen.Exports, err = lio.Exports(); err != nil {
		return seen, err
	}
	for _, export := range seen.Exports {
		if export.Shared() && seen.Addresses == nil {
			seen.Addresses = rdma.HostAddresses()
		}
	}
	if err := h.readBindings(&seen); err != nil {
		return seen, err
	}
	seen.Memory, err = memory.Read()
	return seen, err
}

// Disks is part of Host.
func (Linux) Disks() ([]lio.Disk, error) { return lio.Disks() }

// Disk is part of Host.
func (Linux) Disk(name string) (lio.Disk, error) { return lio.ReadDisk(name) }

// Exports is part of Host.
func (Linux) Exports() (map[address.GUID]lio.Export, error) { return lio.Exports() }

// Available is part of Host.
func (Linux) Available() (size.Bytes, error) {
	info, err := memory.Read()
	return info.Available, err
}

// Nodes is part of Host.
func (Linux) Nodes() []memory.Node { return memory.Nodes(sysfs.Sys) }

// SetClosing is part of Host.
func (Linux) SetClosing(name string, place scsi.Piece, closing bool) error {
	return lio.SetClosing(name, place, closing)
}

// ShrinkZFS is part of Host.
func (Linux) ShrinkZFS() bool {
	if memory.ZFSCache() == 0 || memory.ShrinkCaches() != nil {
		return false
	}
	time.Sleep(time.Second) // a thread of ZFS's frees the rest
	return true
}

// Take is part of Host.
func (h Linux) Take(step plan.Step) error {
	switch tpg := lio.TPGOf(step.Port.GUID); step.Action {
	case plan.Pin:
		return conf.File{Path: lio.PinFile, Text: lio.PinText(step.GUID)}.Save()
	case plan.Listen:
		return lio.Listen(step.Number)
	case plan.Open:
		return h.open(step.Port)
	case plan.Enable:
		return h.enable(step.Port.GUID)
	case plan.Hold:
		return tpg.Hold()
	case plan.Revive:
		return lio.ReviveNeighbour(step.Path)
	case plan.Withdraw:
		return tpg.Remove()
	case plan.Unbind:
		return lio.Unbind(step.GUID)
	case plan.Discard:
		return lio.FreeCopy(step.Path)
	case plan.Bar, plan.Revoke:
		return tpg.Revoke(step.ID)
	case plan.Relabel:
		return lio.Relabel(step.Client, step.Piece)
	default:
		return tpg.Grant(step.Client, step.Piece, step.ID)
	}
}

func (h Linux) open(port address.GID) error {
	if err := h.rebind(port.GUID, func(bound *binding) { *bound = binding{} }); err != nil {
		return err
	}
	return h.createTPG(port)
}

func (h Linux) enable(port address.GUID) error {
	stamp, err := lio.TPGOf(port).Enable()
	if err != nil {
		return err
	}
	return h.rebind(port, func(bound *binding) { bound.Stamp = stamp })
}

// Change is part of Host.
func (Linux) Change(change plan.Change) error {
	switch tpg := lio.TPGOf(change.Port); change.Kind {
	case plan.Unmap:
		return tpg.Unmap(change.ID)
	case plan.RemoveACL:
		return tpg.Revoke(change.ID)
	case plan.ClosePort:
		return tpg.Disable()
	case plan.RemoveTPG:
		return tpg.Remove()
	}
	for _, tpg := range lio.TPGs() {
		if err := tpg.Drop(change.Piece); err != nil {
			return err
		}
	}
	return lio.FreePiece(change.Disk.Name, change.Piece.Place)
}
