package config

import (
	"path"
	"regexp"
	"strings"

	"ramswap/internal/plumbing/conf"
	"ramswap/internal/plumbing/fault"
)

// Disk is a local partition or volume that holds a copy.
type Disk struct {
	// ID is in the disk's label. Device is only where to look first.
	ID, Device string
}

// IsLocal reports whether the copy is on a [[disk]].
func (t Target) IsLocal() bool { return t.Disk.ID != "" }

// Destination names the first of the target's ports or addresses, or a local disk's device.
func (t Target) Destination() string {
	if t.IsLocal() {
		return t.Disk.Device
	}
	return t.Logins(1)[0].Destination()
}

const fromAddDisk = "`ramswap-client add-disk` labels a disk, and writes this section"

var diskIDPattern = regexp.MustCompile(`^[0-9a-f]{32}$`)

func parseDisk(table *conf.Table) Target {
	disk := Target{Name: conf.Get(table, "name", "", conf.ParseName), Table: table}
	disk.Disk = Disk{conf.Get(table, "id", "", parseDiskID), conf.Get(table, "device", "", parseDevice)}
	table.Require("name", "ssd")
	if !table.Has("id") {
		table.Fail("id", fault.Input("a [[disk]] needs the id that is in its label").WithFix(fromAddDisk))
	}
	return disk
}

func parseDiskID(text string) (string, error) {
	if id := strings.ToLower(strings.TrimSpace(text)); diskIDPattern.MatchString(id) {
		return id, nil
	}
	return "", fault.Input("%.80q is not the id of a disk, which has 32 hex digits", text).WithFix(fromAddDisk)
}

func parseDevice(text string) (string, error) {
	if device := path.Clean(strings.TrimSpace(text)); strings.HasPrefix(device, "/dev/") {
		return device, nil
	}
	return "", fault.Input("%.80q is not a path under /dev", text).WithFix(`write it like "/dev/disk/by-partuuid/...", or leave the line out`)
}
