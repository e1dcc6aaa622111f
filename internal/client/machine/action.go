package machine

import (
	"ramswap/internal/client/config"
	"ramswap/internal/kernel/scsi"
	"ramswap/internal/plumbing/size"
)

// Slots is how many queues a swap can have names for. Slot 0 is that of a swap with no layer above its queue,
// and the others are those of a mirror's members, or of the one under a cipher.
const Slots = config.MostCopies + 1

// MostPaths is how many sessions a member can have to its disk.
const MostPaths = config.MostPaths

// Sites is how many sessions a swap can have names for. A site is a slot and one of its paths, and has the slot's
// own number if that is the first.
const Sites = Slots * MostPaths

// SiteOf numbers a slot's path.
func SiteOf(slot, path int) int { return slot + Slots*path }

// SlotOf returns a site's slot.
func SlotOf(site int) int { return site % Slots }

// PathOf returns a site's path.
func PathOf(site int) int { return site / Slots }

// Op is a kind of action.
type Op uint8

// The operations, by their lane.
const (
	None Op = iota
	// Exit is only ever an event: the process has been told to end.
	Exit

	// These have no result, and the loop only hands them on.

	Log
	Close
	DropCache
	InterruptLogin

	// The fast lane is the loop itself. These use files that are open already, and allocate nothing.

	PauseQueue
	ResumeQueue
	FailQueue
	StartReconnecting
	StopReconnecting
	ReadMemory
	CheckReserve
	ReleaseReserve

	// The swap lane has all that changes whether the swap is on, so a survey is never out of date when it ends.

	SurveySwap
	PrepareHost
	RaiseLayers
	Format
	SwapOn
	CheckFit
	LiftLimits
	RestoreLimits
	SwapOff
	ExtendSwap
	VacateSwap
	MeasureSwap
	FailAllQueues
	RemoveLayers

	ReadMarks
	SetMark

	AskStopping

	LoadConfig

	LoadRecord
	SaveRecord

	ListVictims

	ApplySettings
	ApplyProfile
	LeaveProfile
	PinFiles
	VetoHibernation
	RestoreHost

	// These write to cgroups, which takes a lock that a task stuck on swap may hold.

	JoinRescue
	NotePriority
	EaseLimits
	HoldWorkload
	ScanUnits
	RecoverReserve
	LeaveRescue

	SettleArray
	AddSpare
	StartFill
	CheckFill
	RemoveMember

	FindPaths

	// Each site has the rest to itself. First come the devices of this host.

	CheckRoute
	LogIn
	OpenSession
	CreateQueue
	OpenQueue
	OpenPlace
	ScanPieces
	ClaimPieces
	ReleasePieces
	PrepareMove
	MoveQueue
	PrepareLift
	LiftQueue
	CheckQueueUnused
	RemoveQueue
	DeleteSession
	CheckSessionGone

	// Commands to the disk can take minutes to fail. They share a lane, so no key is registered after its release.

	Identify
	ReadSerial
	TuneDisk
	RegisterKey
	CheckKeys
	ReadStamps
	Heartbeat
	ReleaseKey

	SweepChannels
	ScanForDisk

	AbortConnection

	AskNextHop
	MendPort

	ops
)

// Lane is a worker. It has one job at a time, and may block on swap for as long as it likes.
type Lane uint8

var (
	// These have the first operation of each lane.
	swapLanes = [...]Op{PauseQueue, SurveySwap, ReadMarks, AskStopping, LoadConfig, LoadRecord, ListVictims, ApplySettings, JoinRescue, SettleArray, FindPaths}
	siteLanes = [...]Op{CheckRoute, Identify, SweepChannels, AbortConnection, AskNextHop}
	lanes     = func() (lanes [ops]Lane) {
		for lane, first := range append(swapLanes[:], siteLanes[:]...) {
			for op := first; op < ops; op++ {
				lanes[op] = Lane(lane)
			}
		}
		return lanes
	}()
)

// Fast is the lane that is no worker, and Lanes is how many there are.
const (
	Fast  Lane = 0
	Lanes      = Lane(len(swapLanes) + Sites*len(siteLanes))
)

// Lane returns the one that does an operation.
func (op Op) Lane(site int) Lane {
	if op < CheckRoute {
		return lanes[op]
	}
	return lanes[op] + Lane(site*len(siteLanes))
}

// HasResult reports whether an event must follow the action.
func (op Op) HasResult() bool { return op >= PauseQueue }

// perSlot reports whether the operation is about one member.
func (op Op) perSlot() bool { return op >= AddSpare }

// runsAtExit is true of what the watch needs while a login is still being ended.
func (op Op) runsAtExit() bool {
	switch op {
	case SaveRecord, LoadRecord, Heartbeat, ReadStamps, RegisterKey: // the next heartbeat waits for the last two
		return true
	}
	return op.Lane(0) == Fast || op.Lane(0) == JoinRescue.Lane(0)
}

// Handle is a set of open files. The machine holds it, names it in actions, and has it closed.
type Handle interface{ Close() }

// Proof is what a heartbeat does with the disk's stamps.
type Proof uint8

// A stamp is raised behind the writes that have finished, and a pulse is sent while none do. Either also proves the disk.
const (
	NoProof Proof = iota
	BeginStamps
	ProveStamps
	RaiseStamp
	SendPulse
)

// Beat says what one heartbeat is made of, in the order of the fields.
type Beat struct {
	// Ask reads the bit by which the target asks for its memory.
	Ask bool
	// Claim reserves the disk for this path, so that the target refuses the writes of every other.
	Claim bool
	// Fence resets the LUN, which ends the commands of earlier connections.
	Fence bool
	// ProveFirst reads the stamps before a new one may overwrite the only one that shows a rollback.
	ProveFirst bool
	Proof      Proof
	// Writes is how many the queue has finished, for the proof.
	Writes uint64
	// Probe sends a command down each channel, and does not wait.
	Probe bool
}

// Action is one thing to do. Each operation reads only the few fields that it needs.
type Action struct {
	Op   Op
	Site int
	// Handle is the queue or the session that the operation is about.
	Handle Handle
	// Former is the session that a queue is about to leave, if that may still have I/O.
	Former Handle
	Way    config.Way
	Layout Layout
	Config *Config
	Target *config.Target
	Report *Report

	Beat   Beat
	Answer scsi.Answer
	Mark   Mark
	// Yes is the operation's one switch, such as whether a mark is to be there.
	Yes bool
	// Members marks the slots that the layers are raised on.
	Members [Slots]bool
	// Offset is a place in the swap's array, and Size a length or, with an Offset, where a part ends.
	Offset, Size size.Bytes
	// Number is a priority, a count of channels or of copies, a timeout in seconds, or the instance of a queue.
	Number int64
	// Text is a device's number, a serial, or a target's address.
	Text string

	Line Line
}

// Mark is a file by which the commands talk to the owner.
type Mark uint8

// The marks that the owner changes.
const (
	DownMark Mark = iota
	WakeMark
	ShutdownMark
)
