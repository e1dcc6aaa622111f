package srp

import (
	"context"
	"time"
)

// Abort ends the I/O of a connection that has died with no error, which the kernel would do only at its timeout.
// reset is a reset of the SCSI host, and so a reconnect. If that works the I/O goes on, and otherwise it fails.
// A Sweep must have come first.
func (l *Link) Abort(reset func() error) {
	// Resolving the address takes each channel up to a second. A target that has not answered by then is given up.
	ctx, cancel := context.WithTimeout(context.Background(), time.Duration(len(l.channelCPUs)+1)*time.Second)
	defer cancel()
	_ = untilCanceled(ctx, reset, func() {}) // if it was refused, the kernel's own reset is on its way
}
