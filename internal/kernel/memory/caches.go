package memory

import (
	"strconv"
	"strings"

	"ramswap/internal/plumbing/size"
)

// Compact has the kernel gather the free pages into large blocks.
func Compact() error { return proc.Write("sys/vm/compact_memory", 1) }

// DropCaches frees the clean page cache, and what ShrinkCaches does.
func DropCaches() error { return proc.Write("sys/vm/drop_caches", 3) }

// ShrinkCaches has the kernel's own caches give back what they can. ZFS's is one of them.
func ShrinkCaches() error { return proc.Write("sys/vm/drop_caches", 2) }

// ZFSCache is how much ZFS could give back, none of which Info counts as available.
func ZFSCache() size.Bytes { return shrinkableARC(proc.Text("spl/kstat/zfs/arcstats")) }

// shrinkableARC takes what is clean and unused, down to the least that ZFS keeps.
func shrinkableARC(stats string) size.Bytes {
	values := map[string]size.Bytes{}
	for line := range strings.Lines(stats) {
		if fields := strings.Fields(line); len(fields) == 3 {
			// 56 bits leave room for the sum.
			if value, err := strconv.ParseUint(fields[2], 10, 56); err == nil {
				values[fields[0]] = size.Bytes(value)
			}
		}
	}
	evictable := values["mru_evictable_data"] + values["mru_evictable_metadata"] + values["mfu_evictable_data"] + values["mfu_evictable_metadata"]
	return max(min(evictable, values["size"]-values["c_min"]), 0)
}
