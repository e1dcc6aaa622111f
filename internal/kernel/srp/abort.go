package srp

import (
	"context"
	"errors"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// Abort fails the I/O of a connection that has died with no error. At its timeout the kernel would reconnect, and
// send that I/O on to a disk that nobody has proven. A Sweep must have come first.
//
// reset is a reset of the SCSI host, and so a reconnect, and only one that fails hands the I/O back. So it is
// interrupted once the driver has taken its commands back, which is after it has resolved the address and before
// it connects. idle is about all the session's disks.
func (l *Link) Abort(reset func() error, idle func() bool) error {
	// Resolving the address takes each channel up to a second.
	ctx, cancel := context.WithTimeout(context.Background(), time.Duration(len(l.channelCPUs)+1)*time.Second)
	var watching sync.WaitGroup
	defer watching.Wait() // the files may be closed after this
	defer cancel()
	if !idle() {
		watching.Add(1)
		go func() {
			defer watching.Done()
			for ctx.Err() == nil && !idle() {
				time.Sleep(200 * time.Microsecond)
			}
			cancel()
		}()
	}
	err := untilCanceled(ctx, reset, func(int, <-chan struct{}) {})
	// A reconnect that failed or was cut short has ended the I/O too.
	if errors.Is(err, unix.EIO) || err != nil && errors.Is(err, ctx.Err()) {
		return nil
	}
	return err
}
