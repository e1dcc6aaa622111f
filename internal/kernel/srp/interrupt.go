package srp

import (
	"context"
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

// untilCanceled runs a system call that connects, which a silent target blocks for over a minute.
// When ctx ends, it runs prepare and then interrupts the call. ended is closed once the call has returned.
func untilCanceled(ctx context.Context, call func() error, prepare func(thread int, ended <-chan struct{})) error {
	// Any signal would cut the connect short, so this thread takes only the one that cancels.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var blocked, previous unix.Sigset_t
	blocked.Val[0] = ^blocked.Val[0] &^ (1 << (unix.SIGUSR1 - 1))
	if err := unix.PthreadSigmask(unix.SIG_SETMASK, &blocked, &previous); err != nil {
		return err
	}
	defer unix.PthreadSigmask(unix.SIG_SETMASK, &previous, nil) //nolint:errcheck // the same call has just worked

	thread, ended, canceled := unix.Gettid(), make(chan struct{}), make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		prepare(thread, ended)
		_ = unix.Tgkill(os.Getpid(), thread, unix.SIGUSR1)
		close(canceled)
	})
	err := call()
	if close(ended); !stop() {
		<-canceled
		return ctx.Err()
	}
	return err
}
