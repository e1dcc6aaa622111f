package host

import (
	"maps"
	"slices"

	"ramswap/internal/kernel/lio"
	"ramswap/internal/kernel/rdma"
	"ramswap/internal/kernel/sysfs"
	"ramswap/internal/plumbing/address"
	"ramswap/internal/target/plan"
)

// binding is what configfs cannot tell of a port that we export on.
type binding struct {
	// Device is the port's Instance when its directory was made.
	Device uint64 `json:"device"`
	// Number and Netdev find the port once a new MAC has changed its GUID. An older record lacks them.
	Number int    `json:"number"`
	Netdev string `json:"netdev"`
	// Stamp is the export's when it was last enabled.
	Stamp string `json:"stamp"`
}

func bindingRecord(port address.GUID) string { return "port-" + port.Hex() + ".json" }

// rebind updates a port's record. One that has none, as after a kill, is taken to be bound to the present device.
func (h Linux) rebind(guid address.GUID, update func(*binding)) error {
	var bound binding
	if err := h.Load(bindingRecord(guid), &bound); err != nil {
		return err
	}
	before := bound
	update(&bound)
	if port, here := rdma.Find(rdma.Ports(sysfs.Sys), guid); here && bound.Number == 0 && (bound.Device == 0 || bound.Device == port.Instance()) {
		bound.Device, bound.Number, bound.Netdev = port.Instance(), port.Number, port.Netdev
	}
	if bound == before {
		return nil
	}
	return h.Save(bindingRecord(guid), bound)
}

// completeBindings adds what the records of an earlier version lack, while the GUIDs still match.
func (h Linux) completeBindings(exports map[address.GUID]lio.Export) error {
	for guid, export := range exports {
		if !export.Ours {
			continue
		}
		if err := h.rebind(guid, func(*binding) {}); err != nil {
			return err
		}
	}
	return nil
}

func (h Linux) readBindings(host *plan.Host) error {
	bindings := map[address.GUID]binding{}
	for guid := range host.Exports {
		var bound binding
		if err := h.Load(bindingRecord(guid), &bound); err != nil {
			return err
		}
		bindings[guid] = bound
	}
	bind(host, bindings, rdma.Port.Instance)
	return nil
}

// bind finds the port of each export. A directory keeps the GUID that it was made under, and stays tied to its
// port when that gets another. A second directory for that port would have the kernel set up a live one again.
func bind(host *plan.Host, bindings map[address.GUID]binding, instance func(rdma.Port) uint64) {
	host.ExportedAs, host.Disturbed, host.Replaced = map[rdma.Port]address.GUID{}, map[address.GUID]bool{}, map[address.GUID]bool{}
	taken := map[address.GUID]bool{}
	// From the surest sign to the weakest.
	for _, matches := range []func(address.GUID, binding, rdma.Port) bool{
		func(guid address.GUID, b binding, p rdma.Port) bool {
			return b.Device == instance(p) && (b.Number == p.Number || b.Number == 0 && guid == p.GID.GUID)
		},
		func(_ address.GUID, b binding, p rdma.Port) bool { return b.Device == instance(p) && b.Number == 0 },
		func(guid address.GUID, _ binding, p rdma.Port) bool { return guid == p.GID.GUID },
		func(_ address.GUID, b binding, p rdma.Port) bool {
			return b.Netdev != "" && b.Netdev == p.Netdev && host.Exports[p.GID.GUID].Port == 0
		},
	} {
		for _, guid := range slices.Sorted(maps.Keys(bindings)) {
			for _, port := range host.Ports {
				if _, found := host.ExportedAs[port]; found || taken[guid] || !matches(guid, bindings[guid], port) {
					continue
				}
				bound := bindings[guid]
				host.ExportedAs[port], taken[guid] = guid, true
				host.Disturbed[guid] = host.Exports[guid].Stamp != bound.Stamp
				host.Replaced[guid] = bound.Device != 0 && bound.Device != instance(port)
			}
		}
	}
	// The ports of a bond share a GUID, and only one directory can have that name.
	for _, port := range host.Ports {
		if _, found := host.ExportedAs[port]; found {
			continue
		}
		if taken[port.GID.GUID] {
			host.ExportedAs[port] = 0
		}
		taken[port.GID.GUID] = true
	}
}
