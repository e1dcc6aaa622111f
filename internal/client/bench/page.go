package bench

import (
	"errors"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"ramswap/internal/kernel/cgroup"
	"ramswap/internal/kernel/memory"
	"ramswap/internal/kernel/systemd"
	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/size"
)

// Paging is what came of paging memory out and in, in seconds and in bytes a second.
type Paging struct {
	Write, FaultMedian, FaultP99 float64
	// A sparse fault comes after a pause.
	SparseMedian, SparseP99 float64
}

// idlePause is many times what a CPU needs to choose its deepest idle state, and mostSparse leaves pages for the other faults.
const idlePause, mostSparse = 20 * time.Millisecond, 150

// pageOutPatience is many times what the amount should take.
const pageOutPatience = 15 * time.Second

// ballast is memory whose every page starts with its own number, plus one: the kernel writes no page of zeros.
type ballast struct {
	raw       []byte
	pageBytes int
}

func page(amount size.Bytes, window time.Duration, written func() size.Bytes) (*Paging, error) {
	// In a group of its own nobody else's pages are pushed out, and no limit of the caller's keeps ours in.
	if err := systemd.JoinSlice("system.slice"); err != nil {
		return nil, err
	}
	group := cgroup.Own()
	if err := errors.Join(cgroup.Host.BarCompressedSwap(group), memory.LockProgram()); err != nil {
		return nil, err
	}
	b, err := fill(amount)
	if err != nil {
		return nil, err
	}
	var paging Paging
	if paging.Write, err = b.pageOut(written); err != nil {
		return nil, err
	}
	// Pages that have been written stay cached until something reclaims them.
	for start := time.Now(); len(b.absent()) < b.pages()*9/10 && time.Since(start) < window; {
		cgroup.Host.Reclaim(group, amount)
	}
	sparse, err := b.fault(window, idlePause, mostSparse)
	if err != nil {
		return nil, err
	}
	faults, err := b.fault(2*window, 0, b.pages())
	if err != nil {
		return nil, err
	}
	paging.SparseMedian, paging.SparseP99 = quantile(sparse, 50), quantile(sparse, 99)
	paging.FaultMedian, paging.FaultP99 = quantile(faults, 50), quantile(faults, 99)
	return &paging, nil
}

func fill(amount size.Bytes) (ballast, error) {
	raw, err := unix.Mmap(-1, 0, int(amount), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		return ballast{}, err
	}
	// Huge pages cost the CPU least, so that the link is what is measured.
	_ = unix.Madvise(raw, unix.MADV_HUGEPAGE) // a host may have none
	if err := unix.Munlock(raw); err != nil {
		return ballast{}, err
	}
	b := ballast{raw, int(memory.PageSize())}
	for page := range b.pages() {
		*b.stamp(page) = uint64(page) + 1
	}
	return b, nil
}

func (b ballast) pages() int { return len(b.raw) / b.pageBytes }

func (b ballast) stamp(page int) *uint64 { return (*uint64)(unsafe.Pointer(&b.raw[page*b.pageBytes])) }

// pageOut returns the rate up to the last write that finished. The kernel may keep a few pages back.
func (b ballast) pageOut(written func() size.Bytes) (float64, error) {
	const look, quiet = 200 * time.Microsecond, time.Second
	amount, before, start := size.Bytes(len(b.raw)), written(), time.Now()
	if err := unix.Madvise(b.raw, unix.MADV_PAGEOUT); err != nil {
		return 0, err
	}
	done, doneAt := written()-before, time.Now()
	for done < amount && time.Since(start) < pageOutPatience && (done < amount/2 || time.Since(doneAt) < quiet) {
		time.Sleep(max(look, time.Since(start)/100))
		if now := written() - before; now != done {
			done, doneAt = now, time.Now()
		}
	}
	if done < amount/2 {
		return 0, fault.New(fault.Failed, "the kernel wrote only %s of the %s that it was asked to page out", done, amount).
			WithFix("check that system.slice has no MemorySwapMax, and see `ramswap-client doctor`")
	}
	return float64(done) / doneAt.Sub(start).Seconds(), nil
}

// cached says for some pages, from the first on, whether touching them would do without the disk.
func (b ballast) cached(first, count int) []bool {
	states := make([]byte, count)
	// It fails only for memory that is not mapped.
	_, _, _ = unix.Syscall(unix.SYS_MINCORE, uintptr(unsafe.Pointer(b.stamp(first))), uintptr(count*b.pageBytes), uintptr(unsafe.Pointer(&states[0])))
	cached := make([]bool, count)
	for i, state := range states {
		cached[i] = state&1 == 1
	}
	return cached
}

func (b ballast) absent() (pages []int) {
	for page, cached := range b.cached(0, b.pages()) {
		if !cached {
			pages = append(pages, page)
		}
	}
	return pages
}

// fault times touches that wait for the disk. Their order is random, so the kernel reads no further than each.
func (b ballast) fault(window, pause time.Duration, most int) (times []time.Duration, err error) {
	defer func(previous bool) {
		if debug.SetPanicOnFault(previous); recover() != nil {
			err = fault.New(fault.PagesLost, "a page that was swapped out could not be read back").WithFix("see `ramswap-client status`")
		}
	}(debug.SetPanicOnFault(true))
	pages, start := b.absent(), time.Now()
	rand.Shuffle(len(pages), func(i, j int) { pages[i], pages[j] = pages[j], pages[i] })
	for _, page := range pages {
		if slices.Contains(b.cached(page, 1), true) {
			continue
		}
		time.Sleep(pause)
		began := time.Now()
		if *b.stamp(page) != uint64(page)+1 {
			return nil, fault.New(fault.PagesLost, "a page came back from the swap changed").
				WithFix("run `ramswap-client down --force`, and find out who else writes to this disk")
		}
		if times = append(times, time.Since(began)); time.Since(start) > window || len(times) == most {
			break
		}
	}
	if len(times) == 0 {
		return nil, fault.New(fault.Failed, "the kernel kept all the test's pages in memory").WithFix("try again")
	}
	return times, nil
}
