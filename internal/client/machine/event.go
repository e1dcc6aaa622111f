package machine

import (
	"ramswap/internal/client/config"
	"ramswap/internal/plumbing/address"
	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/size"
)

// Fact is an observation. What could not be read is Unknown, and never a reason to destroy anything.
type Fact uint8

// The values of a Fact.
const (
	Unknown Fact = iota
	No
	Yes
)

// Known makes a fact of what has been read.
func Known(yes bool) Fact {
	if yes {
		return Yes
	}
	return No
}

// Event is the result of an action or, if Op is None, the passing of time.
type Event struct {
	Now Time
	// Readings are taken just before each event, but for the results of the fast lane.
	Readings *Readings
	Op       Op
	Site     int
	Err      *fault.Error
	// FastErr is a failure in the fast lane, which may not allocate an Err.
	FastErr error

	// Yes is the answer of an operation that asks one thing.
	Yes bool
	// Ruin is set if the disk has shown that its pages are gone. No error proves that.
	Ruin                  *fault.Error
	Queue, Session, Place Handle
	QueueFacts            QueueFacts
	DiskFacts             DiskFacts
	Survey                Survey
	Marks                 Marks
	Memory                Memory
	Array                 ArrayFacts
	Config                *Config
	Report                *Report
	Victims               *Victims
	Ways                  Ways
	// Text is what the log is to say of a session.
	Text string
}

// Readings are what the open files say.
type Readings struct {
	// MarksVersion changes whenever a mark may have.
	MarksVersion int64
	Slots        [Slots]struct {
		Queue    QueueReading
		Links    [MostPaths]LinkReading
		Standing Standing
	}
}

// QueueReading is what the kernel says of a member's queue.
type QueueReading struct {
	// Busy says that I/O has entered the queue and not ended. Paused may be left unknown while there is none.
	Busy, Paused Fact
	// Writes counts those that have ended, if Counted is set. The disk's own count also has those that it handed back.
	Writes  uint64
	Counted bool
}

// LinkState is the state of a session's remote port.
type LinkState uint8

// A link that breaks is Blocked for a second, and then FailingFast: it has handed all its I/O back.
const (
	LinkUnknown LinkState = iota
	LinkRunning
	LinkBlocked
	LinkFailingFast
	LinkRemoved
)

// LinkReading is what the kernel says of a session.
type LinkReading struct {
	State LinkState
	// Completed and Writes count the disk's finished I/O, if Counted is set.
	Counted           bool
	Completed, Writes uint64
	FailedReconnects  int
	// OldestProbe is when the oldest probe that has no answer was sent.
	OldestProbe Time
}

// Standing is what md takes a member for.
type Standing uint8

// A member whose disk has died can still be InSync.
const (
	StandingUnknown Standing = iota
	NotInArray
	Spare
	InSync
	MarkedFaulty
)

// Survey is what the kernel has of the swap.
type Survey struct {
	On Fact
	// Claimed says that something lies on the top device. It is looked at only if the swap is off.
	Claimed Fact
	// Device is the number of the one that the swap is on.
	Device   string
	Used     size.Bytes
	Priority int
	// Areas is the number of swap areas on the host, ours or not.
	Areas int
	// Fits says that the pages fit in memory and other swap, and Roomy that a quarter of the memory would stay free.
	Fits, Roomy Fact

	// The rest is left out while the swap is on the device that the survey was asked about.

	Queues   [Slots]bool
	Sessions [Sites]bool
	Shape
}

// Shape says how the swap lies on its members.
type Shape struct {
	// Members is how many the array has room for, or 0 if there is none. Size is each one's part.
	Members int
	Size    size.Bytes
	// A swap that has changed its size is several areas. The first begins at Start, and the last that is on ends at End.
	Start, End size.Bytes
	// Gap says that an area is off, and a later one is on.
	Gap, Encrypted bool
}

// Ways are those that lead to a target now, and then zeros. Pairs also counts those that do not.
type Ways struct {
	Usable [MostPaths]config.Way
	Pairs  int
}

// QueueFacts describe a queue that has just been opened.
type QueueFacts struct {
	// Attached says that the queue lies on the disk of its own session, which is then that of Path.
	Attached bool
	Path     int
	Layout   Layout
	// Local says that the disk is this host's own, and UnderArray that the swap has an array.
	Local, UnderArray bool
	Paused, Failing   bool
	Serial            string
	Size              size.Bytes
	// Instance tells the queue from any earlier one of its name.
	Instance uint64
}

// DiskFacts describe a session and its disk. Each operation fills in what it has learnt.
type DiskFacts struct {
	Destination        string
	Way                config.Way
	LocalPort, Service address.GUID
	ByIP               bool
	// Layout has the pieces that the session has open, and Offer those that the target has now.
	Layout Layout
	Offer  Offer
	// Size is that of some pieces or, for a local disk, that which the swap last had.
	Size     size.Bytes
	Channels int
	// Timeout is in seconds.
	Timeout int64
	Serial  string
	// LeftInUse says that the disk has this port's key, under stamps that this host does not know.
	LeftInUse bool
	// Closing is the bit by which the target asks for its memory.
	Closing bool
	// Stamped says whether the disk has stamps from its present queue.
	Stamped Fact
}

// ArrayFacts describe a mirror's array.
type ArrayFacts struct {
	// Filling is read first, as a spare becomes whole before the fill ends.
	Filling bool
	// Settled says that no member is on its way in or out.
	Settled bool
}

// Marks are the commands' requests.
type Marks struct {
	Down, Wake, Shutdown bool
	// These allow a loss, and count only while the command that left them is running.
	ForceHeld, ShutdownHeld bool
	// Renamed says that the swap's name now stands for another stack, and HeirWaits that this one's new owner is ready.
	Renamed, HeirWaits bool
	// NoRecord says that the owner's own is not there.
	NoRecord bool
}

// Memory is the host's at one moment.
type Memory struct {
	Known bool
	// Available and CleanCache leave out the page cache that small services keep from reclaim.
	Available, Dirty, CleanCache size.Bytes
	// Spare can be allocated with no reclaim. Usable and Headroom are those of memory.Zones, as are NodeLow and NodeDry.
	Spare, Usable, Headroom size.Bytes
	NodeLow, NodeDry        bool
	// Reserve is kept free for a reconnect. Once it is released, page cache is dropped to keep Floor free.
	Reserve, Floor size.Bytes
	// SwapsElsewhere says that reclaim has working swap to write to, and Holding that some swap's owner holds the workload.
	SwapsElsewhere, Holding bool
}

// Victims are who loses pages.
type Victims struct {
	Units []string
	// Used is how much was in the swap, or 0 if that is unknown.
	Used size.Bytes
}

// Config is the host's, with the texts that Step may not make.
type Config struct {
	Host config.Config
	// Area is this swap's part, if Declared is set.
	Area                  config.Area
	Declared              bool
	Settings, Fingerprint string
	// Holders are Host's, each with its fingerprint.
	Holders      []config.Target
	Fingerprints []string
}

// NewConfig prepares a config for the owner of a swap.
func NewConfig(host config.Config, swap string) *Config {
	c := &Config{Host: host, Settings: host.Settings(), Holders: host.Holders()}
	if c.Area, c.Declared = host.Area(swap); c.Declared {
		c.Fingerprint = c.Area.Fingerprint()
	}
	for _, target := range c.Holders {
		c.Fingerprints = append(c.Fingerprints, target.Fingerprint())
	}
	return c
}
