package protect

import (
	"encoding/binary"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"ramswap/internal/client/realtime"
	"ramswap/internal/kernel/cgroup"
	"ramswap/internal/kernel/sysfs"
)

// widestRecall bounds the pages of one mapping that are searched, as a program may reserve terabytes.
const widestRecall = 1 << 22

// recallForEver brings back the swapped pages of the groups that it is sent. It may wait for swap, but only inside a
// system call, where that stops no other goroutine.
func (g *Guard) recallForEver(requests <-chan []cgroup.Group) {
	var lastGroups []cgroup.Group
	var lastCount string
	for groups := range requests {
		count := g.swapOuts()
		if count == lastCount && slices.Equal(groups, lastGroups) {
			continue
		}
		if g.recallGroups(groups) {
			lastGroups, lastCount = groups, count
		}
	}
}

// swapOuts changes whenever a page leaves for swap or zswap.
func (g *Guard) swapOuts() (counters string) {
	for line := range strings.Lines(g.proc.Text("vmstat")) {
		if strings.Contains(line, "swpout") {
			counters += line
		}
	}
	return counters
}

// recallGroups gives up at a stall, when memory is dear and no page would come.
func (g *Guard) recallGroups(groups []cgroup.Group) (finished bool) {
	pace := realtime.NewPace()
	for _, group := range groups {
		for _, pid := range g.cgroups.Processes(group) {
			pace()
			dir := g.proc.Sub(strconv.Itoa(pid))
			if _, rest, found := strings.Cut(dir.Text("status"), "\nVmSwap:"); !found || isZero(rest) {
				continue
			}
			for _, mapping := range swappedMappings(dir.Text("smaps")) {
				if g.stalled() {
					return false
				}
				// A read is the one way that also serves a program's data segment, which MADV_WILLNEED takes for a file.
				for _, address := range swappedPages(dir, mapping) {
					pace()
					touch(pid, address)
				}
			}
		}
	}
	return true
}

func isZero(amount string) bool { return strings.HasPrefix(strings.TrimSpace(amount), "0 ") }

type mapping struct{ start, end uint64 }

// swappedMappings lists the readable mappings in a process's smaps that have pages in swap.
func swappedMappings(smaps string) []mapping {
	var mappings []mapping
	var header string
	for line := range strings.Lines(smaps) {
		key, rest, _ := strings.Cut(line, " ")
		if !strings.HasSuffix(key, ":") {
			header = line
		} else if key == "Swap:" && !isZero(rest) {
			var m mapping
			if _, err := fmt.Sscanf(header, "%x-%x r", &m.start, &m.end); err == nil && m.start < m.end {
				mappings = append(mappings, m)
			}
		}
	}
	return mappings
}

// swappedPages lists the addresses in a mapping that are in swap.
func swappedPages(process sysfs.Dir, m mapping) []uint64 {
	const entrySize, swapped = 8, 1 << 62
	pagemap, err := os.Open(process.Path("pagemap"))
	if err != nil {
		return nil
	}
	defer pagemap.Close()
	var addresses []uint64
	pageSize, buffer := uint64(os.Getpagesize()), make([]byte, 1024*entrySize)
	end := min(m.end/pageSize, m.start/pageSize+widestRecall)
	for page := m.start / pageSize; page < end; {
		length, _ := pagemap.ReadAt(buffer[:min(uint64(len(buffer)), (end-page)*entrySize)], int64(page*entrySize))
		if length < entrySize {
			break // the process has ended
		}
		for entries := buffer[:length]; len(entries) >= entrySize; entries, page = entries[entrySize:], page+1 {
			if binary.NativeEndian.Uint64(entries)&swapped != 0 {
				addresses = append(addresses, page*pageSize)
			}
		}
	}
	return addresses
}

// touch reads one byte of another process. If the page is lost, only the read fails.
func touch(pid int, address uint64) {
	var discarded byte
	_, _ = unix.ProcessVMReadv(pid, []unix.Iovec{{Base: &discarded, Len: 1}}, []unix.RemoteIovec{{Base: uintptr(address), Len: 1}}, 0)
}
