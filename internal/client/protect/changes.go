package protect

import (
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"ramswap/internal/kernel/cgroup"
)

// changes wakes the shield when a service starts, when systemd rewrites the cgroups, and when a fed device is
// opened or closed. Only the last calls for a search of all processes, which is dear.
type changes struct {
	*Guard
	fd                int // -1 if the host has no inotify instance to spare
	devices, branches map[int]bool
	opened            atomic.Bool
}

func (g *Guard) watchChanges() (*changes, error) {
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	if err != nil {
		return &changes{Guard: g, fd: -1}, fmt.Errorf("new services and watchdog feeders will be noticed only after some seconds: inotify: %w", err)
	}
	c := &changes{Guard: g, fd: fd}
	go c.listen(os.NewFile(uintptr(fd), "inotify"))
	return c, nil
}

func (c *changes) listen(file *os.File) {
	for buffer := make([]byte, 4096); ; c.wakeShield() {
		length, err := file.Read(buffer)
		if err != nil {
			return
		}
		for event := buffer[:length]; len(event) >= unix.SizeofInotifyEvent; {
			if binary.NativeEndian.Uint32(event[4:])&(unix.IN_OPEN|unix.IN_CLOSE|unix.IN_Q_OVERFLOW) != 0 {
				c.opened.Store(true)
			}
			event = event[unix.SizeofInotifyEvent+binary.NativeEndian.Uint32(event[12:]):]
		}
	}
}

// feedersMayDiffer watches whatever has appeared, and reports whether the feeders may have changed since the last call.
func (c *changes) feedersMayDiffer() bool {
	services := filepath.Join(string(c.cgroups), "system.slice")
	for name, mask := range map[string]uint32{
		c.root.Path("dev"): unix.IN_CREATE, c.root.Path("dev/infiniband"): unix.IN_CREATE,
		services: unix.IN_CREATE, filepath.Join(services, cgroup.Min): unix.IN_MODIFY,
	} {
		_, _ = unix.InotifyAddWatch(c.fd, name, mask) // these only make it sooner
	}
	differ, devices := c.opened.Swap(false), map[int]bool{}
	for _, pattern := range fedDevices {
		names, _ := filepath.Glob(c.root.Path(pattern))
		for _, name := range names {
			watch, err := unix.InotifyAddWatch(c.fd, name, unix.IN_OPEN|unix.IN_CLOSE)
			devices[watch], differ = true, differ || err != nil || !c.devices[watch]
		}
	}
	c.devices = devices
	return differ
}

// watchBranches has any new group wake the shield, or stops that. The kernel would keep the watch of a group that has gone.
func (c *changes) watchBranches(wanted bool) {
	branches := map[int]bool{}
	if wanted {
		for _, group := range c.cgroups.Branches() {
			if watch, err := unix.InotifyAddWatch(c.fd, string(c.cgroups)+string(group), unix.IN_CREATE); err == nil && group != "/system.slice" {
				branches[watch] = true
			}
		}
	}
	for watch := range c.branches {
		if !branches[watch] {
			_, _ = unix.InotifyRmWatch(c.fd, uint32(watch)) // it may have ended by itself
		}
	}
	c.branches = branches
}
