package systemd

import (
	"context"
	"slices"

	"github.com/coreos/go-systemd/v22/dbus"
)

// HasRead reports whether PID 1 goes by a drop-in of a unit, which it does until its next reload.
func HasRead(unit, dropIn string) (bool, error) {
	var paths []string
	err := call(func(ctx context.Context, conn *dbus.Conn) error {
		property, err := conn.GetUnitPropertyContext(ctx, unit, "DropInPaths")
		if err != nil {
			return err
		}
		return property.Value.Store(&paths)
	})
	return slices.Contains(paths, dropIn), describe("asking systemd for the drop-ins of "+unit, err)
}
