package bench

import (
	"fmt"

	"ramswap/internal/client/area"
	"ramswap/internal/kernel/rdma"
	"ramswap/internal/kernel/srp"
	"ramswap/internal/kernel/sysfs"
	"ramswap/internal/plumbing/size"
)

// Route is what lies between a swap and its target, as far as this host can see.
type Route struct {
	Wire                          rdma.Wire
	Slot, BestSlot                rdma.Slot
	Software, Ethernet, Encrypted bool
	LargestCommand                size.Bytes
	Depth                         int
}

// RouteOf describes a mirror by its first whole copy.
func RouteOf(s area.Snapshot) Route {
	route := Route{Encrypted: s.Stack.Encrypted()}
	if copies := s.Stack.WholePaths(); len(copies) > 0 {
		route.LargestCommand, route.Depth = copies[0].Disk.LargestCommand(), copies[0].Disk.Depth()
		if port, here := rdma.Find(rdma.Ports(sysfs.Sys), copies[0].Session.LocalPort()); here {
			route.Wire, route.Software, route.Ethernet = port.Wire(), port.Software(), port.Ethernet
			route.Slot, route.BestSlot = port.Slot()
		}
	}
	return route
}

// Limit is the likely reason that a swap is no faster. Kind is a stable word.
type Limit struct{ Kind, Reason, Fix string }

// Blame names it. A rate counts as reached at 70%, since headers and the gaps between commands take the rest.
func (r Route) Blame(f Figures) Limit {
	const reached, busy, usualLanes = 0.7, 0.85, 4
	atWire := r.Wire.BytesPerSecond > 0 && f.Read >= reached*r.Wire.BytesPerSecond
	slot := r.Slot.BytesPerSecond()
	switch {
	case atWire && !r.Ethernet && r.Wire.Lanes < usualLanes:
		return Limit{"link-width", fmt.Sprintf("the link has come up on %d of the usual %d lanes", r.Wire.Lanes, usualLanes),
			"reseat or replace the cable, and look at the switch port's width"}
	case atWire:
		return Limit{"link", "the reads fill the link", "only a faster link, or a second target on another port, gives more"}
	case slot > 0 && f.Read >= reached*slot && r.Slot != r.BestSlot:
		return Limit{"pcie", fmt.Sprintf("the card runs %s, and could run %s", r.Slot, r.BestSlot), "move it to a slot that has those lanes and that speed"}
	case slot > 0 && f.Read >= reached*slot:
		return Limit{"pcie", fmt.Sprintf("the reads fill the card's PCIe link, %s, which is all that it has", r.Slot), "only a newer card gives more"}
	case r.LargestCommand < srp.UsualCommand/2 || r.Depth < readers:
		return Limit{"settings", fmt.Sprintf("the disk takes commands of up to %s, %d at a time", r.LargestCommand, r.Depth),
			"remove max_sect, sg_tablesize and max_cmd_per_lun from the target's section, then run `ramswap-client down` and `up`"}
	case r.Software:
		return Limit{"cpu", "Soft-RoCE has the CPUs of both hosts do a card's work", "raise the interface's MTU to 4200 on both, or use RDMA cards"}
	case f.BusiestCPU >= busy && r.Encrypted:
		return Limit{"cpu", fmt.Sprintf("a CPU was %.0f%% busy, and the pages are encrypted", 100*f.BusiestCPU),
			"`cryptsetup benchmark` gives the cipher's speed; check that the firmware has AES instructions on"}
	case f.BusiestCPU >= busy:
		return Limit{"cpu", fmt.Sprintf("a CPU was %.0f%% busy", 100*f.BusiestCPU), "try again on an idle host; else set the performance governor, or raise ch_count"}
	}
	return Limit{"target", "nothing on this host was at its limit, which leaves the target and the switches",
		"look at the target's CPU load, link and PCIe slot; `ramswap-client doctor` gives a test of the link alone"}
}
