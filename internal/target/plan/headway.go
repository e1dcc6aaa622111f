package plan

import (
	"time"

	"ramswap/internal/kernel/lio"
	"ramswap/internal/kernel/scsi"
	"ramswap/internal/plumbing/size"
)

const (
	// A client that has read its disk this many times over is paging, and not leaving.
	mostReadings = 4
	// timePerMiB keeps a trickle from holding up a shutdown.
	timePerMiB = 10 * time.Second
)

// Headway moves a drain's deadline while a client takes its pages back. Times count from the drain's start.
type Headway struct {
	limit, Deadline time.Duration
	// first and last are each disk's read counter, by its LUN.
	first, last map[uint64]size.Bytes
}

// NewHeadway begins with the limit as its deadline.
func NewHeadway(limit time.Duration) *Headway {
	return &Headway{limit, limit, map[uint64]size.Bytes{}, map[uint64]size.Bytes{}}
}

// Note takes a disk's read counter.
func (h *Headway) Note(disk lio.Disk, read size.Bytes, now time.Duration) {
	before, known := h.last[disk.LUN]
	if !known {
		h.first[disk.LUN], before = read, read
	}
	// A counter that could not be read is 0, and must not make the next reading a rise.
	h.last[disk.LUN] = max(read, before)
	leaving := disk.InUse() && (disk.Staying == scsi.NoAnswer || disk.Staying == scsi.Copying)
	if leaving && read > before && read-h.first[disk.LUN] <= mostReadings*disk.Size {
		earned := time.Duration((read-before)/size.MiB) * timePerMiB
		h.Deadline = max(h.Deadline, min(now+h.limit, h.Deadline+earned))
	}
}
