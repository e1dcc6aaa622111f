// Package dm drives ramswap's device-mapper maps: the queues, the heads above them, and the volumes below.
package dm

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"ramswap/internal/kernel/sysfs"
	"ramswap/internal/plumbing/size"
)

const (
	namePrefix = "ramswap-"
	// Only a map with such a UUID is ours. The udev rule matches it too.
	uuidPrefix = "RAMSWAP-"
	// privateMark comes before that, except on maps that 0.2.0 made. LVM and blkid read every device but those with a
	// mark like this one, and a read in a stall would hang them. They know none that is meant for everyone.
	privateMark = "stratis-1-private-"
	sectorSize  = 512
)

// Map is one of our maps.
type Map struct {
	// Name is without the prefix. A head keeps the one that it was made with, and a queue that was renamed may have none.
	Name   string
	Path   string // under /dev/mapper
	Node   string // such as /dev/dm-0
	Number string // major:minor
	Size   size.Bytes
	Below  string // such as sda, or "" before the table is loaded or once the disk is removed
	Kind   Kind
	Serial string // of a queue's disk
	// Offset is where a head's area begins on the array.
	Offset size.Bytes
	// Note is what the maker of a volume has put in its UUID.
	Note string
	// Second is set for a queue that was made while another had its disk's serial.
	Second bool
	// Instance tells the map from any earlier one of its name and number.
	Instance uint64
	uuid     string
}

// Kind is a map's dm target.
type Kind string

// A queue's UUID ends in its disk's serial, and a head's in its kind and name.
const (
	Queue  Kind = "multipath"
	Linear Kind = "linear"
	Crypt  Kind = "crypt"
	// Volume is no dm target, but linear ones end to end.
	Volume Kind = "volume"
	zero   Kind = "zero"
)

// Maps lists ours, under whatever name. It fails rather than leave out one that it cannot read, and needs no root.
func Maps(sys sysfs.Dir) ([]Map, error) {
	entries, err := os.ReadDir(sys.Path("block"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var maps []Map
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), "dm-") {
			continue
		}
		dir := sys.Sub("block", entry.Name())
		m, err := readMap(dir)
		// Anyone's map is unreadable for a moment as it comes or goes.
		for try := 0; err != nil && dir.Exists(); try++ {
			if try == 20 {
				return nil, err
			}
			time.Sleep(25 * time.Millisecond)
			m, err = readMap(dir)
		}
		if err == nil && m.uuid != "" {
			maps = append(maps, m)
		}
	}
	return maps, nil
}

func idOf(uuid string) (id string, ours bool) {
	return strings.CutPrefix(strings.TrimPrefix(uuid, privateMark), uuidPrefix)
}

