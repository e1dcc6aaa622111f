package srp

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"ramswap/internal/kernel/sysfs"
	"ramswap/internal/plumbing/sabotage"
)

// Link watches and mends a session through files that it opened beforehand.
type Link struct {
	state, delay, failures, stat, inFlight, depth, timeout sysfs.Attribute
	// channelCPUs has, for each channel, a CPU whose commands take it.
	channelCPUs []int
	// probes has, for each channel, when its unanswered probe was sent.
	probes []atomic.Pointer[time.Time]
	// usualDepth is the login's, and deepest what the session has room for.
	usualDepth, deepest int64
	usualTimeout        int64
	armed               bool
	failuresSeen        int
	hurryAt             time.Time
}

// OpenLink needs root.
func (s Session) OpenLink(disk Disk) (*Link, error) {
	link := &Link{channelCPUs: disk.channelCPUs(), usualDepth: s.host.Number("cmd_per_lun"), deepest: s.host.Number("can_queue")}
	link.usualTimeout = max(disk.Timeout(), leastTimeout)
	link.probes = make([]atomic.Pointer[time.Time], len(link.channelCPUs))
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

// Running is Session.Running. It fails once the session has been removed.
func (l *Link) Running() (bool, error) {
	state, err := l.state.Read()
	return state == "running", err
}

// Failing reports whether the kernel has handed back all the disk's I/O, and takes none until a reconnect.
func (l *Link) Failing() bool {
	state, _ := l.state.Read()
	return state == "fail-fast"
}

// Idle reports whether the driver is known to have no read or write.
func (l *Link) Idle() bool {
	counts, err := l.inFlight.Read()
	return err == nil && strings.Trim(counts, " 0") == ""
}

// Completed counts the disk's finished reads and writes.
func (l *Link) Completed() uint64 {
	reads, writes := l.counts()
	return reads + writes
}

// Writes counts only the writes.
func (l *Link) Writes() uint64 {
	_, writes := l.counts()
	return writes
}

func (l *Link) counts() (reads, writes uint64) {
	var other uint64
	stat, _ := l.stat.Read()
	_, _ = fmt.Sscan(stat, &reads, &other, &other, &other, &writes) // a removed disk counts 0
	return reads, writes
}

// Reconnect has the kernel try until it succeeds. Call it again and again, to keep the tries close together.
func (l *Link) Reconnect() error {
	// From the 12th failure the kernel waits a second longer each time, for up to 100 s.
	// By the 18th, no try is under way this soon after a failure.
	const longWaitFrom, shortWait = 18, 4 * time.Second
	if !l.armed {
		l.armed = true
		return l.delay.Write(1)
	}
	var failures int
	text, _ := l.failures.Read()
	_, _ = fmt.Sscan(text, &failures)
	if failures != l.failuresSeen && failures >= longWaitFrom {
		l.hurryAt = time.Now().Add(shortWait)
	}
	if l.failuresSeen = failures; l.hurryAt.IsZero() || time.Now().Before(l.hurryAt) {
		return nil
	}
	l.hurryAt = time.Time{}
	return errors.Join(l.delay.Write("off"), l.delay.Write(1))
}

// StopReconnecting keeps the kernel from starting a reconnect before the next rescue.
func (l *Link) StopReconnecting() error {
	if sabotage.NoRescue {
		return nil
	}
	l.armed, l.hurryAt = false, time.Time{}
	return l.delay.Write("off")
}
