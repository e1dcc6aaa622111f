package dm

import (
	"fmt"
	"path"

	"ramswap/internal/size"
	"ramswap/internal/sysfs"
)

// Traffic is what has gone through the map since it was made, and 0 once it has gone. It does no I/O.
func (q Queue) Traffic(sys sysfs.Dir) (read, written size.Bytes) {
	const sector = 512
	var other uint64
	stat := sys.Sub("block", path.Base(q.Node)).Text("stat")
	if _, err := fmt.Sscan(stat, &other, &other, &read, &other, &other, &other, &written); err != nil {
		return 0, 0
	}
	return read * sector, written * sector
}