// readMap gives the zero Map for someone else's.
func readMap(dir sysfs.Dir) (Map, error) {
	uuid, err := dir.Read("dm/uuid")
	id, ours := idOf(uuid)
	if !ours {
		return Map{}, err
	}
	name, badName := dir.Read("dm/name")
	number, badNumber := dir.Read("dev")
	m := Map{
		Path: "/dev/mapper/" + name, Node: "/dev/" + dir.Name(), Number: number, Size: size.Bytes(dir.Number("size")) * sectorSize,
		Kind: Queue, Serial: id, Instance: dir.Inode(), uuid: uuid,
	}
	switch kind, rest, _ := strings.Cut(id, "-"); Kind(kind) {
	case Linear, Crypt:
		first, offset, _ := strings.Cut(rest, "+")
		bytes, _ := strconv.ParseInt(offset, 10, 64) // the first area has none
		m.Kind, m.Serial, m.Offset, name = Kind(kind), "", size.Bytes(bytes), first
	case Volume:
		m.Kind, m.Serial, m.Note = Volume, "", rest
	default:
		var text string
		m.Serial, text, m.Second = strings.Cut(id, "+")
		m.Serial = strings.TrimRight(m.Serial, "~")
		if instance, _ := strconv.ParseUint(text, 10, 64); instance != 0 {
			m.Instance = instance
		}
	}
	if rest, named := strings.CutPrefix(name, namePrefix); named {
		m.Name = rest
	}
	for _, below := range dir.Glob("slaves/*") {
		m.Below = below.Name()
	}
	return m, errors.Join(badName, badNumber)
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

// Control acts on one map.
type Control struct {
	file       *os.File
	name, uuid string
}

// Open is for a map that is yet to be made. It needs root.
func Open(name string) (Control, error) {
	file, err := os.OpenFile("/dev/mapper/control", os.O_RDWR, 0)
	return Control{file: file, name: namePrefix + name}, err
}

// Open follows the map through any rename.
func (m Map) Open() (Control, error) {
	c, err := Open(m.Name)
	c.uuid = m.uuid
	return c, err
}

// Close leaves the map as it is.
func (c Control) Close() { _ = c.file.Close() }

// segment is one line of a table.
type segment struct {
	kind   Kind
	length size.Bytes
	table  string
}

func (c Control) create(id string, segments ...segment) error {
	create := c.request()
	copy(create.Uuid[:len(create.Uuid)-1], privateMark+uuidPrefix+id)
	if err := create.send(c.file, unix.DM_DEV_CREATE, "creating"); err != nil {
		return err
	}
	err := c.load(segments...)
	if err == nil {
		err = c.request().send(c.file, unix.DM_DEV_SUSPEND, "starting")
	}
	if err != nil {
		return errors.Join(err, c.Remove())
	}
	return nil
}

func (c Control) load(segments ...segment) error {
	load, at, start := c.request(), 0, size.Bytes(0)
	load.Target_count = uint32(len(segments))
	for _, s := range segments {
		// Each line ends in a zero, and the next is aligned.
		length := (unix.SizeofDmTargetSpec + len(s.table) + 8) &^ 7
		if at+length > len(load.payload) {
			return fmt.Errorf("the table of %s is too long", c.name)
		}
		*load.target(at) = unix.DmTargetSpec{Sector_start: uint64(start / sectorSize), Length: uint64(s.length / sectorSize), Next: uint32(length)}
		copy(load.target(at).Target_type[:], s.kind)
		copy(load.payload[at+unix.SizeofDmTargetSpec:], s.table)
		at, start = at+length, start+s.length
	}
	return load.send(c.file, unix.DM_TABLE_LOAD, "loading the table of")
}

// RemoveUnfinished removes a map whose maker was killed before it loaded the table.
// Such a map holds its name, but is not in sysfs, so Maps misses it.
func RemoveUnfinished(sys sysfs.Dir, name string) error {
	if !sys.Sub("class/misc/device-mapper").Exists() {
		return nil
	}
	c, err := Open(name)
	if err != nil {
		return err
	}
	defer c.Close()
	r := c.request()
	if err := r.send(c.file, unix.DM_DEV_STATUS, "finding"); errors.Is(err, unix.ENXIO) {
		return nil
	} else if err != nil {
		return err
	}
	const anyTable = unix.DM_ACTIVE_PRESENT_FLAG | unix.DM_INACTIVE_PRESENT_FLAG
	if _, ours := idOf(unix.ByteSliceToString(r.Uuid[:])); r.Flags&anyTable != 0 || !ours {
		return nil
	}
	return c.Remove()
}

// Remove fails with EBUSY while the map is open.
func (c Control) Remove() error {
	return c.request().send(c.file, unix.DM_DEV_REMOVE, "removing")
}

// Rename gives the map another of our names. The kernel takes only the old one here, and no UUID.
func (m Map) Rename(name string) error {
	c, err := Open("")
	if err != nil {
		return err
	}
	defer c.Close()
	c.name = path.Base(m.Path)
	r := c.request()
	copy(r.payload[:], namePrefix+name)
	return r.send(c.file, unix.DM_DEV_RENAME, "renaming")
}
