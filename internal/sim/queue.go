package sim

import (
	"slices"
	"time"

	"ramswap/internal/client/machine"
	"ramswap/internal/plumbing/size"
)

// request is a read or a write of one page, for one queue.
type request struct {
	queue *queue
	page  int
	write bool
	data  content
	// lun and index say where the queue has sent it.
	lun   uint64
	index int
	tag   uint64
	done  func(r *request, good bool)
}

// queue is a dm-multipath map of one path.
type queue struct {
	session *session
	// serial is the lending that it was made for.
	serial, instance uint64
	size             size.Bytes
	layout           machine.Layout
	extents          []found
	// bridged says that it only passes I/O on to the array.
	bridged         bool
	paused, failing bool
	waiting         []*request
	inFlight        int
	writes          uint64

	// damagedAt is when a crash or a rollback has cast doubt on its disk.
	damagedAt time.Duration
	// unstampedAt is when the oldest page that no stamp is behind was written.
	unstampedAt time.Duration
}

func (q *queue) submit(r *request) {
	r.queue = q
	q.inFlight++
	q.route(r)
}

// Lab: "outage: no free memory". A paused queue keeps I/O for any length of time.
// Lab: "crash: down --force with the target away". One that is failing ends it.
func (q *queue) route(r *request) {
	switch {
	case q.bridged:
		q.inFlight--
		q.session.c.array.submit(r)
	case !q.paused && r.page < pagesIn(q.layout.Hole):
		r.data = content{}
		q.session.c.w.after(0, func() { q.end(r, true) })
	case !q.paused:
		r.lun, r.index = q.locate(r.page)
		q.session.pass(r)
	case q.failing:
		q.session.c.w.after(0, func() { q.end(r, false) })
	default:
		q.waiting = append(q.waiting, r)
	}
}

func (q *queue) locate(page int) (lun uint64, index int) {
	index = page - pagesIn(q.layout.Hole)
	for _, piece := range q.extents {
		if index < pagesIn(piece.size) {
			return piece.lun, index
		}
		index -= pagesIn(piece.size)
	}
	q.session.c.w.violate("page %d lies beyond its queue", page)
	return 0, 0
}

func (q *queue) liesOn(lun uint64) bool {
	return slices.ContainsFunc(q.extents, func(piece found) bool { return piece.lun == lun })
}

// every reports whether the target has all the queue's pieces, and each is so.
func (q *queue) every(so func(*disk) bool) bool {
	return !slices.ContainsFunc(q.extents, func(piece found) bool {
		d := q.session.target.at(piece.lun)
		return d == nil || !so(d)
	})
}

func (q *queue) shown() bool { return q.every(func(d *disk) bool { return d.shown }) }

// bounce takes back I/O that the disk has failed. Any error pauses the queue, and the kernel never resumes it.
func (q *queue) bounce(r *request) {
	q.paused, r.tag = true, 0
	q.route(r)
}

func (q *queue) end(r *request, good bool) {
	if q.inFlight--; r.write {
		q.writes++
	}
	r.done(r, good)
}

func (q *queue) set(paused, failing bool) {
	q.paused, q.failing = paused, failing
	waiting := q.waiting
	q.waiting = nil
	for _, r := range waiting {
		q.route(r)
	}
}

// intact reports whether the queue's disk is still the one that it was made for, with nothing in doubt.
func (q *queue) intact() bool {
	return q.damagedAt == 0 && q.session.target.lending == q.serial && q.every(func(*disk) bool { return true })
}
