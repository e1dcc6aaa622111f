package srp

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sys/unix"
)

// A command that ends on a dead connection leaves a completion in the send queue, which points into the command's memory.
// A deletion frees that memory first and reads the queue afterwards, so the host crashes if the memory has been reused.
// Only a reconnect reads the queue in time, as it replaces the queue pair before it connects.

// Stale reports whether the session may have such a completion, or get one from a command that is still out.
func (s Session) Stale() bool {
	switch s.remote.Text("state") {
	case "running":
		return s.host.Number("host_busy") > 0
	case "fail-fast":
		return s.remote.Number("failed_reconnects") == 0
	case "blocked":
		return true
	}
	return false // it is going already
}

// ByIP reports whether the login was to an IP address, and not to a port on InfiniBand.
func (s Session) ByIP() bool { return s.Way().Port.GUID == 0 }

// Renew has the kernel replace the queue pairs. By IP it can do so only if the next hop answers.
// reset is a reset of the SCSI host, and so a reconnect, which is cut short if the target is silent.
func (s Session) Renew(reset func() error) error {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	var outcome error
	interrupted := false
	// A sleep that is longer than a path query is also longer than the search for an IP address.
	err := untilCanceled(ctx, func() error { outcome = reset(); return nil }, func(thread int, ended <-chan struct{}) {
		interrupted = awaitNoQuery(thread, ended)
	})
	if !errors.Is(err, context.Canceled) && err != nil {
		return err
	}
	if interrupted && !s.ByIP() {
		time.Sleep(PathQueryTime) // the signal may have met the query of a further channel
	}
	if errors.Is(outcome, unix.EIO) { // it did not connect
		return nil
	}
	return outcome
}
