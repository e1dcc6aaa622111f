package klog

import (
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// Ring reads the running kernel's log as dmesg prints it, and ends where that log ends.
type Ring struct {
	fd     int
	record [8192]byte
	unread []byte
}

// OpenRing starts at the oldest line. It needs root on Debian.
func OpenRing() (*Ring, error) {
	const path = "/dev/kmsg"
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, &os.PathError{Op: "open", Path: path, Err: err}
	}
	return &Ring{fd: fd}, nil
}

// SkipToEnd leaves only what is logged from now on.
func (r *Ring) SkipToEnd() { _, _ = unix.Seek(r.fd, 0, io.SeekEnd) }

// Close lets go of the log.
func (r *Ring) Close() { _ = unix.Close(r.fd) }

func (r *Ring) Read(buffer []byte) (int, error) {
	for len(r.unread) == 0 {
		length, err := unix.Read(r.fd, r.record[:])
		switch {
		case err == unix.EPIPE: // the kernel has overwritten some lines
		case err == unix.EAGAIN || length == 0:
			return 0, io.EOF
		case err != nil:
			return 0, err
		default:
			r.unread = asDmesg(string(r.record[:length]))
		}
	}
	length := copy(buffer, r.unread)
	r.unread = r.unread[length:]
	return length, nil
}

// asDmesg reads "priority,number,microseconds,flags;text". It drops what programs have written to the log.
func asDmesg(record string) []byte {
	const firstUserPriority = 8
	record, _, _ = strings.Cut(record, "\n")
	header, text, _ := strings.Cut(record, ";")
	fields := strings.Split(header, ",")
	if len(fields) < 3 || decimal(fields[0]) >= firstUserPriority {
		return nil
	}
	return fmt.Appendf(nil, "[%.6f] %s\n", float64(decimal(fields[2]))/1e6, text)
}

// Age is how long ago the latest line of a case from the Ring was logged.
func (c Case) Age() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now) // never fails
	return time.Duration(now.Nano()) - time.Duration(c.at.seconds*float64(time.Second))
}

// ReadRing reads all that the running kernel still holds.
func ReadRing() (*Log, error) {
	ring, err := OpenRing()
	if err != nil {
		return nil, err
	}
	defer ring.Close()
	return Read(ring)
}
