package srp

import (
	"errors"
	"fmt"
	"runtime"
	"time"

	"ramswap/internal/plumbing/runstate"

	"golang.org/x/sys/unix"
)

// sweepTime is how long Sweep waits for its answers.
const sweepTime = 3 * time.Second

// These are in seconds. The error handler waits for the last command to time out, and a sweep's start late.
// ib_srp gives a disk at least leastTimeout, and on InfiniBand as much more as the card's retries can take.
const lateTimeout, leastTimeout = 20, 30

// Timeout is in seconds. It is the login's own only until a sweep.
func (d Disk) Timeout() int64 { return d.dir.Number("device/timeout") }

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
// sends only when it sends again, and a dead connection shows only in a send.
// No new I/O may reach the disk meanwhile: all of it would be sent at once, and leave the next sweep nothing to send.
// The login's timeout, if known, is for a disk whose earlier owner was killed in a sweep.
func (l *Link) Sweep(command func(), loginTimeout int64) error {
	// A channel with no room for our command has others waiting, and one of those then goes in its place.
	if err := errors.Join(l.timeout.WriteNumber(lateTimeout), l.depth.WriteNumber(l.deepest)); err != nil {
		return err
	}
	ended, late := make(chan struct{}, len(l.channelCPUs)), time.NewTimer(sweepTime)
	defer late.Stop()
	for _, cpu := range l.channelCPUs {
		go func() {
			runOn(cpu, command)
			ended <- struct{}{}
		}()
	}
	for left := len(l.channelCPUs); left > 0; left-- {
		select {
		case <-ended:
		case <-late.C:
			left = 0
		}
	}
	return errors.Join(l.depth.WriteNumber(l.usualDepth), l.timeout.WriteNumber(max(l.usualTimeout, loginTimeout)))
}

// Probe sends a command down each channel that has answered the last, and does not wait. A channel can die alone,
// and one that has been idle since a host's snapshot would outlive the rollback.
func (l *Link) Probe(command func()) {
	now := int64(runstate.Now())
	for i, cpu := range l.channelCPUs {
		if len(l.channelCPUs) > 1 && l.probes[i].CompareAndSwap(0, now) {
			go func() {
				runOn(cpu, command)
				l.probes[i].Store(0)
			}()
		}
	}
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
