package systemd

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"time"

	godbus "github.com/godbus/dbus/v5"
)

func callLogind(method string, result any, args ...any) error {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	bus, err := godbus.ConnectSystemBus(godbus.WithContext(ctx))
	if err != nil {
		return err
	}
	defer bus.Close() //nolint:errcheck // the answer is in
	return bus.Object("org.freedesktop.login1", "/org/freedesktop/login1").
		CallWithContext(ctx, "org.freedesktop.login1.Manager."+method, 0, args...).Store(result)
}

// Inhibitor is a logind lock, which ends with the process. What is "sleep" or "shutdown".
type Inhibitor struct {
	What, Who, Why string
	lock           *os.File
}

// Set takes the lock or lets it go.
func (i *Inhibitor) Set(held bool) error {
	switch {
	case held == (i.lock != nil):
		return nil
	case !held:
		defer func() { i.lock = nil }()
		return i.lock.Close()
	}
	var fd godbus.UnixFD
	if err := callLogind("Inhibit", &fd, i.What, i.Who, i.Why, "block"); err != nil {
		return describe("taking logind's lock against "+i.What, err)
	}
	i.lock = os.NewFile(uintptr(fd), i.What)
	return nil
}

// InForce reports whether any process has the lock.
func (i *Inhibitor) InForce() bool {
	type listed struct {
		What, Who, Why, Mode string
		UID, PID             uint32
	}
	var locks []listed
	_ = callLogind("ListInhibitors", &locks) // with no logind there is no lock
	return slices.ContainsFunc(locks, func(lock listed) bool { return lock.What == i.What && lock.Who == i.Who })
}

// LocksBindRoot reports whether a lock against shutdown also stops root's `reboot`.
func LocksBindRoot() bool {
	var version int
	output, _ := exec.Command("/bin/systemctl", "--version").Output()
	_, _ = fmt.Sscanf(string(output), "systemd %d", &version)
	return version >= 257
}
