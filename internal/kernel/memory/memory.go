// Package memory reads how much RAM the host has, and sets how much of it stays free.
package memory

import (
	"bytes"
	"errors"
	"os"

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
func Read() (Info, error) { return ReadIn(proc) }

// ReadIn is Read for a procfs that is mounted elsewhere.
func ReadIn(proc sysfs.Dir) (Info, error) {
	text, err := os.ReadFile(proc.Path("meminfo"))
	if err != nil {
		return Info{}, err
	}
	return parse(text)
}

var errMeminfo = errors.New("/proc/meminfo lacks some of the usual lines")

// parse allocates nothing.
func parse(text []byte) (Info, error) {
	var info Info
	found := 0
	for len(text) > 0 { // bytes.Lines would move the caller's buffer to the heap
		var line []byte
		line, text, _ = bytes.Cut(text, []byte{'\n'})
		key, rest := sysfs.NextWord(line)
		if field := info.field(key); field != nil {
			number, _ := sysfs.NextWord(rest)
			if kib, err := sysfs.Decimal(number); err == nil {
				*field = size.Bytes(kib) * size.KiB
				found++
			}
		}
	}
	if found != infoFields {
		return info, errMeminfo
	}
	return info, nil
}

const infoFields = 8

func (i *Info) field(key []byte) *size.Bytes {
	switch string(key) {
	case "MemTotal:":
		return &i.Total
	case "MemFree:":
		return &i.Free
	case "MemAvailable:":
		return &i.Available
	case "SwapCached:":
		return &i.SwapCached
	case "Active(file):":
		return &i.ActiveFile
	case "Inactive(file):":
		return &i.InactiveFile
	case "Dirty:":
		return &i.Dirty
	case "SReclaimable:":
		return &i.ReclaimableSlab
	}
	return nil
}
