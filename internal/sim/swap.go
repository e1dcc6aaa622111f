package sim

import (
	"slices"
	"strconv"
	"time"

	"ramswap/internal/plumbing/size"
)

// pages bounds a swap's array, which each shrink makes longer.
const pages = 256

// part is one of the kernel's areas, from its header to the page before to.
type part struct {
	from, to    int
	on, leaving bool
}

// swap is the areas, and the program that has pages in them.
type swap struct {
	// on is set while any part is.
	on       bool
	parts    []*part
	priority int
	// instance numbers the swapon.
	instance uint64
	// stored has the version of each page that is in swap, and 0 for the others.
	stored [pages]uint64
	busy   [pages]bool
	// leaving counts the swapoffs that are under way. They keep new pages out.
	leaving int
	// paging says that the program is at work, and short that the host has no memory free, since when.
	paging  bool
	shortAt time.Duration
	// lost counts the pages that gave SIGBUS.
	lost int
}

func (s *swap) used() (count int) {
	for _, version := range s.stored {
		if version != 0 {
			count++
		}
	}
	return count
}

// top returns the queue under the swap, if there is no array.
func (c *client) top() *queue {
	if c.hasHead {
		return c.queues[1]
	}
	return c.queues[0]
}

func (c *client) hasTop() bool { return c.hasHead || c.queues[0] != nil }

func (c *client) write(page int, done func(version uint64, good bool)) {
	data := content{version: c.w.serial()}
	end := func(good bool) {
		c.swap.busy[page] = false
		done(data.version, good)
	}
	if c.swap.busy[page] = true; c.array != nil {
		c.array.write(page, data, end)
	} else {
		c.top().submit(&request{page: page, write: true, data: data, done: func(_ *request, good bool) { end(good) }})
	}
}

// Lab: "crash: the target stays away". A write that fails leaves the page in memory, and a read that fails loses it.
func (c *client) swapOut(page int) {
	s := c.swap
	c.write(page, func(version uint64, good bool) {
		if good {
			s.stored[page] = version
		}
	})
}

func (c *client) swapIn(page int) {
	s := c.swap
	end := func(data content, good bool) {
		if !good {
			s.lost++
		} else if data.version != s.stored[page] && c.swap == s {
			c.w.violate("page %d came back as version %d, and was written as %d", page, data.version, s.stored[page])
		}
		s.busy[page], s.stored[page] = false, 0
	}
	if s.busy[page] = true; c.array != nil {
		c.array.read(page, end)
	} else {
		c.top().submit(&request{page: page, done: func(r *request, good bool) { end(r.data, good) }})
	}
}

// page goes on for ever.
func (c *client) page() {
	w, s := c.w, c.swap
	for range 1 + w.random.IntN(3) {
		if !s.on {
			break
		}
		in := s.parts[w.random.IntN(len(s.parts))]
		switch page := in.from + w.random.IntN(in.to-in.from); {
		case !in.on || in.leaving || page == in.from || !s.paging || s.busy[page] || s.leaving > 0:
		case s.stored[page] == 0:
			c.swapOut(page)
		case w.oneIn(2):
			c.swapIn(page)
		}
	}
	w.after(w.between(100*time.Millisecond, 3*time.Second), c.page)
}

// swapOff reports whether the parts that begin below a page are off, and otherwise reads more of them back.
// Lab: "shutdown: tmpfs pages on a lost target". It waits for a stall, and succeeds on a failed queue.
func (c *client) swapOff(below int) bool {
	s, done := c.swap, true
	for _, in := range s.parts {
		if in.on && in.from < below {
			empty := true
			for page := in.from + 1; page < in.to; page++ {
				if s.stored[page] != 0 && !s.busy[page] {
					c.swapIn(page)
				}
				empty = empty && !s.busy[page]
			}
			in.on, done = !empty, done && empty
		}
	}
	if s.on && !slices.ContainsFunc(s.parts, func(in *part) bool { return in.on }) {
		c.w.trace("kernel: the swap is off")
		s.on = false
	}
	return done
}

// length is that of the parts that are on.
func (s *swap) length() (length size.Bytes) {
	for _, in := range s.parts {
		if in.on {
			length += size.Bytes(in.to-in.from) * pageSize
		}
	}
	return length
}

// fits is false if the pages would come back to a host that has no room for them.
func (c *client) fits() bool { return c.swap.shortAt == 0 || c.swap.used() == 0 }

// fitsBeside is fits for the parts below a page, whose pages may also go to the others and to some extra swap.
func (c *client) fitsBeside(below int, extra size.Bytes) bool {
	room := pagesIn(extra) - 1
	for _, in := range c.swap.parts {
		if in.on && in.from >= below {
			room = in.to - in.from - 1
		}
	}
	return c.fits() || c.swap.used() <= room
}

// device is that of the first part that is on.
func (s *swap) device() string {
	for _, in := range s.parts {
		if in.on {
			return "/dev/dm-" + strconv.Itoa(in.from)
		}
	}
	return ""
}
