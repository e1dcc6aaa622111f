package rdma

import (
	"strconv"

	"ramswap/internal/plumbing/address"
	"ramswap/internal/plumbing/fault"
)

// Manager returns where the port last heard of a subnet manager. It stays so when that dies.
func (p Port) Manager() (lid uint16, serviceLevel byte) {
	number, _ := strconv.ParseUint(p.dir.Text("sm_lid"), 0, 16)
	return uint16(number), byte(p.dir.Number("sm_sl"))
}

// AwaitsManager reports whether an InfiniBand port has a link that no subnet manager has activated.
func (p Port) AwaitsManager() bool {
	return !p.Ethernet && (p.State() == "INIT" || p.State() == "ARMED")
}

// ErrManagerSilent is for an active port. Its connections go on, but it can make no new one.
func (p Port) ErrManagerSilent() *fault.Error {
	return fault.New(fault.NoManager, "port %s is active, but its subnet manager does not answer, so no login or reconnect can work", p).WithFix(runManager)
}

const runManager = "run opensm on one host of the fabric; `doctor` there gives the commands that keep it running"

// ManagementDevice is the port's umad device, which exists only while ib_umad is loaded.
func (p Port) ManagementDevice() (path string, found bool) {
	for _, device := range p.dir.Sub("../../../../infiniband_mad").Glob("umad*") {
		if device.Text("ibdev") == p.Device && device.Number("port") == int64(p.Number) {
			return "/dev/infiniband/" + device.Name(), true
		}
	}
	return "", false
}

// PartitionIndex is a partition's place in the port's table. Like the kernel, it prefers a full membership.
func (p Port) PartitionIndex(partition address.PKey) (index uint16, member bool) {
	for _, entry := range p.dir.Glob("pkeys/*") {
		pkey, err := address.ParsePKey(p.dir.Text("pkeys/" + entry.Name()))
		place, badName := strconv.ParseUint(entry.Name(), 10, 16)
		if err == nil && badName == nil && pkey.SamePartition(partition) && (!member || pkey.Full()) {
			index, member = uint16(place), true
		}
	}
	return index, member
}
