package memory

import (
	"fmt"
	"runtime"
	"strconv"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"

	"ramswap/internal/kernel/sysfs"
	"ramswap/internal/plumbing/size"
)

// MostNodes is the kernel's limit on NUMA nodes.
const MostNodes = 1024

// Node is one NUMA node. Available is what is free there, or is cache.
type Node struct {
	Number           int
	Total, Available size.Bytes
}

// Nodes lists the host's NUMA nodes. A kernel without NUMA has none.
func Nodes(sys sysfs.Dir) []Node {
	var nodes []Node
	for _, dir := range sys.Glob("devices/system/node/node[0-9]*") {
		number, err := strconv.Atoi(strings.TrimPrefix(dir.Name(), "node"))
		if err != nil {
			continue
		}
		node := Node{Number: number}
		for line := range strings.Lines(dir.Text("meminfo")) {
			var key string
			var kib size.Bytes
			_, _ = fmt.Sscanf(line, "Node %d %s %d", &number, &key, &kib) // any other line counts for nothing
			switch key {
			case "MemTotal:":
				node.Total = kib * size.KiB
			case "MemFree:", "Active(file):", "Inactive(file):":
				node.Available += kib * size.KiB
			}
		}
		nodes = append(nodes, node)
	}
	return nodes
}

// UseNodes has what the kernel allocates for this goroutine come from some nodes in turn while they have room, and
// then from the others. It ties the goroutine to its thread for good, so that the policy ends with it.
func UseNodes(nodes []int) error {
	const preferred, interleaved, wordBits = 1, 3, 64
	var mask [MostNodes / wordBits]uint64
	for _, node := range nodes {
		mask[node/wordBits] |= 1 << (node % wordBits)
	}
	policy := uintptr(preferred)
	if len(nodes) > 1 {
		policy = interleaved
	}
	runtime.LockOSThread()
	// The kernel reads one bit fewer than it is told.
	if _, _, errno := unix.Syscall(unix.SYS_SET_MEMPOLICY, policy, uintptr(unsafe.Pointer(&mask)), MostNodes+1); errno != 0 {
		return fmt.Errorf("choosing the NUMA nodes %v: %w", nodes, errno)
	}
	return nil
}
