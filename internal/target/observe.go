package target

import (
	"ramswap/internal/kernel/lio"
	"ramswap/internal/kernel/memory"
	"ramswap/internal/kernel/rdma"
	"ramswap/internal/kernel/sysfs"
	"ramswap/internal/target/config"
	"ramswap/internal/target/plan"
)

func observe() (plan.Host, error) {
	host := plan.Host{
		PageSize: memory.PageSize(), Ports: rdma.Ports(sysfs.Sys), Copies: lio.Copies(), ZFSCache: memory.ZFSCache(),
		Service: lio.ServiceGUID(), Pinned: lio.PinnedGUID(), Listener: lio.Listener(), Nodes: memory.Nodes(sysfs.Sys),
	}
	var err error
	if host.Exports, err = lio.Exports(); err != nil {
		return host, err
	}
	if err := readBindings(&host); err != nil {
		return host, err
	}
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
