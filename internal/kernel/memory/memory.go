// Package memory reads how much RAM the host has, and sets how much of it stays free.
package memory

import (
	"fmt"
	"os"
	"strconv"
	"strings"

	"ramswap/internal/kernel/sysfs"
	"ramswap/internal/plumbing/size"
)

const proc sysfs.Dir = "/proc"

// Info is what ramswap needs of /proc/meminfo.
type Info struct {
	Total, Free, Available, SwapCached               size.Bytes
	ActiveFile, InactiveFile, Dirty, ReclaimableSlab size.Bytes
}

// CleanCache is the page cache that can be dropped without any I/O.
func (i Info) CleanCache() size.Bytes { return max(i.ActiveFile+i.InactiveFile-i.Dirty, 0) }

// Spare is what can be allocated with no reclaim at all, or somewhat less. It can be negative.
func (i Info) Spare() size.Bytes {
	return i.Available - i.ActiveFile - i.InactiveFile - i.ReclaimableSlab
}

// PageSize is this host's page size.
func PageSize() size.Bytes { return size.Bytes(os.Getpagesize()) }

// Read returns the figures of this moment.
func Read() (Info, error) {
	text, err := proc.Read("meminfo")
	if err != nil {
		return Info{}, err
	}
	return parse(text)
}

func parse(text string) (Info, error) {
	var info Info
	wanted := map[string]*size.Bytes{
		"MemTotal": &info.Total, "MemFree": &info.Free, "MemAvailable": &info.Available, "SwapCached": &info.SwapCached,
		"Active(file)": &info.ActiveFile, "Inactive(file)": &info.InactiveFile, "Dirty": &info.Dirty,
		"SReclaimable": &info.ReclaimableSlab,
	}
	for line := range strings.Lines(text) {
		key, rest, _ := strings.Cut(line, ":")
		if field := wanted[key]; field != nil {
			kib, err := strconv.ParseInt(strings.Trim(rest, " kB\n"), 10, 64)
			if err != nil {
				return info, fmt.Errorf("/proc/meminfo: %w", err)
			}
			*field = size.Bytes(kib) * size.KiB
			delete(wanted, key)
		}
	}
	if len(wanted) > 0 {
		return info, fmt.Errorf("/proc/meminfo lacks %d of the usual lines", len(wanted))
	}
	return info, nil
}
