package systemd

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"syscall"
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
	What, Who string
	why       string
	lock      *os.File
}

// Set takes the lock for a reason, or lets it go for "". A new reason leaves no gap.
func (i *Inhibitor) Set(why string) error {
	if why == i.why {
		return nil
	}
	var lock *os.File
	if why != "" {
		var fd godbus.UnixFD
		if err := callLogind("Inhibit", &fd, i.What, i.Who, why, "block"); err != nil {
			return describe("taking logind's lock against "+i.What, err)
		}
		// A program that this one starts must not keep the lock.
		syscall.CloseOnExec(int(fd))
		lock = os.NewFile(uintptr(fd), i.What)
	}
	old := i.lock
	if i.why, i.lock = why, lock; old == nil {
		return nil
	}
	return old.Close()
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
