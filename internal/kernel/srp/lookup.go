package srp

import (
	"fmt"
	"os"
	"regexp"
	"time"
)

// A login on InfiniBand begins with a path query, which ib_srp never cancels. If a signal ends the login first, the
// kernel frees the channel, and the query's answer or timeout then uses it, which can crash the host.

// PathQueryTime is longer than any such query lasts. Its timeout is a second, but a kernel worker counts that in
// steps, and on a busy host it has taken nearly two.
const PathQueryTime = 4 * time.Second

// awaitNoQuery returns once a thread has been in one interruptible sleep for longer than a query lasts, or with false once ended is closed.
// Time alone would not do, as a login may first wait for the port's lock or for memory.
func awaitNoQuery(thread int, ended <-chan struct{}) (stillAsleep bool) {
	status := func() string {
		text, _ := os.ReadFile(fmt.Sprintf("/proc/self/task/%d/status", thread))
		return string(text)
	}
	ticker := time.NewTicker(PathQueryTime / 25)
	defer ticker.Stop()
	for sleep := (sleepClock{}); sleep.observe(status(), time.Now()) < PathQueryTime; {
		select {
		case <-ended:
			return false
		case <-ticker.C:
		}
	}
	return true
}

// sleepClock times a thread's sleep from its status, whose count of switches tells one sleep from the next.
type sleepClock struct {
	switches string
	since    time.Time
}

var asleep = regexp.MustCompile(`(?s)\nState:\s+S .*\nvoluntary_ctxt_switches:\s+(\d+)`)

func (c *sleepClock) observe(status string, now time.Time) time.Duration {
	match := asleep.FindStringSubmatch(status)
	if match == nil {
		*c = sleepClock{}
		return 0
	}
	if match[1] != c.switches {
		*c = sleepClock{match[1], now}
	}
	return now.Sub(c.since)
}
