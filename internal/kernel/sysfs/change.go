package sysfs

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// ChangeWatch tells when files have come or gone in a directory, which need not exist.
type ChangeWatch struct{ path []byte }

// WatchChanges opens nothing.
func (d Dir) WatchChanges() ChangeWatch { return ChangeWatch{append([]byte(d), 0)} }

// Version is the directory's date, or 0. It allocates nothing.
func (w ChangeWatch) Version() int64 {
	var stat unix.Statx_t
	here := unix.AT_FDCWD
	_, _, _ = unix.Syscall6(unix.SYS_STATX, uintptr(here), uintptr(unsafe.Pointer(&w.path[0])), 0, unix.STATX_MTIME, uintptr(unsafe.Pointer(&stat)), 0)
	return stat.Mtime.Sec*1e9 + int64(stat.Mtime.Nsec)
}
