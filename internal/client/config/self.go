package config

import (
	"net/netip"
	"slices"

	"ramswap/internal/kernel/lio"
	"ramswap/internal/kernel/rdma"
	"ramswap/internal/kernel/sysfs"
	"ramswap/internal/plumbing/address"
	"ramswap/internal/plumbing/fault"
)

// Self is what a host is called on the fabric.
type Self struct {
	GUIDs []address.GUID
	IPs   []netip.Addr
}

// ThisHost describes the running host.
func ThisHost() Self {
	self := Self{IPs: rdma.HostAddresses()}
	for _, port := range rdma.Ports(sysfs.Sys) {
		self.GUIDs = append(self.GUIDs, port.GID.GUID)
	}
	if service := lio.ServiceGUID(); service != 0 {
		self.GUIDs = append(self.GUIDs, service)
	}
	return self
}

func (s Self) refuse(target Target) {
	refuse := func(key string, value any) {
		target.Table.Fail(key, fault.Input("%s is this host itself, and a host that swaps to itself deadlocks", value).
			WithFix("use the output of `ramswap-target client-config` on another host"))
	}
	for _, port := range target.Ports {
		if slices.Contains(s.GUIDs, port.GUID) {
			refuse("port", port)
		}
	}
	for _, endpoint := range target.Addresses {
		if ip := endpoint.Addr(); ip.IsLoopback() || slices.Contains(s.IPs, ip) {
			refuse("address", ip)
		}
	}
	if slices.Contains(s.GUIDs, target.Service) {
		refuse("service_guid", target.Service)
	}
}
