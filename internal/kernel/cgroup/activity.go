package cgroup

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"ramswap/internal/plumbing/size"
)

// Activity is what a group has, and what its paging has cost since it was made.
type Activity struct {
	Usage
	// Memory is all that it has in RAM. Anonymous is the part that could go to swap, and SwapCached is in both places.
	Memory, Anonymous, SwapCached size.Bytes
	// Compressed is the RAM that its pages in zswap take. They count as swapped.
	Compressed size.Bytes
	// Faults counts those that waited for a disk. The refaults count the pages that were reclaimed, and read again.
	Faults, Refaults, FileRefaults int64
	// MemoryWait and IOWait are how long at least one of its tasks waited. Unknown is why they could not be read.
	MemoryWait, IOWait time.Duration
	Unknown            error
}

// Activity fails for a group that has gone, or that has no memory controller.
func (t Tree) Activity(g Group) (Activity, error) {
	dir := t.dir(g)
	stat, badStat := dir.Read("memory.stat")
	current, badCurrent := dir.Read("memory.current")
	swapped, badSwapped := dir.Read("memory.swap.current")
	if err := cmp.Or(badStat, badCurrent, badSwapped); err != nil {
		return Activity{}, err
	}
	memory, badCurrent := strconv.ParseInt(current, 10, 64)
	swap, badSwapped := strconv.ParseInt(swapped, 10, 64)
	a := Activity{
		Usage: usageOf(stat, size.Bytes(swap)), Memory: size.Bytes(memory),
		Anonymous: size.Bytes(field(stat, "anon") + field(stat, "shmem")), SwapCached: size.Bytes(field(stat, "swapcached")),
		Compressed: size.Bytes(field(stat, "zswap")),
		Faults:     field(stat, "pgmajfault"), Refaults: field(stat, "workingset_refault_anon"), FileRefaults: field(stat, "workingset_refault_file"),
	}
	var badMemory, badIO error
	a.MemoryWait, badMemory = t.wait(g, "memory.pressure")
	a.IOWait, badIO = t.wait(g, "io.pressure")
	if a.Unknown = cmp.Or(badMemory, badIO); !strings.Contains(stat, "workingset_refault_anon ") {
		a.Unknown = fmt.Errorf("%s does not count refaults", dir.Path("memory.stat"))
	}
	return a, cmp.Or(badCurrent, badSwapped)
}

func (t Tree) wait(g Group, attribute string) (time.Duration, error) {
	text, err := t.dir(g).Read(attribute)
	if err != nil {
		return 0, err
	}
	line, _, _ := strings.Cut(text, "\n")
	_, total, _ := strings.Cut(line, " total=")
	microseconds, err := strconv.ParseUint(total, 10, 53)
	if err != nil || !strings.HasPrefix(line, "some ") {
		return 0, fmt.Errorf("%s has the unknown line %.100q", t.dir(g).Path(attribute), line)
	}
	return time.Duration(microseconds) * time.Microsecond, nil
}

// Away is the RAM that the group would need to have all its pages back.
func (a Activity) Away() size.Bytes { return max(a.Swap-a.SwapCached-a.Compressed, 0) }

// WaitedSince is how long the group has waited for memory or swap. Memory pressure misses the read of a page that was
// not in the working set. I/O pressure has that, but other I/O too, so it counts only if pages came back, and up to a bound.
func (a Activity) WaitedSince(before Activity, longestReads time.Duration) time.Duration {
	waited := a.MemoryWait - before.MemoryWait
	if a.Refaults > before.Refaults {
		waited = max(waited, min(a.IOWait-before.IOWait, longestReads))
	}
	return max(waited, 0)
}

// Instance tells a group from a later one of the same name, whose counts start from 0.
func (t Tree) Instance(g Group) uint64 { return t.dir(g).Inode() }
