// Package route finds the ways by which this host can log in to a target.
package route

import (
	"runtime"
	"slices"

	"ramswap/internal/client/config"
	"ramswap/internal/client/machine"
	"ramswap/internal/kernel/rdma"
	"ramswap/internal/kernel/srp"
	"ramswap/internal/plumbing/fault"
)

// Route is one local port and one way to reach the target from it.
type Route struct {
	From  rdma.Port
	Login srp.Login
}

// All lists what is worth trying. If that is nothing, the error says why.
func All(target config.Target, ports []rdma.Port) ([]Route, error) {
	if len(ports) == 0 {
		return nil, rdma.ErrNoPort("ramswap-client")
	}
	if target.LocalPort != 0 {
		port, here := rdma.Find(ports, target.LocalPort)
		if !here {
			return nil, fault.New(fault.NoRDMAPort, "this host has no port %s", target.LocalPort).
				WithFix("set local_port to one that `ramswap-client id` lists")
		}
		ports = []rdma.Port{port}
	}
	var found []Route
	var obstacles []error
	for _, login := range target.Logins(runtime.NumCPU()) {
		candidates, err := localPorts(login, ports)
		if err != nil {
			obstacles = append(obstacles, err)
		}
		for _, port := range candidates {
			switch {
			case !port.Active():
				obstacles = append(obstacles, port.ErrDown())
			case !login.ByIP() && !port.InPartition(login.PKey):
				obstacles = append(obstacles, login.ErrNotInPartition(port))
			default:
				found = append(found, onSubnetOf(port, login)...)
			}
		}
	}
	if len(found) == 0 {
		return nil, MostTelling(obstacles)
	}
	return found, nil
}

// onSubnetOf first takes the target to have the local port's subnet prefix, which the config may lack or have outlived.
// Another prefix is right only across an InfiniBand router.
func onSubnetOf(port rdma.Port, login srp.Login) []Route {
	near := login
	if near.Port.Prefix = port.GID.Prefix; login.ByIP() || near == login {
		return []Route{{port, login}}
	}
	return []Route{{port, near}, {port, login}}
}

func localPorts(login srp.Login, ports []rdma.Port) ([]rdma.Port, error) {
	if login.ByIP() {
		port, err := rdma.PortToward(ports, login.Address.Addr())
		if err != nil {
			return nil, err
		}
		return []rdma.Port{port}, nil
	}
	ports = slices.DeleteFunc(slices.Clone(ports), func(p rdma.Port) bool { return p.Ethernet })
	if len(ports) == 0 {
		return nil, fault.New(fault.NoRDMAPort, "the target is named by an InfiniBand port, and this host has only RoCE").
			WithFix("use address in place of port, as `ramswap-target client-config` prints it for RoCE")
	}
	return ports, nil
}

// MostTelling returns the error of the try that got furthest.
func MostTelling(errs []error) error {
	best := errs[0]
	for _, err := range errs {
		if machine.MoreTelling(fault.From(err).Cause, fault.From(best).Cause) {
			best = err
		}
	}
	return best
}
