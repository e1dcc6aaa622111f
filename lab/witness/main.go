// Command witness fills memory with pages that it can recognise, and checks them on each SIGUSR1.
// It reports in the kernel log, which reaches the console even when ssh hangs.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"runtime/debug"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	wordsPerPage = 4096 / 8
	pagesPerMiB  = 256
)

// word is never zero, as newer kernels keep all-zero pages without any I/O.
func word(seed uint64, page, i int) uint64 {
	return (seed<<40^uint64(page*wordsPerPage+i))*0x9e3779b97f4a7c15 | 1
}

type outcome int

const (
	intact outcome = iota
	sigbus
	wrong
)

func checkPage(memory []uint64, seed uint64, page int) (result outcome) {
	defer func() {
		if recover() != nil {
			result = sigbus
		}
	}()
	for i, found := range memory[page*wordsPerPage:][:wordsPerPage] {
		if found != word(seed, page, i) {
			return wrong
		}
	}
	return intact
}

// allocate locks the witness itself in memory, so that only its test pages can be lost.
func allocate(pages int) ([]uint64, error) {
	if err := unix.Mlockall(unix.MCL_CURRENT | unix.MCL_FUTURE | unix.MCL_ONFAULT); err != nil {
		return nil, err
	}
	raw, err := unix.Mmap(-1, 0, pages*4096, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON|unix.MAP_NORESERVE)
	if err != nil {
		return nil, err
	}
	return unsafe.Slice((*uint64)(unsafe.Pointer(&raw[0])), len(raw)/8), unix.Munlock(raw)
}

func main() {
	mebibytes := flag.Int("mib", 64, "how much to fill")
	seed := flag.Uint64("seed", 1, "makes this run's pages, and its reports, its own")
	flag.Parse()
	kernelLog, err := os.OpenFile("/dev/kmsg", os.O_WRONLY, 0)
	if err != nil {
		log.Fatal(err)
	}
	say := func(format string, args ...any) {
		_, _ = fmt.Fprintf(kernelLog, "<3>witness %d: %s\n", *seed, fmt.Sprintf(format, args...))
	}
	requests := make(chan os.Signal, 1)
	signal.Notify(requests, unix.SIGUSR1)
	pages := *mebibytes * pagesPerMiB
	memory, err := allocate(pages)
	if err != nil {
		log.Fatal(err)
	}

	for page := range pages {
		for i := range wordsPerPage {
			memory[page*wordsPerPage+i] = word(*seed, page, i)
		}
		if done := page + 1; done%(32*pagesPerMiB) == 0 || done == pages {
			say("filled %d MiB", done/pagesPerMiB)
		}
	}
	debug.SetPanicOnFault(true)
	for round := 1; ; round++ {
		<-requests
		var counts [3]int
		for page := range pages {
			counts[checkPage(memory, *seed, page)]++
		}
		say("check %d: intact=%d sigbus=%d wrong=%d.", round, counts[intact], counts[sigbus], counts[wrong])
	}
}
