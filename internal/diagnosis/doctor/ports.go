package doctor

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"ramswap/internal/kernel/qp1"
	"ramswap/internal/kernel/rdma"
	"ramswap/internal/plumbing/address"
	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/report"
)

// Plugging a cable in causes a few errors.
const mostLinkErrors = 100

// Ports examines each port. One that is down or has no GUID is an error only if no other works.
func Ports(program string, ports []rdma.Port) Check {
	return Check{"the ports", func(found *Findings) error {
		if len(ports) == 0 {
			found.Add(report.Error, "", rdma.ErrNoPort(program))
		}
		works := func(p rdma.Port) bool { return p.GID.GUID != 0 && p.Active() }
		unusable := report.Error
		if slices.ContainsFunc(ports, works) {
			unusable = report.Info
		}
		// A port that is cabled is nearer to working, so what it lacks comes first.
		for _, cabled := range []bool{true, false} {
			for _, port := range ports {
				switch {
				case cabled == (port.State() == "DOWN"):
				case works(port):
					found.activePort(port)
				case port.GID.GUID == 0:
					found.Add(unusable, "", errNoGUID(port))
				case port.AwaitsManager():
					found.addWithoutManager(unusable, program, port, port.ErrDown())
				default:
					found.Add(unusable, "", port.ErrDown())
				}
			}
		}
		return nil
	}}
}

func errNoGUID(port rdma.Port) error {
	none := fault.New(fault.NoPortGUID, "port %s has no GUID, so nothing can log in by it", port)
	switch {
	case port.Ethernet:
		return none.WithFix("bring its interface up, and see that RoCE is on; `rdma link` names the interface")
	case port.VirtualFunction():
		return none.WithFix("it is an SR-IOV function: on the card's host run `ip link set IFACE vf N node_guid GUID port_guid GUID`, then bind the function again")
	}
	return none.WithFix("reload or reinstall the card's driver; `ibstat` must show a port GUID")
}

func (f *Findings) activePort(port rdma.Port) {
	layer := "InfiniBand at " + port.Rate()
	if port.Software() {
		layer = "Soft-RoCE on " + port.Netdev
	} else if port.Ethernet {
		layer = fmt.Sprintf("RoCE on %s at %s", port.Netdev, port.Rate())
	}
	if broken, _ := qp1.Broken(port); broken { // a port that cannot be asked is taken at its word
		f.Add(report.Error, "", qp1.ErrBroken(port))
		return
	}
	f.Add(report.Info, "", fault.New(fault.Healthy, "port %s is active: %s", port, layer))
	if mtu := port.InterfaceMTU(); mtu > 0 && mtu < rdma.PageMTU {
		f.Add(report.Info, "", fault.New(fault.SmallMTU, "%s has an MTU of %d, so each page takes %d packets", port.Netdev, mtu, rdma.PacketsPerPage(mtu)).
			WithFix("give it, the other host and each switch between them an MTU of at least %d, such as 9000; then log in afresh", rdma.PageMTU))
	}
	if v1, v2 := port.RoCEVersions(); v1 && !v2 {
		f.Add(report.Warning, "", fault.New(fault.OldRoCE, "port %s has only RoCE v1, so a host that uses v2, as a ConnectX-4 and later do, cannot connect to it", port).
			WithFix("if the other host has such a card, run `cma_roce_mode -d DEVICE -p PORT -m 1` there at every boot; Soft-RoCE has only v2"))
	}

	const reseat = "reseat or replace the cable, and test the link:"
	if count := port.Errors(); count > mostLinkErrors {
		f.Add(report.Warning, "", fault.New(fault.PoorLink, "port %s has counted %d errors on its link", port, count).WithFix(reseat), LinkTestTo(port)...)
	} else if !port.Ethernet && strings.Contains(port.Rate(), "(1X") {
		f.Add(report.Warning, "", fault.New(fault.PoorLink, "port %s uses only one lane of its link", port).WithFix(reseat), LinkTestTo(port)...)
	}
	if !port.Ethernet && port.VirtualFunction() {
		f.Add(report.Info, "", fault.New(fault.NoDiscovery, "port %s is an SR-IOV function, where discovery may find nothing; logins work all the same", port).
			WithFix("use `ramswap-target client-config` in place of `discover`"))
	}
}

// LinkTestFrom gives the commands that try the link from a port of this host to a target's port or address.
func LinkTestFrom(port rdma.Port, target address.GUID, ip netip.Addr) []string {
	device := shellescape.Quote(port.Device)
	if ip.IsValid() {
		return []string{"on the target: ib_send_bw -R -F", fmt.Sprintf("then here: ib_send_bw -R -F -d %s -i %d %s", device, port.Number, shellescape.Quote(ip.String()))}
	}
	return []string{"on the target: ibping -S", fmt.Sprintf("then here: ibping -C %s -P %d -c 5 -G 0x%s", device, port.Number, target.Hex())}
}

// LinkTestTo gives those that try it from another host to a port of this one.
func LinkTestTo(port rdma.Port) []string {
	device := shellescape.Quote(port.Device)
	if !port.Ethernet {
		return []string{fmt.Sprintf("here: ibping -S -C %s -P %d", device, port.Number), "then on the other host: ibping -c 5 -G 0x" + port.GID.GUID.Hex()}
	}
	ip := "ADDRESS"
	if own := port.Addresses(); len(own) > 0 {
		ip = own[0].String()
	}
	return []string{fmt.Sprintf("here: ib_send_bw -R -F -d %s -i %d", device, port.Number), "then on the other host: ib_send_bw -R -F " + ip}
}

// Segments ends a sentence on a card's limits.
func Segments(card rdma.Limits) string {
	const forImmediateData = 3
	text := fmt.Sprintf("; a request has %d scatter-gather entries", card.Segments)
	if card.Segments < forImmediateData {
		text += ", which only makes some small writes slower"
	}
	return text
}
