package rdma

import "ramswap/internal/fault"

// CheckLink returns why the port is not active, or nil. On RoCE it asks the interface: the port's own state
// takes a lock that a task stuck on swap may hold, and can make the kernel log a line at every reading.
func (p Port) CheckLink() error {
	if !p.Ethernet {
		if p.Active() {
			return nil
		}
		return p.ErrDown()
	}
	// Some virtual interfaces never say more than "unknown".
	if state := p.dir.Sub("../../../../net", p.Netdev).Text("operstate"); state == "up" || state == "unknown" {
		return nil
	}
	return fault.New(fault.PortDown, "port %s is down", p).WithFix("check the cable, and that %s is up", p.Netdev)
}
