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
	// In seconds. The error handler waits for the last command to time out, and these start late.
	const usualTimeout, lateTimeout = 30, 20
	// A channel with no room for our command has others waiting, and one of those then goes in its place.
	if err := errors.Join(l.timeout.Write(lateTimeout), l.depth.Write(l.deepest)); err != nil {
		return err
	}
	for _, cpu := range l.channelCPUs {
		go runOn(cpu, command)
	}
	time.Sleep(SweepTime)
	return errors.Join(l.depth.Write(l.usualDepth), l.timeout.Write(usualTimeout))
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
