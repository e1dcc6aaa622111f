package memory

import (
	"fmt"
	"runtime"
	"strconv"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"

	"ramswap/internal/sysfs"
)

// MostNodes is the kernel's limit on NUMA nodes.
const MostNodes = 1024

// Nodes lists the host's NUMA nodes. A kernel without NUMA has none.
func Nodes(sys sysfs.Dir) []int {
	var nodes []int
	for _, dir := range sys.Glob("devices/system/node/node[0-9]*") {
		if node, err := strconv.Atoi(strings.TrimPrefix(dir.Name(), "node")); err == nil {
			nodes = append(nodes, node)
		}
	}
	return nodes
}

// PreferNode has what the kernel allocates for this goroutine come from a node while that has room, and then from
// the others. It ties the goroutine to its thread for good, so that the preference ends with it.
func PreferNode(node int) error {
	const preferred, wordBits = 1, 64
	var mask [MostNodes / wordBits]uint64
	mask[node/wordBits] = 1 << (node % wordBits)
	runtime.LockOSThread()
	// The kernel reads one bit fewer than it is told.
	if _, _, errno := unix.Syscall(unix.SYS_SET_MEMPOLICY, preferred, uintptr(unsafe.Pointer(&mask)), MostNodes+1); errno != 0 {
		return fmt.Errorf("preferring NUMA node %d: %w", node, errno)
	}
	return nil
}
