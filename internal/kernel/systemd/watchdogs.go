package systemd

import (
	"context"
	"os"
	"strconv"
	"time"

	godbus "github.com/godbus/dbus/v5"
)

// watchdogProperty calls Get or Set on the switch behind `systemctl service-watchdogs`, which go-systemd cannot set.
func watchdogProperty(method string, args []any, results ...any) error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	conn, err := godbus.Dial("unix:path=/run/systemd/private", godbus.WithContext(ctx))
	if err != nil {
		return err
	}
	defer conn.Close() //nolint:errcheck // the answer is in
	if err := conn.Auth([]godbus.Auth{godbus.AuthExternal(strconv.Itoa(os.Getuid()))}); err != nil {
		return err
	}
	args = append([]any{"org.freedesktop.systemd1.Manager", "ServiceWatchdogs"}, args...)
	return conn.Object("org.freedesktop.systemd1", "/org/freedesktop/systemd1").
		CallWithContext(ctx, "org.freedesktop.DBus.Properties."+method, 0, args...).Store(results...)
}

// Watchdogs reports whether PID 1 kills the services that miss their watchdog.
func Watchdogs() (on bool, err error) {
	err = watchdogProperty("Get", nil, &on)
	return on, describe("asking systemd about its watchdogs", err)
}

// SetWatchdogs turns that on or off.
func SetWatchdogs(on bool) error {
	return describe("switching systemd's watchdogs", watchdogProperty("Set", []any{godbus.MakeVariant(on)}))
}
