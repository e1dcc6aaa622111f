// Package realtime makes this process one that can act when memory has run out.
package realtime

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"runtime/debug"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"ramswap/internal/kernel/cgroup"
	"ramswap/internal/kernel/memory"
	"ramswap/internal/kernel/sysfs"
	"ramswap/internal/kernel/systemd"
	"ramswap/internal/plumbing/sabotage"
)

const (
	// Slice is never swapped out or held.
	Slice = "ramswap.slice"
	// Enough for every call that may be stuck in the kernel at once.
	spareThreads = 20
	// heapGrowth is in percent. Each page that the heap has ever used stays locked, and by default it grows to 4 MiB.
	heapGrowth = 25
)

// Begin lets this process run, and allocate a little, while all others wait for swap.
// It starts the program afresh once, so it must come first.
func Begin() error {
	if err := reexecuteAsFlusher(); err != nil {
		return err
	}
	// Only files written from the slice are sure to stay out of swap.
	if !strings.HasPrefix(string(cgroup.Own()), "/"+Slice+"/") {
		if err := systemd.JoinSlice(Slice); err != nil {
			return err
		}
	}
	if err := sysfs.Dir("/proc/self").Write("oom_score_adj", -1000); err != nil {
		return err
	}
	// A thread that is stuck on a page fault keeps its P, so one would not do.
	runtime.GOMAXPROCS(4)
	debug.SetGCPercent(heapGrowth)
	var started sync.WaitGroup
	started.Add(spareThreads)
	for range spareThreads {
		go func() {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			started.Done()
			started.Wait()
		}()
	}
	started.Wait()
	return memory.LockProgram()
}

// reexecuteAsFlusher exists because both settings are per thread, and only a new thread inherits them.
func reexecuteAsFlusher() error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if flusher, err := unix.PrctlRetInt(unix.PR_GET_IO_FLUSHER, 0, 0, 0, 0); err != nil || flusher == 1 {
		return err
	}
	// A real-time task may allocate below the watermark, and a flusher never waits for swap I/O to do so.
	if err := setThread(1, realTime); err != nil {
		return fmt.Errorf("becoming a real-time task: %w", err)
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	return unix.Exec(self, os.Args, os.Environ())
}

var realTime = unix.SchedAttr{Policy: unix.SCHED_RR, Priority: 1}

// BecomeScanner ties this goroutine to a thread for good. That starts no I/O, like the others, but is not
// real-time, or a long scan would starve the reconnect.
func BecomeScanner() error {
	runtime.LockOSThread()
	return setThread(1, unix.SchedAttr{Policy: unix.SCHED_NORMAL, Nice: -10})
}

// setThread is a variable so that a test needs no privilege.
var setThread = func(flusher uintptr, scheduling unix.SchedAttr) error {
	return errors.Join(unix.Prctl(unix.PR_SET_IO_FLUSHER, flusher, 0, 0, 0), unix.SchedSetAttr(0, &scheduling, 0))
}

// NewPace returns what a long job calls at each step, to leave half the CPU to others. An ordinary thread would not do:
// the real-time collector spins while it waits for one that is running Go code, and so keeps it and the host from the CPU.
func NewPace() func() {
	const turn = 5 * time.Millisecond
	start := time.Now()
	return func() {
		if time.Since(start) >= turn {
			time.Sleep(turn)
			start = time.Now()
		}
	}
}

// AsOrdinaryTask works on a thread that is not real-time and may start swap I/O. The thread is then put back and
// kept, since the spare ones must last: a new one cannot be had in a stall.
func AsOrdinaryTask(work func() error) error {
	result := make(chan error)
	go func() {
		runtime.LockOSThread()
		err := setThread(0, unix.SchedAttr{Policy: unix.SCHED_NORMAL})
		if err == nil {
			err = work()
		}
		// A thread that stays locked ends with its goroutine.
		if setThread(1, realTime) == nil {
			runtime.UnlockOSThread()
		}
		result <- err
	}()
	return <-result
}

// Run runs a program as an ordinary task, which may wait for memory like any other.
func Run(command *exec.Cmd) error {
	_, err := Output(command)
	return err
}

// Output is Run for a program whose stdout is wanted.
func Output(command *exec.Cmd) (string, error) {
	sabotage.Step("running " + command.Path)
	var output, complaints strings.Builder
	command.Stdout, command.Stderr = &output, &complaints
	if err := Forking(command.Start); err != nil {
		return "", err
	}
	if err := command.Wait(); err != nil {
		return "", fmt.Errorf("%s: %w: %s", command, err, strings.TrimSpace(complaints.String()))
	}
	return output.String(), nil
}

// Forking is AsOrdinaryTask for work that starts a program. A fork that is stuck on swap would hold up a collection,
// and so every goroutine. Nor may one begin before the thread is real-time again; see NewPace.
func Forking(work func() error) error {
	defer pauseCollector()()
	return AsOrdinaryTask(work)
}

// collector counts the pauses, which may overlap: the last to end must put back what the first one found.
var collector struct {
	sync.Mutex
	pauses, percent int
}

func pauseCollector() (resume func()) {
	collector.Lock()
	defer collector.Unlock()
	if collector.pauses++; collector.pauses == 1 {
		collector.percent = debug.SetGCPercent(-1)
	}
	return func() {
		collector.Lock()
		defer collector.Unlock()
		if collector.pauses--; collector.pauses == 0 {
			debug.SetGCPercent(collector.percent)
		}
	}
}
