package sim

import (
	"slices"

	"ramswap/internal/client/config"
	"ramswap/internal/plumbing/size"
)

// This file has the part of clientHost that adds and removes the kernel's areas under live swap.

// Lab: "grow, mirror, move, unmirror and shrink". An array grows with no copying, and its areas stay on.
func (h *clientHost) Extend(from, to size.Bytes, _ int, _ *config.Area) error {
	s, a := h.swap, h.array
	inTheWay := func(in *part) bool { return in.to > pagesIn(from) }
	switch err := h.call(); {
	case err != nil:
		return err
	case !s.on || a == nil || h.mapsHidden:
		return errNotFound
	case a.filling != nil || slices.ContainsFunc(a.members, func(m *member) bool { return m.queue.size < to }),
		slices.ContainsFunc(s.parts, func(in *part) bool { return in.on && inTheWay(in) }):
		return errBusy
	}
	added := &part{from: pagesIn(from), to: pagesIn(to)}
	a.size, s.parts = max(a.size, to), append(slices.DeleteFunc(s.parts, inTheWay), added)
	h.tables++
	if err := h.call(); err != nil {
		return err
	}
	ended, written := false, false
	h.write(added.from, func(_ uint64, good bool) { ended, written = true, good })
	if h.w.running.until(func() bool { return ended }); !written {
		return errInjected
	}
	for _, q := range h.carriers() {
		h.w.checkOurs(q)
	}
	return h.do(func() { added.on, s.on = true, true })
}

func (h *clientHost) Vacate(below size.Bytes) error {
	s := h.swap
	goes := func(in *part) bool { return in.from < pagesIn(below) }
	switch err := h.call(); {
	case err != nil:
		return err
	case h.mapsHidden:
		return errNotFound
	case !h.fitsBeside(pagesIn(below), 0):
		return errNoRoom
	}
	h.w.checkSwapOff()
	for _, in := range s.parts {
		in.leaving = goes(in)
		defer func() { in.leaving = false }()
	}
	h.w.running.until(func() bool { return h.swapOff(pagesIn(below)) })
	h.tables++
	return h.do(func() { s.parts = slices.DeleteFunc(s.parts, goes) })
}
