package srp

import (
	"strings"
	"testing"

	"ramswap/internal/plumbing/testkit"
)

func TestASweepDeepensTheQueueOnlyWhileItsCommandsAreOut(t *testing.T) {
	// A file keeps the end of a longer value, so each pair has as many digits.
	dir := testkit.Tree(t, map[string]string{
		"state": "running", "reconnect_delay": "off", "failed_reconnects": "0", "cmd_per_lun": "15", "can_queue": "64",
		"stat": "", "inflight": "0 0", "device/queue_depth": "15", "device/timeout": "30", "mq/0/cpu_list": "0", "mq/1/cpu_list": "1",
	})
	link, err := Session{remote: dir, host: dir}.OpenLink(Disk{dir: dir})
	if err != nil {
		t.Fatal(err)
	}
	defer link.Close()
	limits := func() string { return dir.Text("device/queue_depth") + " " + dir.Text("device/timeout") }
	seen := make(chan string, 2)
	if err := link.Sweep(func() { seen <- limits() }, 0); err != nil {
		t.Fatal(err)
	}
	if got := strings.Join([]string{<-seen, <-seen, limits()}, ", "); got != "64 20, 64 20, 15 30" {
		t.Errorf("the two commands, and then the caller, saw %s", got)
	}
}
