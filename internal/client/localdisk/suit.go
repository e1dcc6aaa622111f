package localdisk

import (
	"errors"
	"os"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"ramswap/internal/kernel/blockdev"
	"ramswap/internal/kernel/dm"
	"ramswap/internal/kernel/scsi"
	"ramswap/internal/plumbing/fault"
)

// Swap must be written with no memory free. These drivers and dm targets keep reserves for that, and never run out of room.
var (
	safeDrivers = regexp.MustCompile(`^(sd|vd|xvd|nvme|mmcblk|pmem|md|dm-)`)
	safeTargets = []dm.Kind{dm.Linear, dm.Crypt, dm.Queue, "striped", "raid", "mirror"}
)

const usePartition = "use a partition or a plain logical volume"

// unsuited says why a device cannot hold swap, from what sysfs and device-mapper have. It reads nothing from it.
func unsuited(d blockdev.Device, called string) error {
	switch holders, partitions := d.Holders(), d.Partitions(); {
	case len(partitions) > 0:
		return fault.Input("%s has partitions: %s", called, strings.Join(partitions, ", ")).WithFix("name one that is free")
	case len(holders) > 0:
		return errInUse(called)
	case d.Number("ro") != 0:
		return fault.Input("%s is read-only", called).WithFix(usePartition)
	case Room(d.Size()) == 0:
		return fault.Input("%s has only %s", called, d.Size()).WithFix("use one that is %s larger than the swap", Front+back)
	}
	return unsafeBelow(d, called)
}

func errInUse(called string) error {
	return fault.Input("%s is in use", called).WithFix("`lsblk`, `findmnt` and `swapon --show` say by what")
}

func unsafeBelow(d blockdev.Device, called string) error {
	switch name := d.Name(); {
	case strings.HasPrefix(name, "loop"):
		return fault.Input("%s is a loop device or lies on one, which needs memory to write, and so can deadlock under swap", called).WithFix(usePartition)
	case !safeDrivers.MatchString(name):
		return fault.Input("the driver of %s, under %s, may need memory to write, and so can deadlock under swap", name, called).WithFix(usePartition)
	case d.Text("device/model") == scsi.Model || strings.Contains(d.Text("dm/uuid"), "RAMSWAP-"):
		return fault.Input("%s is a device of ramswap's own", called).WithFix(usePartition)
	case d.Text("dm/suspended") == "1":
		return fault.Input("%s is suspended", called).WithFix("try again once it is resumed")
	case d.Sub("dm").Exists():
		kinds, err := dm.KindsOf(d.Text("dm/name"))
		if i := slices.IndexFunc(kinds, func(kind dm.Kind) bool { return !slices.Contains(safeTargets, kind) }); i >= 0 {
			return fault.Input("%s is a %s volume or lies on one, which can run out of room or need memory to write", called, kinds[i]).WithFix(usePartition)
		} else if err != nil {
			return err
		}
	}
	for _, below := range d.Below() {
		if err := unsafeBelow(below, called); err != nil {
			return err
		}
	}
	return nil
}

// openAlone fails if the device is mounted, swapped to or otherwise claimed.
func openAlone(d blockdev.Device, called string, flag int) (*os.File, error) {
	file, err := blockdev.OpenNumber(d.ID(), flag|os.O_EXCL|syscall.O_DIRECT)
	if errors.Is(err, syscall.EBUSY) {
		return nil, errInUse(called)
	}
	return file, err
}

func describe(signatures []blockdev.Signature) string {
	var kinds []string
	for _, s := range signatures {
		kinds = append(kinds, s.Type)
	}
	return strings.Join(slices.Compact(kinds), " and ")
}
