package main

import (
	"encoding/binary"
	"fmt"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	pageSize     = 4096
	wordsPerPage = pageSize / 8
	pagesPerMiB  = 256
)

// pages is memory in which each word follows from its place and a seed.
type pages struct {
	seed  uint64
	raw   []byte
	words []uint64
	// marker starts each page, as text that a search of a disk can find.
	marker [2]uint64
	// blankWords end each page, so that it can be compressed.
	blankWords int
}

// allocate locks the witness itself in memory, so that only its test pages can be lost.
func allocate(count int, seed uint64) (pages, error) {
	if err := unix.Mlockall(unix.MCL_CURRENT | unix.MCL_FUTURE | unix.MCL_ONFAULT); err != nil {
		return pages{}, err
	}
	raw, err := unix.Mmap(-1, 0, count*pageSize, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON|unix.MAP_NORESERVE)
	if err != nil {
		return pages{}, err
	}
	text := fmt.Appendf(nil, "witness:%08x", seed)
	marker := [2]uint64{binary.NativeEndian.Uint64(text), binary.NativeEndian.Uint64(text[8:])}
	return pages{seed, raw, unsafe.Slice((*uint64)(unsafe.Pointer(&raw[0])), len(raw)/8), marker, 0}, unix.Munlock(raw)
}

// stride is odd, so no two places have the same word.
const stride = 0x9e3779b97f4a7c15

// body returns the words of a page after its marker, and what the first must be. Each further one is a stride more.
func (p *pages) body(page int) (words []uint64, first uint64) {
	start := page*wordsPerPage + len(p.marker)
	return p.words[start : (page+1)*wordsPerPage-p.blankWords], (p.seed<<40 + uint64(start)) * stride
}

func (p *pages) head(page int) *[2]uint64 { return (*[2]uint64)(p.words[page*wordsPerPage:]) }

// fill leaves no page all zeros, which newer kernels would keep without any I/O.
func (p *pages) fill(page int) {
	*p.head(page) = p.marker
	words, next := p.body(page)
	for i := range words {
		words[i], next = next, next+stride
	}
}

type outcome int

const (
	intact outcome = iota
	sigbus
	wrong
)

func (p *pages) check(page int) (result outcome) {
	defer func() {
		if recover() != nil {
			result = sigbus
		}
	}()
	if *p.head(page) != p.marker {
		return wrong
	}
	words, next := p.body(page)
	for _, found := range words {
		if found != next {
			return wrong
		}
		next += stride
	}
	if slices.ContainsFunc(p.words[(page+1)*wordsPerPage-p.blankWords:][:p.blankWords], func(word uint64) bool { return word != 0 }) {
		return wrong
	}
	return intact
}

// discard frees the MiB that starts at a page.
func (p *pages) discard(page int) error {
	return unix.Madvise(p.raw[page*pageSize:][:pagesPerMiB*pageSize], unix.MADV_DONTNEED)
}
