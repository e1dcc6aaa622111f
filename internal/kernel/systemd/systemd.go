// Package systemd starts units, and reports to the service manager.
package systemd

import (
	"context"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/coreos/go-systemd/v22/daemon"
	"github.com/coreos/go-systemd/v22/dbus"
	godbus "github.com/godbus/dbus/v5"
)

// call talks to PID 1 over its private socket, which outlives the bus at shutdown.
// It tries again, because a daemon-reexec drops every connection.
func call(action func(context.Context, *dbus.Conn) error) error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	for {
		conn, err := dbus.NewSystemdConnectionContext(ctx)
		if err == nil {
			err = action(ctx, conn)
			conn.Close()
		}
		_, refused := err.(godbus.Error) //nolint:errorlint // godbus returns PID 1's answer unwrapped
		if err == nil || refused || ctx.Err() != nil || !Running() {
			return err
		}
		time.Sleep(500 * time.Millisecond)
	}
}

// Running reports whether systemd is this host's init. It is not in a chroot.
func Running() bool {
	_, err := os.Stat("/run/systemd/system")
	return err == nil
}

// Start queues the start of a unit.
func Start(unit string) error {
	return describe("starting "+unit, call(func(ctx context.Context, conn *dbus.Conn) error {
		_, err := conn.StartUnitContext(ctx, unit, "fail", nil)
		return err
	}))
}

// Queue queues the start or the stop of a unit, in place of the opposite job.
func Queue(unit string, running bool) error {
	return describe("starting or stopping "+unit, call(func(ctx context.Context, conn *dbus.Conn) error {
		job := conn.StopUnitContext
		if running {
			job = conn.StartUnitContext
		}
		_, err := job(ctx, unit, "replace", nil)
		return err
	}))
}

// Stop stops a unit, and waits for that.
func Stop(unit string) error {
	return describe("stopping "+unit, call(func(ctx context.Context, conn *dbus.Conn) error {
		id, err := conn.StopUnitContext(ctx, unit, "replace", nil)
		if err != nil {
			return err
		}
		// Even a unit that is not running gets a job, and cannot be started until that has ended.
		for {
			jobs, err := conn.ListJobsContext(ctx)
			if err != nil || !slices.ContainsFunc(jobs, func(job dbus.JobStatus) bool { return int(job.Id) == id }) {
				return err
			}
			time.Sleep(100 * time.Millisecond)
		}
	}))
}

// Stopping reports whether the host has begun to shut down.
func Stopping() (bool, error) {
	var stopping bool
	err := call(func(ctx context.Context, conn *dbus.Conn) error {
		state, err := conn.SystemStateContext(ctx)
		stopping = err == nil && state.Value.Value() == "stopping"
		return err
	})
	return stopping, describe("asking systemd for its state", err)
}

// MainName returns the name that a unit's cgroup has, which an alias does not give.
func MainName(unit string) string {
	_ = call(func(ctx context.Context, conn *dbus.Conn) error { // a template or an unknown unit keeps its name
		id, err := conn.GetUnitPropertyContext(ctx, unit, "Id")
		if err == nil {
			unit = fmt.Sprint(id.Value.Value())
		}
		return err
	})
	return unit
}

// Limit returns a setting such as MemorySwapMax, as a unit's files now have it. Kind is Service, Scope or Slice.
func Limit(unit, kind, name string) (limit uint64, err error) {
	err = call(func(ctx context.Context, conn *dbus.Conn) error {
		property, err := conn.GetUnitTypePropertyContext(ctx, unit, kind, name)
		if err != nil {
			return err
		}
		return property.Value.Store(&limit)
	})
	return limit, describe("reading the "+name+" of "+unit, err)
}

// JoinSlice moves this process into a scope of its own in a slice.
func JoinSlice(slice string) error {
	return describe("joining "+slice, call(func(ctx context.Context, conn *dbus.Conn) error {
		done := make(chan string, 1)
		properties := []dbus.Property{
			dbus.PropSlice(slice), dbus.PropPids(uint32(os.Getpid())),
			{Name: "DefaultDependencies", Value: godbus.MakeVariant(false)},
		}
		if _, err := conn.StartTransientUnitContext(ctx, fmt.Sprintf("ramswap-%d.scope", os.Getpid()), "fail", properties, done); err != nil {
			return err
		}
		select {
		case <-done:
		case <-ctx.Done():
		}
		return ctx.Err()
	}))
}

// Reload has PID 1 read its unit files again.
func Reload() error {
	return describe("reloading systemd", call(func(ctx context.Context, conn *dbus.Conn) error {
		return conn.ReloadContext(ctx)
	}))
}

// Ready tells systemd that this service has started.
func Ready() { notify(daemon.SdNotifyReady) }

// Status sets the line that `systemctl status` shows.
func Status(text string) { notify("STATUS=" + oneLine(text)) }

// ExtendTimeout asks for more time to start or stop.
func ExtendTimeout(more time.Duration) {
	notify(fmt.Sprintf("EXTEND_TIMEOUT_USEC=%d", more.Microseconds()))
}

func notify(state string) {
	_, _ = daemon.SdNotify(false, state) // outside a unit nobody listens
}

func describe(action string, err error) error {
	if err != nil {
		return fmt.Errorf("%s: %w", action, err)
	}
	return nil
}
