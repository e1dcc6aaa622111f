// Package host is an owner's one interface to the kernel, to observe and to act. Linux is the real one, and the
// simulator has another. Neither decides anything.
package host

import (
	"net/netip"

	"ramswap/internal/client/config"
	"ramswap/internal/client/machine"
	"ramswap/internal/client/stamp"
	"ramswap/internal/kernel/scsi"
	"ramswap/internal/plumbing/address"
	"ramswap/internal/plumbing/size"
)

// Host is that of one swap. A slot stands for a queue, and a site for one of its sessions; see machine.Sites.
// Only the methods of FastLane, Queue, Place and Link are sure not to block.
type Host interface {
	FastLane
	Notes
	Swap
	Devices
	Array
	Rescue
	Protection
}

// FastLane uses files that are open already, and allocates nothing.
type FastLane interface {
	Now() machine.Time
	MarksVersion() int64
	Memory() (machine.Memory, error)
	ReserveDrifted() bool
	ReleaseReserve() error
	DropCache(size.Bytes)
	// InterruptLogin does nothing unless one is in the kernel.
	InterruptLogin(site int)
}

// Notes are the files by which the owner, the commands and the admin talk, and PID 1.
type Notes interface {
	Marks() (machine.Marks, error)
	SetMark(mark machine.Mark, there bool) error
	Stopping() (bool, error)
	LoadConfig() (config.Config, error)
	LoadRecord() (*machine.Report, error)
	SaveRecord(*machine.Report) error
}

// Swap is the swap area, and the layers between it and the queues.
type Swap interface {
	// Survey does less if the swap is still on the device that an earlier one has named.
	Survey(device string) (machine.Survey, error)
	// Prepare loads the modules. It refuses a target that another area still has.
	Prepare(config.Area) error
	RaiseLayers(declared config.Area, members [machine.Slots]bool, length size.Bytes) error
	Format() error
	SwapOn(priority int) (device string, err error)
	// CheckFit refuses a swapoff that would call the OOM killer. With keepLimits, each unit's pages must also fit
	// under its memory limit or in other swap. Only the areas that begin below an offset count as leaving, or all
	// for 0, and extra is swap that is yet to come.
	CheckFit(keepLimits bool, below, extra size.Bytes) error
	SwapOff() error
	// Extend grows the array, and turns on a further area there. It formats nothing that is on.
	Extend(from, to size.Bytes, priority int, declared *config.Area) error
	// Vacate turns off and removes the areas that begin below an offset.
	Vacate(below size.Bytes) error
	// Claimed reports whether anything lies on top of the stack.
	Claimed() (bool, error)
	// FailUnclaimedQueues goes by one look at the stack, so that it fails no queue which it has not seen unclaimed.
	FailUnclaimedQueues() (claimed bool, err error)
	RemoveLayers() error
	Victims(device string) *machine.Victims
}

// Devices are the sessions and the queues.
type Devices interface {
	CheckRoute(*config.Target) error
	FindWays(*config.Target) machine.Ways
	// LogIn takes the first way that works, unless one is given. Sessions counts the host's targets, for all of
	// which the card must have room.
	LogIn(site int, target *config.Target, way config.Way, sessions int) (machine.DiskFacts, error)
	ScanForDisk(site int) error
	// OpenSession fails with fault.NoDisk until the layout's pieces have arrived, or for the zero Layout the newest
	// generation. It also describes the session for the log.
	OpenSession(site int, destination string, layout machine.Layout) (Session, machine.DiskFacts, string, error)
	// SessionUnused is nil only if nothing is known to lie on the session's disks. It removes the maps there that
	// nothing uses.
	SessionUnused(site int) error
	// RenewSession makes a dead session safe to delete, if it can; see srp.Session.Stale. By IP that needs an answer
	// from the next hop to its own address. It has the deletion wait if that is among the awaited, and none of those answers.
	RenewSession(site int, own netip.AddrPort, awaited []netip.AddrPort) (mayDelete bool)
	// DeleteSession starts the logout, and names the remote port if there is one. It checks nothing.
	DeleteSession(site int) (name string, err error)
	SessionGone(site int) bool

	FindQueue(slot int) (facts machine.QueueFacts, found bool, err error)
	OpenQueue(slot int) (Queue, machine.QueueFacts, error)
	QueueClaimed(slot int) (bool, error)
	RemoveQueue(slot int) error

	// Ports lists this host's.
	Ports() []address.GUID
	Stamps(slot int) (*stamp.Ledger, error)
	// AskNextHop reports whether the neighbour that leads to a target answers. At first it only has the kernel ask.
	AskNextHop(destination string, first bool) (bool, error)
	// MendPort makes anew a Soft-RoCE port that can no longer connect. That removes its sessions.
	MendPort() error
}

