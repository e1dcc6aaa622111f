// Package rdma finds this host's RDMA ports, and makes one in software where there is no card.
package rdma

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"ramswap/internal/kernel/sysfs"
	"ramswap/internal/plumbing/address"
	"ramswap/internal/plumbing/fault"
)

// Port is one port of an RDMA device. udev renames devices, so only its GUID lasts.
type Port struct {
	Device   string
	Number   int
	GID      address.GID // gids/0
	Ethernet bool        // link_layer
	Netdev   string      // gid_attrs/ndevs/0, on RoCE
	// ByIPOnly is set where ib_srpt has no IB CM listener: on RoCE, and on a card whose port 1 is Ethernet.
	ByIPOnly bool
	dir      sysfs.Dir
}

// Ports lists the ports that have a GUID.
func Ports(sys sysfs.Dir) []Port {
	return slices.DeleteFunc(AllPorts(sys), func(p Port) bool { return p.GID.GUID == 0 })
}

// AllPorts also lists those that have none, and so are of no use.
func AllPorts(sys sysfs.Dir) []Port {
	var ports []Port
	for _, device := range sys.Glob("class/infiniband/*") {
		for _, dir := range device.Glob("ports/*") {
			gid, _ := address.ParsePort(dir.Text("gids/0"))
			number, err := strconv.Atoi(dir.Name())
			if err != nil {
				continue
			}
			ethernet := dir.Text("link_layer") == "Ethernet"
			ports = append(ports, Port{
				Device: device.Name(), Number: number, GID: gid, Ethernet: ethernet,
				Netdev:   dir.Text("gid_attrs/ndevs/0"),
				ByIPOnly: ethernet || device.Text("ports/1/link_layer") == "Ethernet",
				dir:      dir,
			})
		}
	}
	return ports
}

// ErrNoPort is the error for a host without RDMA. Program is the command that the user runs here.
func ErrNoPort(program string) *fault.Error {
	return fault.New(fault.NoRDMAPort, "this host has no RDMA port").
		WithFix("load the card's driver or, on plain Ethernet, run `%s init --soft-roce IFACE`", program)
}

// Find returns the port with a GUID.
func Find(ports []Port, guid address.GUID) (Port, bool) {
	i := slices.IndexFunc(ports, func(p Port) bool { return p.GID.GUID == guid })
	if i < 0 {
		return Port{}, false
	}
	return ports[i], true
}

// Instance changes when the port's device is removed and added, but not when it is renamed.
func (p Port) Instance() uint64 { return p.dir.Sub("../..").Inode() }

// Software reports whether the port is Soft-RoCE's.
func (p Port) Software() bool { return p.dir.Sub("../../parent").Exists() }

// ConnectionMessagesSent counts those of the kernel's connection manager, whether or not they got out.
func (p Port) ConnectionMessagesSent() (count int64) {
	for _, kind := range p.dir.Glob("cm_tx_msgs/*") {
		count += kind.Number("")
	}
	return count
}

// State is ACTIVE, DOWN, INIT or the like. It is read only on demand, as that can make the kernel log a line.
func (p Port) State() string {
	_, state, _ := strings.Cut(p.dir.Text("state"), ": ")
	return state
}

// Active reports whether the port can carry traffic.
func (p Port) Active() bool { return p.State() == "ACTIVE" }

func (p Port) String() string {
	if p.GID.GUID == 0 {
		return fmt.Sprintf("%d of %s", p.Number, p.Device)
	}
	return fmt.Sprintf("%s (%s port %d)", p.GID.GUID, p.Device, p.Number)
}

// ErrDown says why a port is not active.
func (p Port) ErrDown() *fault.Error {
	if p.Ethernet {
		return fault.New(fault.PortDown, "port %s is down", p).WithFix("check the cable, and that %s is up", p.Netdev)
	}
	switch {
	case p.AwaitsManager():
		return fault.New(fault.PortDown, "port %s has a link but no subnet manager", p).WithFix(runManager)
	case strings.HasSuffix(p.dir.Text("phys_state"), "Disabled"):
		return fault.New(fault.PortDown, "port %s is down, and disabled", p).
			WithFix("check the cable, as some cards disable a port that has none; else run `ibportstate -C %[1]s -P %[2]d -D 0 %[2]d enable`",
				shellescape.Quote(p.Device), p.Number)
	}
	return fault.New(fault.PortDown, "port %s is down", p).WithFix("check the cable")
}

// Partitions lists the P_Keys that the subnet manager has put in the port's table.
func (p Port) Partitions() []address.PKey {
	var table []address.PKey
	for _, entry := range p.dir.Glob("pkeys/*") {
		if pkey, err := address.ParsePKey(p.dir.Text("pkeys/" + entry.Name())); err == nil {
			table = append(table, pkey)
		}
	}
	slices.Sort(table)
	return slices.Compact(table)
}

// InPartition holds for either kind of membership.
func (p Port) InPartition(pkey address.PKey) bool {
	return slices.ContainsFunc(p.Partitions(), pkey.SamePartition)
}

// netdevs lists the interfaces in a RoCE port's GID table: its own, and the VLANs and bonds on it.
func (p Port) netdevs() []string {
	// The table has up to 1024 slots and fills from the start.
	const longestGap = 16
	var names []string
	for slot, gap := 0, 0; gap < longestGap; slot++ {
		name := p.dir.Text("gid_attrs/ndevs/" + strconv.Itoa(slot))
		if gap++; name == "" {
			continue
		}
		if gap = 0; !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}
