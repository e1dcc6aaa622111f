package target

import (
	"ramswap/internal/address"
	"ramswap/internal/lio"
	"ramswap/internal/memory"
	"ramswap/internal/rdma"
	"ramswap/internal/sysfs"
	"ramswap/target/internal/config"
	"ramswap/target/internal/plan"
)

// binding is what configfs cannot tell of a port that we export on.
type binding struct {
	// Device is the port's Instance when its directory was made.
	Device uint64 `json:"device"`
	// Stamp is the export's when it was last enabled.
	Stamp string `json:"stamp"`
}

func bindingRecord(port address.GUID) string { return "port-" + port.Hex() + ".json" }

// rebind updates a port's record. One that has none, as after an upgrade, is taken to be bound to the present device.
func rebind(guid address.GUID, update func(*binding)) error {
	var bound binding
	if err := state.Load(bindingRecord(guid), &bound); err != nil {
		return err
	}
	update(&bound)
	if port, here := rdma.Find(rdma.Ports(sysfs.Sys), guid); here && bound.Device == 0 {
		bound.Device = port.Instance()
	}
	return state.Save(bindingRecord(guid), bound)
}

func observe() (plan.Host, error) {
	host := plan.Host{
		PageSize: memory.PageSize(), Ports: rdma.Ports(sysfs.Sys), Exports: lio.Exports(), Copies: lio.Copies(),
		Service: lio.ServiceGUID(), Pinned: lio.PinnedGUID(), Listener: lio.Listener(), Nodes: memory.Nodes(sysfs.Sys),
		Disturbed: map[address.GUID]bool{}, Replaced: map[address.GUID]bool{},
	}
	for _, port := range host.Ports {
		guid, bound := port.GID.GUID, binding{}
		if err := state.Load(bindingRecord(guid), &bound); err != nil {
			return host, err
		}
		export, exists := host.Exports[guid]
		host.Disturbed[guid] = export.Stamp != bound.Stamp
		host.Replaced[guid] = exists && bound.Device != 0 && bound.Device != port.Instance()
	}
	var err error
	if host.Drain, err = loadDrain(); err != nil {
		return host, err
	}
	if host.Disks, err = readDisks(); err != nil {
		return host, err
	}
	host.Memory, err = memory.Read()
	return host, err
}

func survey(c config.Config, force plan.Force) (plan.Host, plan.Plan, error) {
	host, err := observe()
	if err != nil {
		return host, plan.Plan{}, err
	}
	return host, plan.Make(c, host, force), nil
}
