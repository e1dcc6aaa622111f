package memory

import (
	"bytes"
	"errors"
	"strconv"

	"ramswap/internal/plumbing/size"
)

// Zones is what /proc/zoneinfo says of the free memory that the host's totals hide. MemFree also counts what the low
// zones keep for devices, the zones that the kernel may not use, and the nodes that a bound program may not.
type Zones struct {
	// Usable is the free memory that the kernel's ordinary allocations may take.
	Usable size.Bytes
	// Headroom is the part of it above the high watermarks, which can be taken with no reclaim.
	Headroom size.Bytes
	// NodeLow says that one of several NUMA nodes has fallen well below the mark at which allocations move on to the
	// next, so something is bound to it. NodeDry says that it has no page cache to drop either.
	NodeLow, NodeDry bool
}

// zone and node count in pages.
type zone struct {
	free, boost, min, low, high, managed, cma int64
	// kernelBar and userBar are the pages that are kept from the kernel's allocations, and from programs'.
	kernelBar, userBar int64
	movable            bool
}

type node struct {
	anonymous, file, dirty, high int64
	hasMemory, hasRoom           bool
}

var errZones = errors.New("/proc/zoneinfo names no zone that has memory")

// zoneReader keeps only the zone and the node that it is in, so that it allocates nothing.
type zoneReader struct {
	Zones
	page     size.Bytes
	zone     zone
	node     node
	nodeName []byte
	nodes    int
}

func parseZones(text []byte, page size.Bytes) (Zones, error) {
	r := zoneReader{page: page}
	for line := range bytes.Lines(text) {
		key, rest, _ := bytes.Cut(bytes.TrimPrefix(bytes.TrimSpace(line), []byte("pages ")), []byte(" "))
		switch field := r.field(key); {
		case field != nil:
			*field += count(rest)
		case string(key) == "protection:":
			r.readProtection(rest)
		case string(key) == "Node":
			name, kind, _ := bytes.Cut(rest, []byte(","))
			if r.endZone(); !bytes.Equal(name, r.nodeName) {
				r.endNode()
			}
			r.nodeName, r.zone.movable = name, bytes.HasSuffix(kind, []byte("Movable"))
		}
	}
	r.endZone()
	if r.endNode(); r.nodes == 0 {
		return Zones{}, errZones
	}
	r.NodeLow, r.NodeDry = r.NodeLow && r.nodes > 1, r.NodeDry && r.nodes > 1
	return r.Zones, nil
}

func count(text []byte) int64 {
	number, _ := strconv.ParseUint(string(bytes.Trim(text, " ()")), 10, 36) // anything else counts as none
	return int64(number)
}

func (r *zoneReader) field(key []byte) *int64 {
	switch string(key) {
	case "free":
		return &r.zone.free
	case "boost":
		return &r.zone.boost
	case "min":
		return &r.zone.min
	case "low":
		return &r.zone.low
	case "high":
		return &r.zone.high
	case "managed":
		return &r.zone.managed
	case "nr_free_cma":
		return &r.zone.cma
	case "nr_active_anon", "nr_inactive_anon":
		return &r.node.anonymous
	case "nr_active_file", "nr_inactive_file":
		return &r.node.file
	case "nr_dirty":
		return &r.node.dirty
	}
	return nil
}

// readProtection reads a figure for each zone that an allocation could have used instead: DMA, DMA32, Normal, Movable.
func (r *zoneReader) readProtection(list []byte) {
	const normal = 2
	for i := 0; len(list) > 0; i++ {
		var figure []byte
		figure, list, _ = bytes.Cut(list, []byte(","))
		if r.zone.userBar = max(r.zone.userBar, count(figure)); i <= normal {
			r.zone.kernelBar = r.zone.userBar
		}
	}
}

func (r *zoneReader) endZone() {
	z := r.zone
	if r.zone = (zone{}); z.managed == 0 {
		return
	}
	// The watermarks are shown with the boost, which only asks kswapd for more.
	r.node.hasMemory, r.node.high = true, r.node.high+z.high-z.boost
	r.node.hasRoom = r.node.hasRoom || z.free-z.userBar >= (z.min+z.low)/2-z.boost
	if usable := z.free - z.cma - z.kernelBar; !z.movable {
		r.Usable += size.Bytes(max(usable, 0)) * r.page
		r.Headroom += size.Bytes(max(usable-z.high, 0)) * r.page
	}
}

func (r *zoneReader) endNode() {
	n := r.node
	if r.node = (node{}); !n.hasMemory {
		return
	}
	// A node that is full of huge pages has nothing to swap.
	if r.nodes++; !n.hasRoom && n.anonymous > n.high {
		r.NodeLow, r.NodeDry = true, r.NodeDry || n.file-n.dirty < n.high
	}
}
