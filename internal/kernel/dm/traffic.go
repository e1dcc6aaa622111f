package dm

import (
	"fmt"
	"path"

	"ramswap/internal/kernel/sysfs"
	"ramswap/internal/plumbing/size"
)

// Device is the kernel's name for the map, such as dm-0.
func (m Map) Device() string { return path.Base(m.Node) }

// Traffic is what has gone through the map since it was made, and 0 once it has gone. It does no I/O.
func (m Map) Traffic(sys sysfs.Dir) (read, written size.Bytes) {
	var other uint64
	stat := sys.Sub("block", m.Device()).Text("stat")
	if _, err := fmt.Sscan(stat, &other, &other, &read, &other, &other, &other, &written); err != nil {
		return 0, 0
	}
	return read * sectorSize, written * sectorSize
}