// Queue holds a member's I/O while its disk is away.
type Queue interface {
	machine.Handle
	Read() machine.QueueReading
	Pause() error
	Resume() error
	Fail() error
}

// Link is the part of a session that the fast lane uses.
type Link interface {
	Read() machine.LinkReading
	StartReconnecting() error
	StopReconnecting() error
}

// Piece is one of a session's disks, and the commands that it takes.
type Piece interface {
	stamp.Disk
	Serial() (string, error)
	Heartbeat() (closing bool, err error)
	Register(key uint64) error
	Keys() ([]uint64, error)
	ClearKeys(key uint64) error
	Reserved() (bool, error)
	Reserve(key uint64) error
	Preempt(key, other uint64) error
	ResetLUN() error
	Tune(*config.Target) error
}

// LoosePiece is one that the session was not opened with.
type LoosePiece interface {
	Piece
	Size() size.Bytes
	// Forget removes it from this host.
	Forget() error
	Close()
}

// Session is a login and its disks, or a local disk.
type Session interface {
	machine.Handle
	Link
	// Port is the local one, whose GUID is our key. So a key left by a crash can be told from another host's.
	Port() address.GUID
	// Pieces are those of Layout. The first has the stamps.
	Layout() machine.Layout
	Pieces() []Piece
	// Mapped asks the target which pieces it has now. Rescan has this host look for those, and gives them some seconds to arrive.
	Mapped() ([]scsi.Piece, error)
	Rescan() error
	// OpenPiece fails with fault.NoDisk until that has arrived.
	OpenPiece(scsi.Piece) (LoosePiece, error)
	// NoteSize has a local disk remember the swap's.
	NoteSize(size.Bytes) error
	// Idle reports whether the driver is known to have no read or write. AwaitIdle gives it a moment to get there.
	Idle() bool
	AwaitIdle() bool
	Probe()
	Sweep(loginTimeout int64) error
	Abort() error

	CreateQueue(serial string, layout machine.Layout) error
	// PrepareMove does the part of MoveQueue that may wait for memory. RemoveUnusedVolumes undoes it.
	PrepareMove(machine.Layout) error
	MoveQueue(machine.Layout) error
	RemoveUnusedVolumes() error
	// DrainQueue waits for all I/O that the paused queue has passed on, over whichever path.
	DrainQueue() error
	// PrepareLift makes a second queue, which is paused, and an array on that. LiftQueue has the first lead there.
	PrepareLift() error
	LiftQueue() error
}

// Array is a mirror's.
type Array interface {
	// OpenPlace gives nil for a queue that is not in the array.
	OpenPlace(slot int) (Place, error)
	// SettleArray lets a fill give way to paging, unless it is to hurry.
	SettleArray(copies int, hurry bool) (machine.ArrayFacts, error)
	// AddSpare leaves the speed of fills as it is if that is 0.
	AddSpare(slot int, fillSpeed size.Bytes) error
	StartFill() error
	FillBegun(slot int) (bool, error)
	// RemoveMember does nothing to a queue that is not in the array.
	RemoveMember(slot int) error
}

// Place is a member's in the array.
type Place interface {
	machine.Handle
	Read() machine.Standing
}

// Rescue is described in its package.
type Rescue interface {
	JoinRescue(channels int) error
	NotePriority(priority int) error
	ScanUnits() error
	HoldWorkload() error
	RecoverReserve(atOnce bool) (done bool, err error)
	LeaveRescue() error
	LiftLimits() error
	RestoreLimits() error
}

// Protection is what else is done to the host while it has remote swap.
type Protection interface {
	ApplySettings(*config.Config) error
	ApplyProfile(*config.Config)
	LeaveProfile()
	PinFiles()
	VetoHibernation() error
	// RestoreHost undoes all of it, or at shutdown only what is quick.
	RestoreHost(atShutdown bool) error
}
