package swap

import (
	"bytes"

	"ramswap/internal/kernel/sysfs"
	"ramswap/internal/plumbing/size"
)

// Table keeps /proc/swaps open, so that it can be read when memory has run out.
type Table struct{ swaps *sysfs.Listing }

// OpenTable needs no root.
func OpenTable(proc sysfs.Dir) (Table, error) {
	swaps, err := proc.OpenListing("swaps")
	return Table{swaps}, err
}

// List leaves out the areas' numbers.
func (t Table) List() (areas []Area, err error) {
	err = t.swaps.Read(func(text []byte) error {
		areas, err = parse(text)
		return err
	})
	return areas, err
}

// RoomAbove is the free space that the kernel fills before it comes to an area of that priority.
// What cannot be read counts as none. It allocates nothing.
func (t Table) RoomAbove(priority int) (room size.Bytes) {
	_ = t.swaps.Read(func(text []byte) error {
		_, rows, _ := bytes.Cut(text, []byte{'\n'})
		for row := range bytes.Lines(rows) {
			if _, area, known := parseRow(row); known && area.Priority > priority {
				room += area.Size - area.Used
			}
		}
		return nil
	})
	return room
}
