package dm

import (
	"fmt"

	"golang.org/x/sys/unix"

	"ramswap/internal/kernel/sysfs"
	"ramswap/internal/plumbing/size"
)

// Stretch is a part of the device with a number. With none it reads as zeros, and forgets what is written.
type Stretch struct {
	Number         string
	Offset, Length size.Bytes
}

// CreateVolume joins stretches end to end.
func (c Control) CreateVolume(note string, stretches ...Stretch) error {
	var table []segment
	for _, s := range stretches {
		switch {
		case s.Length == 0:
		case s.Number == "":
			table = append(table, segment{zero, s.Length, ""})
		default:
			table = append(table, segment{Linear, s.Length, fmt.Sprint(s.Number, " ", int64(s.Offset/sectorSize))})
		}
	}
	return c.create(string(Volume)+"-"+note, table...)
}

// Held reports whether another device lies on the map.
func (m Map) Held(sys sysfs.Dir) bool { return len(sys.Sub("block", m.Device()).Glob("holders/*")) > 0 }

// KindsOf lists the dm targets in the table of anybody's map.
func KindsOf(fullName string) ([]Kind, error) {
	c, err := Open("")
	if err != nil {
		return nil, err
	}
	defer c.Close()
	c.name = fullName
	r := c.request()
	r.Flags = unix.DM_NOFLUSH_FLAG
	if err := r.send(c.file, unix.DM_TABLE_STATUS, "reading the table of"); err != nil {
		return nil, err
	}
	// A table that is too long for the buffer is known by its first lines.
	var kinds []Kind
	for at := 0; len(kinds) < int(r.Target_count) && at+unix.SizeofDmTargetSpec <= len(r.payload) && r.target(at).Length > 0; {
		kinds = append(kinds, Kind(unix.ByteSliceToString(r.target(at).Target_type[:])))
		if int(r.target(at).Next) <= at {
			break
		}
		at = int(r.target(at).Next)
	}
	return kinds, nil
}
