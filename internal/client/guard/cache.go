package guard

import (
	"errors"
	"fmt"
	"runtime"

	"golang.org/x/sys/unix"

	"ramswap/internal/kernel/cgroup"
	"ramswap/internal/plumbing/size"
)

// startCacheDropper starts a thread that reclaims on request. As a flusher it starts no I/O, so it frees
// only clean page cache and never waits for swap. It is not real-time, or a long scan would starve the reconnect.
func startCacheDropper() (request func(size.Bytes), err error) {
	reclaim, err := cgroup.Host.OpenReclaim()
	if err != nil {
		return nil, err
	}
	requests, started := make(chan size.Bytes), make(chan error)
	go func() {
		runtime.LockOSThread()
		started <- setThread(1, unix.SchedAttr{Policy: unix.SCHED_NORMAL, Nice: -10})
		for amount := range requests {
			// Linux 6.12 finds no page cache without the option, and 6.1 does not know it.
			if errors.Is(reclaim.Write(fmt.Sprintf("%d swappiness=0", amount)), unix.EINVAL) {
				_ = reclaim.Write(int64(amount)) // fails if it found less
			}
		}
	}()
	return func(amount size.Bytes) {
		select {
		case requests <- amount:
		default:
		}
	}, <-started
}
