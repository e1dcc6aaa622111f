package srp

import (
	"errors"
	"fmt"
	"runtime"
	"time"

	"golang.org/x/sys/unix"
)

// SweepTime is how long Sweep takes.
const SweepTime = 3 * time.Second

// These are in seconds. The error handler waits for the last command to time out, and a sweep's start late.
// ib_srp gives a disk at least leastTimeout, and on InfiniBand as much more as the card's retries can take.
const lateTimeout, leastTimeout = 20, 30

// Timeout is in seconds. It is the login's own only until a sweep.
func (d Disk) Timeout() int64 { return d.dir.Number("device/timeout") }

// KeepTimeout gives the disk's own timeout, in case an earlier owner was killed in a sweep.
func (l *Link) KeepTimeout(seconds int64) { l.usualTimeout = max(l.usualTimeout, seconds) }

func (d Disk) channelCPUs() []int {
	var cpus []int
	for _, queue := range d.dir.Glob("mq/*") {
		var first int
		if _, err := fmt.Sscanf(queue.Text("cpu_list"), "%d", &first); err == nil {
			cpus = append(cpus, first)
		}
	}
	return cpus
}

// Sweep sends a command down every channel, however full the disk's queue is. ib_srp looks at a channel's finished
// sends only when it sends again, and a dead connection shows only in a send. It waits for no answer.
func (l *Link) Sweep(command func()) error {
	// A channel with no room for our command has others waiting, and one of those then goes in its place.
	if err := errors.Join(l.timeout.Write(lateTimeout), l.depth.Write(l.deepest)); err != nil {
		return err
	}
	for _, cpu := range l.channelCPUs {
		go runOn(cpu, command)
	}
	time.Sleep(SweepTime)
	return errors.Join(l.depth.Write(l.usualDepth), l.timeout.Write(l.usualTimeout))
}

// Probe sends a command down each channel that has answered the last, and does not wait. A channel can die alone,
// and one that has been idle since a host's snapshot would outlive the rollback.
func (l *Link) Probe(command func()) {
	now := time.Now()
	for i, cpu := range l.channelCPUs {
		if len(l.channelCPUs) > 1 && l.probes[i].CompareAndSwap(nil, &now) {
			go func() {
				runOn(cpu, command)
				l.probes[i].Store(nil)
			}()
		}
	}
}

// Unanswered reports whether a probe from before that time is still out.
func (l *Link) Unanswered(since time.Time) bool {
	for i := range l.probes {
		if sentAt := l.probes[i].Load(); sentAt != nil && sentAt.Before(since) {
			return true
		}
	}
	return false
}

// runOn works on any CPU if it may not have that one.
func runOn(cpu int, work func()) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var before, only unix.CPUSet
	only.Set(cpu)
	if unix.SchedGetaffinity(0, &before) == nil && unix.SchedSetaffinity(0, &only) == nil {
		defer unix.SchedSetaffinity(0, &before) //nolint:errcheck // the thread still works on one CPU
	}
	work()
}
