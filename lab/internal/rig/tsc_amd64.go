package rig

import (
	"fmt"
	"sync"
	"time"
)

func cycles() uint64

// clockOption tells a guest how fast its time-stamp counter runs, which is this machine's.
// On a busy machine the guest's own measurement can be out by a factor of four, and so all its timeouts.
var clockOption = sync.OnceValue(func() string {
	start, first := readClocks()
	time.Sleep(200 * time.Millisecond)
	end, last := readClocks()
	return fmt.Sprintf("tsc_early_khz=%.0f", float64(last-first)/end.Sub(start).Seconds()/1000)
})

// readClocks tries again if it was interrupted between the two.
func readClocks() (time.Time, uint64) {
	for {
		if now, count := time.Now(), cycles(); time.Since(now) < 20*time.Microsecond {
			return now, count
		}
	}
}
