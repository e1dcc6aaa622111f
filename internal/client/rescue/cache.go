package rescue

import (
	"errors"
	"fmt"

	"golang.org/x/sys/unix"

	"ramswap/internal/kernel/cgroup"
	"ramswap/internal/plumbing/size"
)

// startCacheDropper starts a thread that reclaims on request. As a flusher it starts no I/O, so it frees
// only clean page cache and never waits for swap. A request is left out while the last is under way.
func startCacheDropper(cgroups cgroup.Tree, prepareThread func() error) (requests chan<- size.Bytes, err error) {
	reclaim, err := cgroups.OpenReclaim()
	if err != nil {
		return nil, err
	}
	amounts, started := make(chan size.Bytes), make(chan error)
	go func() {
		started <- prepareThread()
		for amount := range amounts {
			// Linux 6.12 finds no page cache without the option, and 6.1 does not know it.
			if errors.Is(reclaim.Write(fmt.Sprintf("%d swappiness=0", amount)), unix.EINVAL) {
				_ = reclaim.WriteNumber(int64(amount)) // fails if it found less
			}
		}
	}()
	return amounts, <-started
}
