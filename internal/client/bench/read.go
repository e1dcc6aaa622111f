package bench

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"ramswap/internal/kernel/memory"
	"ramswap/internal/kernel/srp"
	"ramswap/internal/kernel/sysfs"
	"ramswap/internal/plumbing/size"
)

// readers keep the link busy while each waits for its turn.
const readers = 4

// readDirectly goes past the page cache, which would answer for the disk.
func readDirectly(node string, length size.Bytes, window time.Duration) (Figures, error) {
	device, err := os.OpenFile(node, os.O_RDONLY|unix.O_DIRECT, 0)
	if err != nil {
		return Figures{}, err
	}
	defer device.Close()
	small, err := readFor(device, length, memory.PageSize(), window/2)
	if err != nil {
		return Figures{}, err
	}
	var count atomic.Int64
	var errs [readers]error
	var all sync.WaitGroup
	before, start := readCPUTimes("/proc"), time.Now()
	for i := range readers {
		all.Add(1)
		go func() {
			defer all.Done()
			var times []time.Duration
			times, errs[i] = readFor(device, length, srp.UsualCommand, window)
			count.Add(int64(len(times)))
		}()
	}
	all.Wait()
	return Figures{
		Read:     float64(count.Load()) * float64(srp.UsualCommand) / time.Since(start).Seconds(),
		PageRead: quantile(small, 50), BusiestCPU: busiest(before, readCPUTimes("/proc")),
	}, errors.Join(errs[:]...)
}

// readFor reads blocks from all over the device, at least one, and returns how long each took.
func readFor(device *os.File, length, block size.Bytes, window time.Duration) ([]time.Duration, error) {
	// Mapped, since direct I/O needs an aligned buffer.
	buffer, err := unix.Mmap(-1, 0, int(block), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		return nil, err
	}
	defer unix.Munmap(buffer) //nolint:errcheck // it was mapped just above
	var times []time.Duration
	for start := time.Now(); len(times) == 0 || time.Since(start) < window; {
		began := time.Now()
		if _, err := device.ReadAt(buffer, int64(block*rand.N(max(length/block, 1)))); err != nil {
			return nil, err
		}
		times = append(times, time.Since(began))
	}
	return times, nil
}

type cpuTime struct{ idle, total int64 }

func readCPUTimes(proc sysfs.Dir) map[string]cpuTime {
	times := map[string]cpuTime{}
	for line := range strings.Lines(proc.Text("stat")) {
		var name string
		var user, nice, system, idle, waiting, interrupts, softInterrupts int64
		_, err := fmt.Sscan(line, &name, &user, &nice, &system, &idle, &waiting, &interrupts, &softInterrupts)
		if err == nil && strings.HasPrefix(name, "cpu") {
			times[name] = cpuTime{idle + waiting, user + nice + system + idle + waiting + interrupts + softInterrupts}
		}
	}
	return times
}

func busiest(before, after map[string]cpuTime) (share float64) {
	for name, then := range before {
		if now := after[name]; now.total > then.total {
			share = max(share, 1-float64(now.idle-then.idle)/float64(now.total-then.total))
		}
	}
	return share
}
