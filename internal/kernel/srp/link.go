package srp

import (
	"errors"
	"os"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"ramswap/internal/kernel/sysfs"
	"ramswap/internal/plumbing/runstate"
	"ramswap/internal/plumbing/sabotage"
)

// Link watches and mends a session through files that it opened beforehand. What is in this file allocates nothing.
type Link struct {
	state, delay, failures, stat, inFlight, depth, timeout sysfs.Attribute
	// channelCPUs has, for each channel, a CPU whose commands take it.
	channelCPUs []int
	// probes has, for each channel, the moment at which its unanswered probe was sent.
	probes []atomic.Int64
	// usualDepth is the login's, and deepest what the session has room for.
	usualDepth, deepest int64
	usualTimeout        int64
}

// OpenLink needs root.
func (s Session) OpenLink(disk Disk) (*Link, error) {
	link := &Link{channelCPUs: disk.channelCPUs(), usualDepth: s.host.Number("cmd_per_lun"), deepest: s.host.Number("can_queue")}
	link.usualTimeout = max(disk.Timeout(), leastTimeout)
	link.probes = make([]atomic.Int64, len(link.channelCPUs))
	var errs [7]error
	link.state, errs[0] = s.remote.Open("state", os.O_RDONLY)
	link.delay, errs[1] = s.remote.Open("reconnect_delay", os.O_RDWR)
	link.failures, errs[2] = s.remote.Open("failed_reconnects", os.O_RDONLY)
	link.stat, errs[3] = disk.dir.Open("stat", os.O_RDONLY)
	link.depth, errs[4] = disk.dir.Open("device/queue_depth", os.O_WRONLY)
	link.timeout, errs[5] = disk.dir.Open("device/timeout", os.O_WRONLY)
	link.inFlight, errs[6] = disk.dir.Open("inflight", os.O_RDONLY)
	if err := errors.Join(errs[:]...); err != nil {
		link.Close()
		return nil, err
	}
	return link, nil
}

// Close lets go of the files.
func (l *Link) Close() {
	for _, attribute := range []sysfs.Attribute{l.state, l.delay, l.failures, l.stat, l.inFlight, l.depth, l.timeout} {
		attribute.Close()
	}
}

// LinkState is that of the remote port.
type LinkState int

// A link that is FailingFast has handed back all the disk's I/O, and takes none until a reconnect.
const (
	Unreadable LinkState = iota
	Running
	Blocked
	FailingFast
	Removed
)

// State takes none of the port's locks.
func (l *Link) State() LinkState {
	var buffer [32]byte
	switch state, err := l.state.Read(buffer[:]); {
	case errors.Is(err, unix.ENODEV) || string(state) == "lost":
		return Removed
	case err != nil:
		return Unreadable
	case string(state) == "running":
		return Running
	case string(state) == "fail-fast":
		return FailingFast
	}
	return Blocked
}

// Idle reports whether the driver is known to have no read or write.
func (l *Link) Idle() bool {
	var counts [2]int64
	return l.inFlight.Numbers(counts[:]) == nil && counts == [2]int64{}
}

// Counts returns the disk's finished reads and writes.
func (l *Link) Counts() (reads, writes uint64, err error) {
	var stat [5]int64
	err = l.stat.Numbers(stat[:])
	return uint64(stat[0]), uint64(stat[4]), err
}

// FailedReconnects is 0 if it cannot be read.
func (l *Link) FailedReconnects() int {
	count, _ := l.failures.Number()
	return int(count)
}

// StartReconnecting has the kernel try until it succeeds.
func (l *Link) StartReconnecting() error { return l.delay.WriteNumber(1) }

// StopReconnecting keeps the kernel from starting a reconnect, and ends its pause between two tries.
func (l *Link) StopReconnecting() error {
	if sabotage.NoRescue {
		return nil
	}
	return l.delay.Write("off")
}

// OldestProbe returns when the oldest one that is still out was sent, or 0.
func (l *Link) OldestProbe() (oldest runstate.Moment) {
	for i := range l.probes {
		if sentAt := runstate.Moment(l.probes[i].Load()); sentAt != 0 && (oldest == 0 || sentAt < oldest) {
			oldest = sentAt
		}
	}
	return oldest
}
