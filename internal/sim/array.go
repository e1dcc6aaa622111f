package sim

import (
	"slices"
	"time"

	"ramswap/internal/client/machine"
	"ramswap/internal/plumbing/size"
)

// array is an md raid1 with no superblock.
type array struct {
	c       *client
	copies  int
	size    size.Bytes
	members []*member
	// filling is the spare that is being copied to.
	filling *member
	frozen  bool
}

type member struct {
	queue *queue
	// placed says that it has a slot, and so gets the writes.
	placed, inSync, faulty, writeMostly bool
}

func (a *array) find(q *queue) *member {
	if a != nil {
		for _, m := range a.members {
			if m.queue == q {
				return m
			}
		}
	}
	return nil
}

func (m *member) standing() machine.Standing {
	switch {
	case m == nil:
		return machine.NotInArray
	case m.faulty:
		return machine.MarkedFaulty
	case m.inSync:
		return machine.InSync
	}
	return machine.Spare
}

// markFaulty reports whether it has.
// Lab: "the only whole copy is lost". md never gives up its last whole member, and promotes no spare then.
func (a *array) markFaulty(m *member) bool {
	if !slices.ContainsFunc(a.members, func(other *member) bool { return other != m && other.inSync }) {
		return m.faulty
	}
	wasIn := !m.faulty
	m.faulty, m.inSync = true, false
	if spare := a.filling; spare != nil && wasIn {
		a.filling = nil
		// The model assumes the worst of a fill that is interrupted, and no scenario confirms it: md takes the spare
		// up again a little later, and skips what is left to copy.
		a.c.w.after(2*time.Second, func() {
			spare.inSync = spare.inSync || !spare.faulty && !a.frozen && a.c.owner != nil && !a.c.impaired()
		})
	}
	return true
}

// submit is for I/O that was waiting in a queue when that became a bridge.
func (a *array) submit(r *request) {
	if r.write {
		a.write(r.page, r.data, func(good bool) { r.done(r, good) })
		return
	}
	a.read(r.page, func(data content, good bool) {
		r.data = data
		r.done(r, good)
	})
}

// Lab: "a target crashes". A write waits for every member, so one that stalls stops all paging.
func (a *array) write(page int, data content, done func(good bool)) {
	waiting, good := 1, false
	end := func() {
		if waiting--; waiting == 0 {
			done(good)
		}
	}
	for _, m := range a.members {
		if m.placed && !m.faulty {
			waiting++
			m.queue.submit(&request{page: page, write: true, data: data, done: func(_ *request, written bool) {
				if good = good || written && m.inSync; !written {
					a.markFaulty(m)
				}
				end()
			}})
		}
	}
	end()
}

func (a *array) read(page int, done func(data content, good bool)) {
	var from *member
	for _, m := range a.members {
		if m.inSync && (from == nil || from.writeMostly || !m.writeMostly && a.c.w.oneIn(2)) {
			from = m
		}
	}
	if from.queue.session.target.local && slices.ContainsFunc(a.members, func(m *member) bool { return m.inSync && !m.queue.session.target.local && !m.writeMostly }) {
		a.c.w.violate("a page was read from the local disk beside a whole remote copy")
	}
	from.queue.submit(&request{page: page, done: func(r *request, good bool) {
		if !good && a.markFaulty(from) {
			a.read(page, done)
		} else {
			done(r.data, good)
		}
	}})
}

// Lab: "each target crashes". A fresh spare gets every page, the first with its stamps.
func (a *array) startFill() {
	a.frozen = false
	for _, m := range a.members {
		if !m.inSync && !m.faulty && a.filling == nil {
			m.placed, a.filling = true, m
			a.fill(m, pagesIn(m.queue.layout.Hole))
		}
	}
}

func (a *array) fill(spare *member, page int) {
	w, busy := a.c.w, &a.c.swap.busy
	w.after(w.between(time.Millisecond, a.c.fillPace), func() {
		switch {
		case a.filling != spare || a.c.array != a:
		case page == pagesIn(a.size):
			spare.inSync, a.filling = true, nil
		case busy[page]:
			a.fill(spare, page)
		default:
			busy[page] = true
			a.read(page, func(data content, good bool) {
				if !good || spare.faulty {
					busy[page], a.filling = false, nil
					return
				}
				spare.queue.submit(&request{page: page, write: true, data: data, done: func(_ *request, good bool) {
					if busy[page] = false; good {
						a.fill(spare, page+1)
					} else {
						a.markFaulty(spare)
					}
				}})
			})
		}
	})
}
