package sim

import (
	"time"

	"ramswap/internal/plumbing/size"
)

// request is a read or a write of one page, for one queue.
type request struct {
	queue *queue
	page  int
	write bool
	data  content
	tag   uint64
	done  func(r *request, good bool)
}

// queue is a dm-multipath map of one path.
type queue struct {
	session *session
	// serial is that of the disk which it was made for.
	serial, instance uint64
	size             size.Bytes
	paused, failing  bool
	waiting          []*request
	inFlight         int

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
	case !q.paused:
		q.session.submit(r)
	case q.failing:
		q.session.c.w.after(0, func() { q.end(r, false) })
	default:
		q.waiting = append(q.waiting, r)
	}
}

// bounce takes back I/O that the disk has failed. Any error pauses the queue, and the kernel never resumes it.
func (q *queue) bounce(r *request) {
	q.paused, r.tag = true, 0
	q.route(r)
}

func (q *queue) end(r *request, good bool) {
	q.inFlight--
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
	return q.damagedAt == 0 && q.session.target.disk.serial == q.serial
}
