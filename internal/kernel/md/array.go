// Package md drives a mirror: an md raid1 array with no superblock, so that no tool can find or assemble it later.
package md

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"ramswap/internal/kernel/blockdev"
	"ramswap/internal/kernel/sysfs"
	"ramswap/internal/plumbing/size"
)

// Array is one of ours, whether or not it exists.
type Array struct {
	sys  sysfs.Dir
	name string
}

// Named returns the array with a tag, since the kernel allows no name as long as an area's.
// The udev rule matches the prefix.
func Named(sys sysfs.Dir, tag uint32) Array { return Array{sys, fmt.Sprintf("md_ramswap%08x", tag)} }

func (a Array) String() string { return a.name }

func (a Array) block() sysfs.Dir { return a.sys.Sub("block", a.name) }

func (a Array) dir() sysfs.Dir { return a.block().Sub("md") }

// Exists is also true of an array that is not finished.
func (a Array) Exists() bool { return a.block().Exists() }

// Number is major:minor.
func (a Array) Number() string { return a.block().Text("dev") }

// Size is that of each copy.
func (a Array) Size() size.Bytes { return size.Bytes(a.dir().Number("component_size")) * size.KiB }

// Copies is how many the array has room for.
func (a Array) Copies() int { return int(a.dir().Number("raid_disks")) }

// Held reports whether another device lies on the array.
func (a Array) Held() bool { return len(a.block().Glob("holders/*")) > 0 }

// Device is a block device by the kernel's name, such as dm-0, and its major:minor.
type Device struct{ Name, Number string }

// Create starts an array that has room for so many copies. The initial members count as whole with no copying,
// which is right only because swap reads nothing that it has not written.
// A later copy is filled at up to fillSpeed bytes a second.
func (a Array) Create(copies int, length, fillSpeed size.Bytes, initial []Device) error {
	// In KiB/s. Both are set so that limits meant for the host's disks do not apply.
	const slowestFill = 1000
	fastestFill := int64(fillSpeed / size.KiB)
	if err := a.sys.Write("module/md_mod/parameters/new_array", a.name); err != nil {
		return err
	}
	// LVM reads every array that has a node, and would hang in a stall. The layer above goes by the number.
	if err := os.Remove("/dev/" + a.name); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	type setting struct {
		name  string
		value any
	}
	settings := []setting{{"metadata_version", "none"}, {"level", "raid1"}, {"raid_disks", copies}, {"component_size", int64(length / size.KiB)}}
	for slot, member := range initial {
		settings = append(settings, setting{"new_dev", member.Number}, setting{"dev-" + member.Name + "/slot", slot})
	}
	// Twice, as Debian's mdadm has each array start read-only, and one that nobody has written to yet could not grow.
	active := setting{"array_state", "active"}
	for _, s := range append(settings, setting{"resync_start", "none"}, active, active,
		setting{"sync_speed_min", slowestFill}, setting{"sync_speed_max", fastestFill}) {
		if err := a.dir().Write(s.name, s.value); err != nil {
			return err
		}
	}
	return a.freeze()
}

// Stop fails with EBUSY while the array is open. The device goes a moment later.
func (a Array) Stop() error { return a.dir().Write("array_state", "clear") }

// freeze keeps md from starting a fill by itself. It also turns scrubs away, which take only an idle array.
func (a Array) freeze() error {
	if a.dir().Text("sync_action") == "frozen" {
		return nil
	}
	return a.dir().Write("sync_action", "frozen")
}

// Filling reports whether a copy is being made.
func (a Array) Filling() (bool, error) {
	action, err := a.dir().Read("sync_action")
	return action == "recover", err
}

// Filled is how far that has come. The kernel counts in sixteenths of the array.
func (a Array) Filled() size.Bytes {
	const sector = 512
	var sectors size.Bytes
	_, _ = fmt.Sscan(a.dir().Text("sync_completed"), &sectors) // "none" is 0
	return sectors * sector
}

// Members lists the devices in the array, in whatever standing.
func (a Array) Members() []Member {
	var members []Member
	for _, dir := range a.dir().Glob("dev-*") {
		members = append(members, Member{dir})
	}
	return members
}

// Member returns a device's place in the array, which may be outside it.
func (a Array) Member(device string) Member { return Member{a.dir().Sub("dev-" + device)} }

// Add takes a device as a fresh spare, which gets no read until Settle. Giving it a slot, or adding an old
// member again, can make md skip the copying and serve zeros.
func (a Array) Add(device Device) error {
	if err := a.freeze(); err != nil {
		return err
	}
	if wanted := len(a.Members()) + 1; a.Copies() < wanted {
		if err := a.dir().Write("raid_disks", wanted); err != nil {
			return err
		}
	}
	if err := a.dir().Write("new_dev", device.Number); err != nil {
		return err
	}
	return a.Member(device.Name).barReads()
}

// StartFill lets md begin to fill the spare.
func (a Array) StartFill() error { return a.dir().Write("sync_action", "recover") }

// Settle lets a member that has become whole be read, unless it is one of the slow ones and another will do.
// Once no member is on its way in or out, it freezes the array, leaves it room for so many copies, and reports that.
func (a Array) Settle(copies int, slow []string) (settled bool, err error) {
	members := a.Members()
	isSlow := func(m Member) bool { return slices.Contains(slow, strings.TrimPrefix(m.dir.Name(), "dev-")) }
	anyFast := slices.ContainsFunc(members, func(m Member) bool { return !isSlow(m) && m.Standing() == Whole })
	settled = true
	for _, member := range members {
		state := member.dir.Text("state")
		switch barred := strings.Contains(state, "write_mostly"); {
		case standingOf([]byte(state)) != Whole:
			settled = false
		case isSlow(member) && anyFast:
			if !barred {
				err = errors.Join(err, member.barReads())
			}
		case barred:
			err = errors.Join(err, member.dir.Write("state", "-writemostly"))
		}
	}
	if settled {
		err = errors.Join(err, a.freeze())
	}
	if copies = max(copies, len(members)); settled && err == nil && a.Copies() != copies {
		err = a.dir().Write("raid_disks", copies)
	}
	return settled, err
}

// LimitFill takes bytes a second.
func (a Array) LimitFill(speed size.Bytes) error {
	return a.dir().Write("sync_speed_max", int64(speed/size.KiB))
}

// FillLimit is what LimitFill has set.
func (a Array) FillLimit() size.Bytes {
	var kib size.Bytes
	_, _ = fmt.Sscan(a.dir().Text("sync_speed_max"), &kib) // "(local)" follows
	return kib * size.KiB
}

// Grow takes on more of each member. The new part needs no copying, for the reason that Create has.
func (a Array) Grow(length size.Bytes) error {
	if err := a.freeze(); err != nil {
		return err
	}
	if a.Size() < length {
		for _, member := range a.Members() {
			// With 0, md looks at the device again.
			if err := member.dir.Write("size", 0); err != nil {
				return err
			}
		}
		if err := a.dir().Write("component_size", int64(length/size.KiB)); err != nil {
			return err
		}
	}
	return a.dir().Write("resync_start", "none")
}

// Touch opens a new array once. The kernel reads its partition table then, which must not wait for a paused queue.
func (a Array) Touch() error {
	file, err := blockdev.OpenNumber(a.Number(), os.O_RDONLY)
	if err != nil {
		return err
	}
	return file.Close()
}
