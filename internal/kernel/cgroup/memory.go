package cgroup

import (
	"errors"
	"fmt"
	"math"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"ramswap/internal/kernel/sysfs"
	"ramswap/internal/plumbing/size"
)

// set writes an attribute, if the group is still there.
func (t Tree) set(g Group, name string, value any) error {
	if err := t.dir(g).Write(name, value); err != nil && t.dir(g).Exists() {
		return err
	}
	return nil
}

// LimitSwap sets memory.swap.max. The largest number means no limit.
func (t Tree) LimitSwap(g Group, limit uint64) error {
	if limit == math.MaxUint64 {
		return t.set(g, "memory.swap.max", "max")
	}
	return t.set(g, "memory.swap.max", limit)
}

// BarCompressedSwap keeps a group's pages out of zswap, on a kernel that has it.
func (t Tree) BarCompressedSwap(g Group) error {
	if !t.dir(g).Sub(ZswapMax).Exists() {
		return nil
	}
	return t.set(g, ZswapMax, 0)
}

// Reclaim takes up to so much memory from a group.
func (t Tree) Reclaim(g Group, amount size.Bytes) {
	_ = t.dir(g).Write("memory.reclaim", int64(amount)) // it fails if it got less
}

// ErrLittleToReclaim means that the kernel found less than it was asked for.
var ErrLittleToReclaim = unix.EAGAIN

// PageOut is Reclaim that spares the page cache, on a kernel that can be told to. Linux 6.1 cannot.
func (t Tree) PageOut(g Group, amount size.Bytes) error {
	err := t.dir(g).Write("memory.reclaim", fmt.Sprintf("%d swappiness=200", amount))
	if errors.Is(err, unix.EINVAL) {
		return t.dir(g).Write("memory.reclaim", int64(amount))
	}
	return err
}

// OpenReclaim opens the file that reclaims, host-wide, as many bytes as are written to it.
func (t Tree) OpenReclaim() (sysfs.Attribute, error) {
	return sysfs.Dir(t).Open("memory.reclaim", os.O_WRONLY)
}

// Usage is the memory of a group and of all below it.
type Usage struct {
	// Own is what only swap could free, or nothing: anonymous and shared memory, and the kernel's.
	Own   size.Bytes
	Cache size.Bytes
	Swap  size.Bytes
}

// Usage is not known for a group that has gone, or that has no memory controller.
func (t Tree) Usage(g Group) (usage Usage, known bool) {
	stat := t.dir(g).Text("memory.stat")
	return usageOf(stat, size.Bytes(t.dir(g).Number("memory.swap.current"))), stat != ""
}

func usageOf(stat string, swap size.Bytes) Usage {
	return Usage{
		Own:   size.Bytes(field(stat, "anon") + field(stat, "shmem") + field(stat, "kernel")),
		Cache: size.Bytes(field(stat, "file") - field(stat, "shmem")),
		Swap:  swap,
	}
}

// Swapping lists the units that have pages in swap.
func (t Tree) Swapping() []Group {
	return t.Units(func(g Group) bool { return !g.isSlice() && t.dir(g).Number("memory.swap.current") > 0 })
}

// HasSwapped also asks the group's processes, as what they allocated before they entered it is charged to another.
func (t Tree) HasSwapped(g Group, proc sysfs.Dir) bool {
	swapped := t.dir(g).Number("memory.swap.current") > 0
	ask := func(g Group) bool {
		for pid := range strings.FieldsSeq(t.dir(g).Text("cgroup.procs")) {
			_, rest, _ := strings.Cut(proc.Sub(pid).Text("status"), "\nVmSwap:")
			swapped = swapped || rest != "" && !strings.HasPrefix(strings.TrimSpace(rest), "0 ")
		}
		return !swapped
	}
	if ask(g) {
		t.walk(g, ask)
	}
	return swapped
}

// Overflow finds the group that would be furthest past its memory limit with all its pages back from swap.
func (t Tree) Overflow() (worst Group, excess size.Bytes) {
	for g, over := range t.Overflows() {
		if over > excess || over == excess && g < worst {
			worst, excess = g, over
		}
	}
	return worst, excess
}

