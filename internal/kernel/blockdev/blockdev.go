// Package blockdev describes the host's own block devices, and reads and writes them past the page cache.
package blockdev

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"

	"ramswap/internal/kernel/sysfs"
	"ramswap/internal/plumbing/size"
)

// Device is a disk, a partition or a map, by its directory in sysfs.
type Device struct{ sysfs.Dir }

// All lists the host's.
func All(sys sysfs.Dir) (devices []Device) {
	for _, dir := range sys.Glob("class/block/*") {
		devices = append(devices, Device{dir})
	}
	return devices
}

// ErrNotADevice is for a path that leads to anything else.
var ErrNotADevice = errors.New("not a block device")

// At follows a path under /dev.
func At(sys sysfs.Dir, path string) (Device, error) {
	var stat unix.Stat_t
	if err := unix.Stat(path, &stat); err != nil {
		return Device{}, err
	} else if stat.Mode&unix.S_IFMT != unix.S_IFBLK {
		return Device{}, ErrNotADevice
	}
	dir, err := filepath.EvalSymlinks(sys.Path(fmt.Sprintf("dev/block/%d:%d", unix.Major(stat.Rdev), unix.Minor(stat.Rdev))))
	return Device{sys.Sub("class/block", filepath.Base(dir))}, err
}

// Node is its path under /dev.
func (d Device) Node() string { return "/dev/" + d.Name() }

// ID is major:minor.
func (d Device) ID() string { return d.Text("dev") }

// Size is 0 once the device has gone.
func (d Device) Size() size.Bytes { return size.Bytes(d.Number("size")) * 512 }

// Partitions lists their names.
func (d Device) Partitions() (names []string) {
	for _, file := range d.Glob("*/partition") {
		names = append(names, file.Sub("..").Name())
	}
	return names
}

// Holders lists the maps and arrays that lie on the device.
func (d Device) Holders() (names []string) {
	for _, holder := range d.Glob("holders/*") {
		names = append(names, holder.Name())
	}
	return names
}

// Below lists what the device lies on: a partition's disk, or the members of a map or an array.
func (d Device) Below() (devices []Device) {
	if resolved, err := filepath.EvalSymlinks(string(d.Dir)); err == nil && d.Sub("partition").Exists() {
		return []Device{{d.Sub("..", filepath.Base(filepath.Dir(resolved)))}}
	}
	for _, member := range d.Glob("slaves/*") {
		devices = append(devices, Device{d.Sub("..", member.Name())})
	}
	return devices
}

// OpenNumber opens a device by major:minor, whether or not udev has made it a node.
func OpenNumber(number string, flag int) (*os.File, error) {
	var major, minor uint32
	if _, err := fmt.Sscanf(number, "%d:%d", &major, &minor); err != nil {
		return nil, fmt.Errorf("the device number %q: %w", number, err)
	}
	node := fmt.Sprintf("/dev/.ramswap-%d-%d", os.Getpid(), nodes.Add(1))
	if err := unix.Mknod(node, unix.S_IFBLK|0o600, int(unix.Mkdev(major, minor))); err != nil {
		return nil, fmt.Errorf("making %s: %w", node, err)
	}
	file, err := os.OpenFile(node, flag, 0)
	_ = os.Remove(node) // one that stays does no harm
	return file, err
}

var nodes atomic.Int64

// Buffer is aligned as O_DIRECT requires.
func Buffer(length int) []byte {
	const alignment = 4096
	raw := make([]byte, length+alignment)
	start := -int(uintptr(unsafe.Pointer(&raw[0]))) & (alignment - 1)
	return raw[start : start+length]
}

// BlockSize is the least that O_DIRECT can read or write.
func BlockSize(file *os.File) (int, error) { return unix.IoctlGetInt(int(file.Fd()), unix.BLKSSZGET) }

// Signature is something that another tool has written, in libblkid's words.
type Signature struct{ Type, Usage string }

// IsPartitionTable reports whether it is one.
func (s Signature) IsPartitionTable() bool { return s.Usage == "partition-table" }

const wipefs = "/sbin/wipefs"

// Signatures runs wipefs with run, which returns a command's output. It writes nothing.
func (d Device) Signatures(run func(*exec.Cmd) (string, error)) ([]Signature, error) {
	output, err := run(exec.Command(wipefs, "--no-act", "--noheadings", "--output", "TYPE,USAGE", d.Node()))
	var found []Signature
	for line := range strings.Lines(output) {
		if words := append(strings.Fields(line), ""); len(words) > 1 {
			found = append(found, Signature{words[0], words[1]})
		}
	}
	return found, err
}

// WipeCommand destroys every signature, also of a device that the caller has open alone.
func (d Device) WipeCommand() *exec.Cmd {
	return exec.Command(wipefs, "--all", "--force", "--quiet", d.Node())
}
