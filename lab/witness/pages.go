package main

import (
	"encoding/binary"
	"fmt"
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
	return pages{seed, raw, unsafe.Slice((*uint64)(unsafe.Pointer(&raw[0])), len(raw)/8), marker}, unix.Munlock(raw)
}

// word is never zero, as newer kernels keep all-zero pages without any I/O.
func (p pages) word(page, i int) uint64 {
	if i < len(p.marker) {
		return p.marker[i]
	}
	return (p.seed<<40^uint64(page*wordsPerPage+i))*0x9e3779b97f4a7c15 | 1
}

func (p pages) fill(page int) {
	for i := range wordsPerPage {
		p.words[page*wordsPerPage+i] = p.word(page, i)
	}
}

type outcome int

const (
	intact outcome = iota
	sigbus
	wrong
)

func (p pages) check(page int) (result outcome) {
	defer func() {
		if recover() != nil {
			result = sigbus
		}
	}()
	for i, found := range p.words[page*wordsPerPage:][:wordsPerPage] {
		if found != p.word(page, i) {
			return wrong
		}
	}
	return intact
}

// discard frees the MiB that starts at a page.
func (p pages) discard(page int) error {
	return unix.Madvise(p.raw[page*pageSize:][:pagesPerMiB*pageSize], unix.MADV_DONTNEED)
}
