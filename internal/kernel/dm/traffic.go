package dm

import (
	"fmt"
	"path"
	"time"

	"ramswap/internal/kernel/sysfs"
	"ramswap/internal/plumbing/size"
)

// Device is the kernel's name for the map, such as dm-0.
func (m Map) Device() string { return path.Base(m.Node) }

// Traffic is what has gone through some maps since they were made. ReadTime sums that of each of the Reads.
type Traffic struct {
	Read, Written size.Bytes
	Reads         int64
	ReadTime      time.Duration
	// BusyTime is how long any I/O was under way.
	BusyTime time.Duration
}

// Plus adds another map's.
func (t Traffic) Plus(other Traffic) Traffic {
	return Traffic{t.Read + other.Read, t.Written + other.Written, t.Reads + other.Reads, t.ReadTime + other.ReadTime, t.BusyTime + other.BusyTime}
}

// Traffic is zero once the map has gone. It does no I/O.
func (m Map) Traffic(sys sysfs.Dir) Traffic {
	var reads, read, readTime, written, busyTime, other int64
	stat := sys.Sub("block", m.Device()).Text("stat")
	if _, err := fmt.Sscan(stat, &reads, &other, &read, &readTime, &other, &other, &written, &other, &other, &busyTime); err != nil {
		return Traffic{}
	}
	return Traffic{size.Bytes(read) * sectorSize, size.Bytes(written) * sectorSize, reads, time.Duration(readTime) * time.Millisecond, time.Duration(busyTime) * time.Millisecond}
}
