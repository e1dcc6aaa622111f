// Package route finds the ways by which this host can log in to a target.
package route

import (
	"runtime"
	"slices"
	"time"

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

// Way names the route's two ends.
func (r Route) Way() config.Way {
	if r.Login.ByIP() {
		return config.Way{Address: r.Login.Address}
	}
	return config.Way{From: r.From.GID.GUID, To: r.Login.Port.GUID}
}

// Ways has one route for each way. Those that share neither end with an earlier one come first.
func Ways(routes []Route) []Route {
	var apart, rest []Route
	for _, r := range routes {
		switch {
		case slices.ContainsFunc(slices.Concat(apart, rest), func(o Route) bool { return o.Way() == r.Way() }):
		case slices.ContainsFunc(apart, func(o Route) bool { return o.From == r.From || o.Login.Destination() == r.Login.Destination() }):
			rest = append(rest, r)
		default:
			apart = append(apart, r)
		}
	}
	return append(apart, rest...)
}

// Pairs counts the ways that there would be with every cable in.
func Pairs(target config.Target, ports []rdma.Port) int {
	local := len(slices.DeleteFunc(slices.Clone(ports), func(p rdma.Port) bool { return p.Ethernet }))
	if target.LocalPort != 0 {
		local = 1
	}
	return len(target.Addresses) + len(target.Ports)*max(local, 1)
}

// Answers reports whether the far end is there, by the subnet manager or by the next hop. A login to one that is not
// would keep its port from all others for over a minute.
func (r Route) Answers() bool {
	if !r.Login.ByIP() {
		return r.Login.WhyNoPath(r.From) == nil
	}
	const tries, pause = 8, 200 * time.Millisecond
	ip := r.Login.Address.Addr()
	if rdma.ProbeNextHop(ip) != nil {
		return true // it cannot be known
	}
	for range tries {
		time.Sleep(pause)
		if answers, err := rdma.NextHopAnswers(ip); answers || err != nil {
			return true
		}
	}
	return false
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
