package machine

import (
	"testing"
	"time"
)

func TestASpareThatWorkedAsAStallBeganHasTimeToAnswer(t *testing.T) {
	for _, c := range []struct {
		answeredBefore, stalledFor time.Duration
		brief                      bool
	}{
		{heartbeatInterval, failoverSilence - Tick, true},
		{heartbeatInterval, failoverSilence, false},
		{standbyFor - Tick, time.Second, true},
		// Both cables went together.
		{standbyFor, 0, false},
	} {
		b := newBench(t, false)
		m := &b.slots[0]
		spare := &m.paths[1]
		spare.phase, spare.link.State, spare.layout, spare.provenAt = PathStandby, LinkRunning, m.layout, b.now-c.answeredBefore
		b.stall(m, false)
		if b.now += c.stalledFor; b.isBrief(m) != c.brief {
			t.Errorf("%+v: got the opposite", c)
		}
	}
}
