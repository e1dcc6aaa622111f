package runstate

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"ramswap/internal/plumbing/sabotage"
)

// Hold leaves a mark that counts until release is called or the process ends. Several may hold one mark.
// The file stays behind, and means nothing by itself.
func (d Dir) Hold(name string) (release func(), err error) {
	sabotage.Step("holding " + name)
	if err := os.MkdirAll(string(d), 0o755); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(d.Path(name), os.O_CREATE|os.O_WRONLY, 0o644)
	if err != nil {
		return nil, err
	}
	release = func() { _ = file.Close() }
	// Each holder locks a byte of its own for writing, which a user who can only read the file cannot.
	own := unix.Flock_t{Type: unix.F_WRLCK, Start: int64(os.Getpid())<<32 | int64(file.Fd()), Len: 1}
	if err := unix.FcntlFlock(file.Fd(), unix.F_OFD_SETLK, &own); err != nil {
		release()
		return nil, fmt.Errorf("locking %s: %w", file.Name(), err)
	}
	return release, nil
}

// Held reports whether a living process holds a mark. It takes no lock, so two that ask cannot mislead each other.
func (d Dir) Held(name string) bool {
	file, err := os.Open(d.Path(name))
	if err != nil {
		return false
	}
	defer file.Close()
	probe := unix.Flock_t{Type: unix.F_RDLCK}
	return unix.FcntlFlock(file.Fd(), unix.F_OFD_GETLK, &probe) == nil && probe.Type != unix.F_UNLCK
}
