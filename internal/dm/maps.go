// Package dm drives ramswap's device-mapper maps: the queues, and the heads that lie above a queue or a mirror.
package dm

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"ramswap/internal/size"
	"ramswap/internal/sysfs"
)

const (
	namePrefix = "ramswap-"
	// Only a map with such a UUID is ours. The udev rule matches it too.
	uuidPrefix = "RAMSWAP-"
	sectorSize = 512
)

// Map is one of our maps.
type Map struct {
	Name   string // without the prefix
	Node   string // such as /dev/dm-0
	Number string // major:minor
	Size   size.Bytes
	Below  string // such as sda, or "" before the table is loaded or once the disk is removed
	Kind   Kind
}

// Kind is a map's dm target.
type Kind string

// A queue's UUID ends in its disk's serial, and a head's in its kind and name.
const (
	Queue  Kind = "multipath"
	Linear Kind = "linear"
	Crypt  Kind = "crypt"
)

// Maps lists ours. It needs no root.
func Maps(sys sysfs.Dir) []Map {
	var maps []Map
	for _, dir := range sys.Glob("block/dm-*") {
		name, named := strings.CutPrefix(dir.Text("dm/name"), namePrefix)
		id, ours := strings.CutPrefix(dir.Text("dm/uuid"), uuidPrefix)
		if !named || !ours {
			continue
		}
		m := Map{Name: name, Node: "/dev/" + dir.Name(), Number: dir.Text("dev"), Size: size.Bytes(dir.Number("size")) * sectorSize, Kind: Queue}
		if kind, _, _ := strings.Cut(id, "-"); kind == string(Linear) || kind == string(Crypt) {
			m.Kind = Kind(kind)
		}
		for _, below := range dir.Glob("slaves/*") {
			m.Below = below.Name()
		}
		maps = append(maps, m)
	}
	return maps
}

// Find returns the map with a name.
func Find(name string) (Map, bool) {
	maps := Maps(sysfs.Sys)
	if i := slices.IndexFunc(maps, func(m Map) bool { return m.Name == name }); i >= 0 {
		return maps[i], true
	}
	return Map{}, false
}

// EnsureNode makes the map's node again if someone has deleted it.
func (m Map) EnsureNode() error {
	var major, minor uint32
	if _, err := fmt.Sscanf(m.Number, "%d:%d", &major, &minor); err != nil {
		return fmt.Errorf("the number of %s: %w", m.Node, err)
	}
	if err := unix.Mknod(m.Node, unix.S_IFBLK|0o600, int(unix.Mkdev(major, minor))); err != nil && !errors.Is(err, unix.EEXIST) {
		return fmt.Errorf("making %s: %w", m.Node, err)
	}
	return nil
}

// Claimed reports whether swap, a mount or another map sits on this one. It does no I/O.
func (m Map) Claimed() (bool, error) {
	if err := m.EnsureNode(); err != nil {
		return false, err
	}
	file, err := os.OpenFile(m.Node, os.O_RDONLY|os.O_EXCL, 0)
	switch {
	case err == nil:
		return false, file.Close()
	case errors.Is(err, unix.EBUSY):
		return true, nil
	case errors.Is(err, unix.ENXIO): // it has no table yet
		return false, nil
	}
	return false, err
}

// Path is the name that udev gives a map.
func Path(name string) string { return "/dev/mapper/" + namePrefix + name }

// Control acts on the map with one name.
type Control struct {
	file *os.File
	name string
}

// Open needs root.
func Open(name string) (Control, error) {
	file, err := os.OpenFile("/dev/mapper/control", os.O_RDWR, 0)
	return Control{file, namePrefix + name}, err
}

// Close leaves the map as it is.
func (c Control) Close() { _ = c.file.Close() }

func (c Control) create(id string, kind Kind, length size.Bytes, table string) error {
	create := newRequest(c.name)
	copy(create.Uuid[:len(create.Uuid)-1], uuidPrefix+id)
	if err := create.send(c.file, unix.DM_DEV_CREATE, "creating"); err != nil {
		return err
	}
	load := newRequest(c.name)
	load.Target_count = 1
	load.target().Length = uint64(length / sectorSize)
	copy(load.target().Target_type[:], kind)
	copy(load.payload[unix.SizeofDmTargetSpec:], table)
	err := load.send(c.file, unix.DM_TABLE_LOAD, "loading the table of")
	if err == nil {
		err = newRequest(c.name).send(c.file, unix.DM_DEV_SUSPEND, "starting")
	}
	if err != nil {
		return errors.Join(err, c.Remove())
	}
	return nil
}

// RemoveUnfinished removes a map whose maker was killed before it loaded the table.
// Such a map holds its name, but is not in sysfs, so Find misses it.
func RemoveUnfinished(name string) error {
	if !sysfs.Sys.Sub("class/misc/device-mapper").Exists() {
		return nil
	}
	c, err := Open(name)
	if err != nil {
		return err
	}
	defer c.Close()
	r := newRequest(c.name)
	if err := r.send(c.file, unix.DM_DEV_STATUS, "finding"); errors.Is(err, unix.ENXIO) {
		return nil
	} else if err != nil {
		return err
	}
	const anyTable = unix.DM_ACTIVE_PRESENT_FLAG | unix.DM_INACTIVE_PRESENT_FLAG
	if r.Flags&anyTable != 0 || !strings.HasPrefix(unix.ByteSliceToString(r.Uuid[:]), uuidPrefix) {
		return nil
	}
	return c.Remove()
}

// Remove fails with EBUSY while the map is open.
func (c Control) Remove() error {
	return newRequest(c.name).send(c.file, unix.DM_DEV_REMOVE, "removing")
}
