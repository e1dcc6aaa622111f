// Package bench measures live swap without harming it. It opens the device only for reading,
// and the only writes are the kernel's, of pages that this process owns.
package bench

import (
	"slices"
	"time"

	"ramswap/internal/client/area"
	"ramswap/internal/kernel/memory"
	"ramswap/internal/kernel/swap"
	"ramswap/internal/plumbing/size"
)

// Figures are in seconds, and in bytes a second.
type Figures struct {
	// Read is for large reads, and PageRead is the median time of a read of one page.
	Read, PageRead float64
	// BusiestCPU is the share of its time that one CPU worked during the large reads.
	BusiestCPU float64
	// Paging is nil if Unpaged says why.
	Paging  *Paging
	Unpaged Obstacle
	// Cipher is nil if NoCipher says why.
	Cipher   *Cipher
	NoCipher string
}

// Measure takes about seven windows. It changes this process for good, and can get stuck with the swap,
// so it belongs in a process of its own.
func Measure(s area.Snapshot, window time.Duration) (Figures, error) {
	figures, err := readDirectly(s.Stack.Head.Node, min(s.Swap.Size, s.Stack.Head.Size), window)
	if err != nil {
		return figures, err
	}
	if figures.Cipher, err = timeCipher(window / 6); err != nil {
		figures.NoCipher = "the kernel does not let programs use its cipher, as the module algif_skcipher would: " + err.Error()
	}
	areas, err := swap.List()
	if err != nil {
		return figures, err
	}
	info, err := memory.Read()
	if err != nil {
		return figures, err
	}
	for _, own := range s.Stack.AreasAmong(areas) {
		areas = slices.DeleteFunc(areas, func(other swap.Area) bool { return other == own })
	}
	amount, obstacle := amountToPage(s.Swap, areas, info.Available, size.Bytes(figures.Read*window.Seconds()))
	if figures.Unpaged = obstacle; amount > 0 {
		figures.Paging, err = page(amount, window, writtenTo(s))
	}
	return figures, err
}

// writtenTo returns a count of the bytes that every whole copy has taken since now.
func writtenTo(s area.Snapshot) func() size.Bytes {
	var counts []func() size.Bytes
	atFirst := s.Stack.Traffic().Written
	for _, copied := range s.Stack.WholePaths() {
		disks := copied.Session.Disks()
		written := func() (sum size.Bytes) {
			for _, disk := range disks {
				sum += disk.Written()
			}
			return sum
		}
		before := written()
		counts = append(counts, func() size.Bytes { return written() - before })
	}
	return func() size.Bytes {
		least := size.Largest
		if len(counts) == 0 { // only a local copy is whole
			return s.Stack.Traffic().Written - atFirst
		}
		for _, count := range counts {
			least = min(least, count())
		}
		return least
	}
}

// quantile sorts the times.
func quantile(times []time.Duration, percent int) float64 {
	slices.Sort(times)
	return times[len(times)*percent/100].Seconds()
}