// Overflows has each such group, and by how much.
func (t Tree) Overflows() map[Group]size.Bytes {
	overflows := map[Group]size.Bytes{}
	t.walk("", func(g Group) bool {
		dir := t.dir(g)
		swapped, limit := dir.Number("memory.swap.current"), dir.Number("memory.max")
		if limit == int64(Unreachable) {
			limit = dir.Number("memory.high")
		}
		if limit > 0 && swapped > 0 {
			stat := dir.Text("memory.stat")
			// The field "anon" would leave out the pages that have been unmapped for swap, but are still in RAM.
			resident := field(stat, "active_anon") + field(stat, "inactive_anon") + field(stat, "unevictable") + field(stat, "kernel")
			// Compressed pages count as the kernel's, and give that room back.
			if need := resident + swapped - field(stat, "swapcached") - field(stat, "zswap"); need > limit {
				overflows[g] = size.Bytes(need - limit)
			}
		}
		return swapped > 0
	})
	return overflows
}

func field(stat, name string) int64 {
	_, rest, _ := strings.Cut("\n"+stat, "\n"+name+" ")
	value, _, _ := strings.Cut(rest, "\n")
	number, _ := strconv.ParseInt(value, 10, 64)
	return number
}

// Unreachable is a memory.max that no host reaches and no admin sets, so it can be told from a later change.
const Unreachable size.Bytes = 1<<50 + 1<<30

// Limit is a group's memory.max, which is 0 if it has none, and its memory.high.
type Limit struct {
	Group Group      `json:"group"`
	Max   size.Bytes `json:"max"`
	High  string     `json:"high"`
}

// Lowest is where the group begins to swap, or 0 if it has neither limit.
func (l Limit) Lowest() size.Bytes {
	high, err := strconv.ParseInt(l.High, 10, 64)
	if err != nil || l.Max > 0 && l.Max < size.Bytes(high) {
		return l.Max
	}
	return size.Bytes(high)
}

func (t Tree) usesSwap(g Group) bool {
	return t.dir(g).Text("memory.swap.max") != "0" || t.dir(g).Number("memory.swap.current") > 0
}

// Limit leaves out a memory.max that swap has no bearing on. It is not known for a group that has gone.
func (t Tree) Limit(g Group) (limit Limit, known bool) {
	limit = Limit{g, size.Bytes(t.dir(g).Number("memory.max")), t.dir(g).Text("memory.high")}
	if limit.Max > 0 && limit.Max != Unreachable && !t.usesSwap(g) {
		limit.Max = 0
	}
	return limit, limit.High != ""
}

// Limits lists the groups that swap when they reach a limit of their own.
func (t Tree) Limits() []Limit {
	var limits []Limit
	t.walk("", func(g Group) bool {
		if !t.usesSwap(g) {
			return false
		}
		limit, known := t.Limit(g)
		if known && limit.Lowest() > 0 {
			limits = append(limits, limit)
		}
		return known
	})
	return limits
}

// SetHigh sets the limit that slows a group down.
func (t Tree) SetHigh(g Group, high string) error { return t.set(g, "memory.high", high) }

// SetMax sets the limit that kills. A group that cannot shrink to it is OOM-killed at once.
func (t Tree) SetMax(g Group, limit size.Bytes) error { return t.set(g, "memory.max", int64(limit)) }

// Current is all the memory that counts against a group's limits.
func (t Tree) Current(g Group) size.Bytes { return size.Bytes(t.dir(g).Number("memory.current")) }

// Shrink reclaims what a group has over a limit. It may wait for swap.
func (t Tree) Shrink(g Group, limit size.Bytes) {
	if over := t.Current(g) - limit; over > 0 {
		t.Reclaim(g, over+size.MiB)
	}
}

// Fits reports whether a group could be given a memory.max with no harm. Pages that are on their way to swap
// cannot be reclaimed yet, and the OOM killer does not wait for them.
func (t Tree) Fits(g Group, limit size.Bytes) bool {
	return t.Current(g) <= limit && size.Bytes(field(t.dir(g).Text("memory.stat"), "file_writeback")) <= limit/4
}
