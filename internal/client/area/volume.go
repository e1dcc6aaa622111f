package area

import (
	"fmt"
	"strings"

	"ramswap/internal/client/machine"
	"ramswap/internal/kernel/dm"
	"ramswap/internal/kernel/srp"
)

// Volume is a map between a session's disks and its queue. A queue on one whole disk has none.
type Volume struct {
	dm.Map
	Tag    srp.Tag
	Layout machine.Layout
	// Local is set if it lies on a disk of this host's. That disk's own map is a volume with no pieces.
	Local bool
	// Letter tells apart a session's volumes, as the next is made while the queue is on the last.
	Letter rune
}

const noteForm = "%d %c %t %d %d %d %d %d %d"

// Note is what the volume's UUID is to say.
func (v Volume) Note() string {
	l := v.Layout
	return strings.ReplaceAll(fmt.Sprintf(noteForm, v.Tag, v.Letter, v.Local, int64(l.Hole), l.Present.Generation, l.Present.Count, l.Next.Generation, l.Next.Count, int64(l.Seam)), " ", "_")
}

func volumeOf(m dm.Map) (Volume, bool) {
	v := Volume{Map: m}
	l := &v.Layout
	_, err := fmt.Sscanf(strings.ReplaceAll(m.Note, "_", " "), noteForm,
		&v.Tag, &v.Letter, &v.Local, &l.Hole, &l.Present.Generation, &l.Present.Count, &l.Next.Generation, &l.Next.Count, &l.Seam)
	return v, m.Kind == dm.Volume && err == nil
}
