package srp

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func TestOnlyOneUnbrokenInterruptibleSleepCounts(t *testing.T) {
	var clock sleepClock
	start := time.Now()
	for second, step := range []struct {
		state          string
		switches, want int
	}{{"D (disk sleep)", 5, 0}, {"D (disk sleep)", 5, 0}, {"S (sleeping)", 6, 0}, {"S (sleeping)", 6, 1}, {"S (sleeping)", 7, 0}, {"R (running)", 7, 0}, {"S (sleeping)", 7, 0}, {"S (sleeping)", 7, 1}} {
		status := fmt.Sprintf("Name:\tx\nState:\t%s\nPid:\t1\nvoluntary_ctxt_switches:\t%d\nnonvoluntary_ctxt_switches:\t%d\n", step.state, step.switches, second)
		if got := clock.observe(status, start.Add(time.Duration(second)*time.Second)); got != time.Duration(step.want)*time.Second {
			t.Errorf("after %d s it has slept for %s, want %d s", second, got, step.want)
		}
	}
}

func TestASignalWaitsForTheQueryAndThenEndsTheConnect(t *testing.T) {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	var query, connect error
	err := untilCanceled(ctx, func() error {
		_, query = unix.Poll(nil, 300)
		_, connect = unix.Poll(nil, 60_000)
		return connect
	}, func(thread int, ended <-chan struct{}) { awaitNoQuery(thread, ended) })
	if query != nil || !errors.Is(connect, unix.EINTR) || !errors.Is(err, context.Canceled) {
		t.Errorf("the query gave %v, the connect %v, and the whole %v", query, connect, err)
	}
}
