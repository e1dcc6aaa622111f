// Package dm drives the queue: a dm-multipath map of one path, which holds I/O while its disk is away.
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
)

// Queue is one swap area's map.
type Queue struct {
	Area   string
	Node   string // such as /dev/dm-0
	Number string // major:minor
	Disk   string // such as sda, or "" before the table is loaded or once the disk is removed
}

// Queues lists our maps. It needs no root.
func Queues(sys sysfs.Dir) []Queue {
	var queues []Queue
	for _, dir := range sys.Glob("block/dm-*") {
		area, named := strings.CutPrefix(dir.Text("dm/name"), namePrefix)
		if !named || !strings.HasPrefix(dir.Text("dm/uuid"), uuidPrefix) {
			continue
		}
		queue := Queue{Area: area, Node: "/dev/" + dir.Name(), Number: dir.Text("dev")}
		for _, disk := range dir.Glob("slaves/*") {
			queue.Disk = disk.Name()
		}
		queues = append(queues, queue)
	}
	return queues
}

// Find returns an area's map.
func Find(area string) (Queue, bool) {
	queues := Queues(sysfs.Sys)
	if i := slices.IndexFunc(queues, func(q Queue) bool { return q.Area == area }); i >= 0 {
		return queues[i], true
	}
	return Queue{}, false
}

// EnsureNode makes the map's node again if someone has deleted it.
func (q Queue) EnsureNode() error {
	var major, minor uint32
	if _, err := fmt.Sscanf(q.Number, "%d:%d", &major, &minor); err != nil {
		return fmt.Errorf("the number of %s: %w", q.Node, err)
	}
	if err := unix.Mknod(q.Node, unix.S_IFBLK|0o600, int(unix.Mkdev(major, minor))); err != nil && !errors.Is(err, unix.EEXIST) {
		return fmt.Errorf("making %s: %w", q.Node, err)
	}
	return nil
}

// Claimed reports whether swap, a mount or another map sits on this one. It does no I/O.
func (q Queue) Claimed() (bool, error) {
	if err := q.EnsureNode(); err != nil {
		return false, err
	}
	file, err := os.OpenFile(q.Node, os.O_RDONLY|os.O_EXCL, 0)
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

// Path is the name that udev gives an area's map.
func Path(area string) string { return "/dev/mapper/" + namePrefix + area }

// Control acts on one area's map.
type Control struct {
	file *os.File
	name string
}

// Open needs root.
func Open(area string) (Control, error) {
	file, err := os.OpenFile("/dev/mapper/control", os.O_RDWR, 0)
	return Control{file, namePrefix + area}, err
}

// Create puts the map on a disk. The kernel refuses a disk that is mounted, swapped to or otherwise held.
func (c Control) Create(serial, diskNumber string, length size.Bytes) error {
	create := newRequest(c.name)
	copy(create.Uuid[:len(create.Uuid)-1], uuidPrefix+serial)
	if err := create.send(c.file, unix.DM_DEV_CREATE, "creating"); err != nil {
		return err
	}
	load := newRequest(c.name)
	load.Target_count = 1
	load.target().Length = uint64(length / 512)
	copy(load.target().Target_type[:], "multipath")
	// In bio mode a waiting task holds none of the disk's tags, which the rescue depends on.
	copy(load.payload[unix.SizeofDmTargetSpec:], "3 queue_if_no_path queue_mode bio 0 1 1 round-robin 0 1 1 "+diskNumber+" 1")
	err := load.send(c.file, unix.DM_TABLE_LOAD, "loading the table of")
	if err == nil {
		err = newRequest(c.name).send(c.file, unix.DM_DEV_SUSPEND, "starting")
	}
	if err != nil {
		return errors.Join(err, c.Remove())
	}
	return nil
}

// RemoveUnfinished removes an area's map if Create was killed before it loaded the table.
// Such a map holds its name, but is not in sysfs, so Find misses it.
func RemoveUnfinished(area string) error {
	if !sysfs.Sys.Sub("class/misc/device-mapper").Exists() {
		return nil
	}
	c, err := Open(area)
	if err != nil {
		return err
	}
	defer c.file.Close()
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

// State is what the kernel says of a map.
type State struct {
	DiskNumber string
	Paused     bool
	Failing    bool // Fail has been called
}

func (c Control) table(flags uint32) ([]string, error) {
	r := newRequest(c.name)
	r.Flags = flags | unix.DM_NOFLUSH_FLAG
	err := r.send(c.file, unix.DM_TABLE_STATUS, "reading")
	return strings.Fields(unix.ByteSliceToString(r.payload[unix.SizeofDmTargetSpec:])), err
}

// State reads the map's table and the status of its path.
func (c Control) State() (State, error) {
	table, err := c.table(unix.DM_STATUS_TABLE_FLAG)
	if err != nil {
		return State{}, err
	}
	status, err := c.table(0)
	if err != nil {
		return State{}, err
	}
	i := slices.IndexFunc(status, func(word string) bool { return strings.Contains(word, ":") })
	if i < 0 || i+1 == len(status) {
		return State{}, fmt.Errorf("%s has no path: %q", c.name, status)
	}
	return State{status[i], status[i+1] == "F", !slices.Contains(table, "queue_if_no_path")}, nil
}

func (c Control) message(text string) error {
	const sectorField = 8
	r := newRequest(c.name)
	copy(r.payload[sectorField:], text)
	return r.send(c.file, unix.DM_TARGET_MSG, "sending "+text+" to")
}

// Pause makes new I/O wait in the map.
func (c Control) Pause(diskNumber string) error { return c.message("fail_path " + diskNumber) }

// Resume lets waiting I/O go on. The kernel never does this itself.
func (c Control) Resume(diskNumber string) error { return c.message("reinstate_path " + diskNumber) }

// Fail ends waiting and later I/O with an error.
func (c Control) Fail(diskNumber string) error {
	return errors.Join(c.Pause(diskNumber), c.message("fail_if_no_path"))
}
