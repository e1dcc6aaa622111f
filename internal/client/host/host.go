// Package host is an owner's one interface to the kernel, to observe and to act. Linux is the real one, and the
// simulator has another. Neither decides anything.
package host

import (
	"ramswap/internal/client/config"
	"ramswap/internal/client/machine"
	"ramswap/internal/client/stamp"
	"ramswap/internal/plumbing/address"
	"ramswap/internal/plumbing/size"
)

// Host is that of one swap. A slot stands for a queue and its session; see machine.Slots.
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
	InterruptLogin(slot int)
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
	// under its memory limit or in other swap.
	CheckFit(keepLimits bool) error
	SwapOff() error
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
	// LogIn takes the count of the host's targets, for all of whose sessions the card must have room.
	LogIn(slot int, target *config.Target, sessions int) (destination string, err error)
	ScanForDisk(slot int) error
	// OpenSession fails with fault.NoDisk until the disk has arrived. It also describes the session for the log.
	OpenSession(slot int, destination string) (Session, machine.DiskFacts, string, error)
	// SessionUnused is nil only if nothing is known to lie on the session's disks.
	SessionUnused(slot int) error
	// DeleteSession starts the logout, and names the remote port if there is one. It checks nothing.
	DeleteSession(slot int) (name string, err error)
	SessionGone(slot int) bool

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

// Session is a login and its disk.
type Session interface {
	machine.Handle
	Link
	stamp.Disk
	// Port is the local one, whose GUID is our key. So a key left by a crash can be told from another host's.
	Port() address.GUID
	Serial() (string, error)
	Heartbeat() (closing bool, err error)
	Register(key uint64) error
	Keys() ([]uint64, error)
	ClearKeys(key uint64) error
	ResetLUN() error
	// Idle reports whether the driver is known to have no read or write.
	Idle() bool
	Tune(*config.Target) error
	Probe()
	Sweep(loginTimeout int64) error
	Abort() error
	CreateQueue(serial string) error
	MoveQueue() error
}

// Array is a mirror's.
type Array interface {
	// OpenPlace gives nil for a queue that is not in the array.
	OpenPlace(slot int) (Place, error)
	SettleArray() (machine.ArrayFacts, error)
	AddSpare(slot int) error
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
