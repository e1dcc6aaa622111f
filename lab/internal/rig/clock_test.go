package rig

import (
	"testing"
	"time"
)

func TestClockStandsStillInAPause(t *testing.T) {
	var c clock
	c.pause()
	start, fired := c.Now(), make(chan time.Duration, 1)
	defer c.after(time.Millisecond, func() { fired <- c.Since(start) })()
	time.Sleep(100 * time.Millisecond)
	if c.Since(start) != 0 || len(fired) != 0 {
		t.Fatalf("%s went by, and %d timers fired", c.Since(start), len(fired))
	}
	c.resume()
	if took := <-fired; took < time.Millisecond {
		t.Errorf("the timer fired after %s", took)
	}
	if behind := -c.Since(time.Now()); behind < 99*time.Millisecond {
		t.Errorf("the clock is only %s behind", behind)
	}
}
