// Package host is the target's one interface to the kernel, to observe and to act. Linux is the real one, and the
// simulator has another. Neither decides anything.
package host

import (
	"time"

	"ramswap/internal/kernel/lio"
	"ramswap/internal/kernel/memory"
	"ramswap/internal/kernel/rdma"
	"ramswap/internal/kernel/scsi"
	"ramswap/internal/plumbing/address"
	"ramswap/internal/plumbing/runstate"
	"ramswap/internal/plumbing/size"
	"ramswap/internal/target/plan"
)

// Host is a target. Only Allocate may run beside another method.
type Host interface {
	Records
	Ports
	Now() runstate.Moment
	Sleep(time.Duration)

	// Observe leaves out the disks, and what the lender's own records have.
	Observe() (plan.Host, error)
	Disks() ([]lio.Disk, error)
	Disk(name string) (lio.Disk, error)
	Exports() (map[address.GUID]lio.Export, error)
	Available() (size.Bytes, error)
	Nodes() []memory.Node

	SetClosing(name string, place scsi.Piece, closing bool) error
	// Allocate makes the step's one Piece.
	Allocate(plan.Step) error
	// ShrinkZFS has it give back some of its cache, and reports whether it had any.
	ShrinkZFS() bool
	// Take does a step that is no Create, and takes nothing away. A Grant or a Relabel is of its one Piece.
	Take(plan.Step) error
	// Change makes a part of a step that does take something away.
	Change(plan.Change) error
}

// Ports is what the service does to the RDMA ports, apart from exporting on them.
type Ports interface {
	Glimpse() Glimpse
	// NotePorts remembers the ports' devices and subnet prefixes, which a later plan needs.
	NotePorts(Glimpse) error
	// LoadModule loads ib_srpt, which takes its service GUID only then. With 0 it chooses one.
	LoadModule(service address.GUID) error
	StartSoftRoCE(ifaces []string) error
	// MendSoftRoCE makes broken ports anew, and returns their interfaces.
	MendSoftRoCE() ([]string, error)
	// KeepAddress has a port's address outlast a pulled cable. It may give rdma.ErrPortInUse.
	KeepAddress(port rdma.Port, inUse bool) error
}

// Records are the files under /run; see runstate.Dir.
type Records interface {
	Load(name string, record any) error
	Save(name string, record any) error
	MakeRoom(name string, room int) error
	Has(name string) bool
	SetMark(name string, marked bool) error
	Remove(names ...string) error
	Lock(name string) (unlock func(), err error)
	TryLock(name string) (unlock func(), err error)
}
