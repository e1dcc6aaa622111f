package swap

import (
	"ramswap/internal/kernel/sysfs"
	"ramswap/internal/plumbing/size"
)

// Table keeps /proc/swaps open, so that it can be read when memory has run out.
type Table struct{ swaps *sysfs.Listing }

// OpenTable needs no root.
func OpenTable() (Table, error) {
	swaps, err := sysfs.Dir("/proc").OpenListing("swaps")
	return Table{swaps}, err
}

// RoomAbove is the free space that the kernel fills before it comes to an area of that priority.
// What cannot be read counts as none.
func (t Table) RoomAbove(priority int) (room size.Bytes) {
	_ = t.swaps.Read(func(text []byte) error {
		areas, err := parse(string(text))
		for _, area := range areas {
			if area.Priority > priority {
				room += area.Size - area.Used
			}
		}
		return err
	})
	return room
}
