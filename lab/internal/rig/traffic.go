package rig

import (
	"sync"
	"sync/atomic"
	"time"
)

const (
	// Guests have no frame under way once none has moved for quietTime. One that never falls silent is stopped anyway.
	quietTime    = 20 * time.Millisecond
	longestDrain = 10 * quietTime
)

// traffic is that on all the cables of a lab. When QEMU stops a guest it drops the frames that wait in its own
// queues, and a software fabric's connection does not always survive a loss.
type traffic struct {
	held  sync.RWMutex
	moved atomic.Int64
}

// hold keeps further frames in the switches, and waits for QEMU's queues to run empty.
func (t *traffic) hold() {
	t.held.Lock()
	for start := time.Now(); time.Since(start) < longestDrain; {
		before := t.moved.Load()
		if time.Sleep(quietTime); t.moved.Load() == before {
			return
		}
	}
}

func (t *traffic) release() { t.held.Unlock() }

func (t *traffic) awaitRelease() {
	t.held.RLock()
	defer t.held.RUnlock()
}
