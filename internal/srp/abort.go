package srp

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sys/unix"
)

// Abort ends the I/O of a connection that has died with no error, which the kernel would do only at its timeout.
// reset is a reset of the SCSI host, and so a reconnect. If that works the I/O goes on, and otherwise it fails.
// A Sweep must have come first.
func (l *Link) Abort(reset func() error) error {
	// Resolving the address takes each channel up to a second. A target that has not answered by then is given up.
	ctx, cancel := context.WithTimeout(context.Background(), time.Duration(len(l.channelCPUs)+1)*time.Second)
	defer cancel()
	err := untilCanceled(ctx, reset, func() {})
	// A reconnect that failed or was cut short has ended the I/O too.
	if errors.Is(err, unix.EIO) || errors.Is(err, context.DeadlineExceeded) {
		return nil
	}
	return err
}
