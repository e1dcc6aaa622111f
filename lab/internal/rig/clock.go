package rig

import (
	"context"
	"sync"
	"time"
)

// clock is a lab's time. Like its guests' clocks, it stands still while a Pacer has paused them.
// Every wait and deadline of a scenario goes by it.
type clock struct {
	mutex    sync.Mutex
	missed   time.Duration
	pausedAt time.Time // zero while it runs
}

func (c *clock) pause() {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.pausedAt = time.Now()
}

func (c *clock) resume() {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.missed, c.pausedAt = c.missed+time.Since(c.pausedAt), time.Time{}
}

// Now is the lab's time.
func (c *clock) Now() time.Time {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.pausedAt.IsZero() {
		return time.Now().Add(-c.missed)
	}
	return c.pausedAt.Add(-c.missed)
}

// Since says for how long the guests have run since a time that Now gave.
func (c *clock) Since(start time.Time) time.Duration { return c.Now().Sub(start) }

// Sleep returns once the guests have run for that long.
func (c *clock) Sleep(length time.Duration) { c.SleepUntil(c.Now().Add(length)) }

// SleepUntil returns once the lab's time has come to end.
func (c *clock) SleepUntil(end time.Time) { c.reaches(context.Background(), end) }

// reaches waits for a time, and returns false if the context ends first.
func (c *clock) reaches(ctx context.Context, end time.Time) bool {
	const shortestWait = 20 * time.Millisecond // or a pause just before the end would make this spin
	for c.Now().Before(end) {
		select {
		case <-time.After(max(end.Sub(c.Now()), shortestWait)):
		case <-ctx.Done():
			return false
		}
	}
	return true
}

// after calls do once the guests have run for that long, unless cancel comes first.
func (c *clock) after(length time.Duration, do func()) (cancel func()) {
	ctx, cancel := context.WithCancel(context.Background())
	go func(end time.Time) {
		if c.reaches(ctx, end) {
			do()
		}
	}(c.Now().Add(length))
	return cancel
}
