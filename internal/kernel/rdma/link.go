package rdma

import (
	"path/filepath"
	"strconv"
	"strings"

	"ramswap/internal/kernel/sysfs"
)

// Rate is the link's speed and width, such as "56 Gb/sec (4X FDR)".
func (p Port) Rate() string { return p.dir.Text("rate") }

// Node returns the NUMA node that the card is attached to, if the host says.
func (p Port) Node() (node int, known bool) {
	node, err := strconv.Atoi(p.card().Text("numa_node"))
	return node, err == nil && node >= 0
}

// card is the PCI device: for Soft-RoCE, that of its interface.
func (p Port) card() sysfs.Dir {
	if !p.Software() {
		return p.dir.Sub("../../device")
	}
	// A virtio device lies one below its PCI device.
	device, _ := filepath.EvalSymlinks(p.dir.Sub("../../../../net", p.Netdev).Path("device"))
	if strings.HasPrefix(filepath.Base(device), "virtio") {
		return sysfs.Dir(device).Sub("..")
	}
	return p.dir.Sub("../../../../net", p.Netdev, "device")
}

// Errors counts what a bad cable causes, since the card's counters were last reset.
func (p Port) Errors() int64 {
	return p.dir.Number("counters/symbol_error") + p.dir.Number("counters/port_rcv_errors") + p.dir.Number("counters/link_error_recovery")
}

// VirtualFunction reports whether the port is a share of a card, under SR-IOV. A guest sees only the PCI ID of that.
func (p Port) VirtualFunction() bool {
	pci := p.dir.Sub("../../device")
	mellanoxVFs := map[string]bool{
		"0x1002": true, "0x1004": true, "0x1012": true, "0x1014": true, "0x1016": true, "0x1018": true, "0x101a": true, "0x101c": true, "0x101e": true,
	}
	return pci.Sub("physfn").Exists() || pci.Text("vendor") == "0x15b3" && mellanoxVFs[pci.Text("device")]
}

// Discoverable reports whether the port tells the subnet manager that it has SRP targets to list.
func (p Port) Discoverable() bool {
	const deviceManagement = 1 << 19
	capabilities, _ := strconv.ParseUint(p.dir.Text("cap_mask"), 0, 32)
	return capabilities&deviceManagement != 0
}

// CheckLink returns why the port is not active, or nil. On RoCE it asks the interface: the port's own state
// takes a lock that a task stuck on swap may hold, and can make the kernel log a line at every reading.
func (p Port) CheckLink() error {
	// Some virtual interfaces never say more than "unknown".
	state := p.dir.Sub("../../../../net", p.Netdev).Text("operstate")
	if p.Ethernet && (state == "up" || state == "unknown") || !p.Ethernet && p.Active() {
		return nil
	}
	return p.ErrDown()
}

// RoCEVersions reports which of the two an Ethernet port speaks. Its first GIDs are one of each.
func (p Port) RoCEVersions() (v1, v2 bool) {
	types := p.dir.Text("gid_attrs/types/0") + p.dir.Text("gid_attrs/types/1")
	return p.Ethernet && strings.Contains(types, "v1"), p.Ethernet && strings.Contains(types, "v2")
}
