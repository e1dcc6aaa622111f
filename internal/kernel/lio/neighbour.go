package lio

import (
	"errors"
	"net/netip"
	"slices"

	"ramswap/internal/kernel/rdma"
	"ramswap/internal/kernel/sysfs"
	"ramswap/internal/plumbing/address"
)

// All of a port's TPGs share one switch for logins, while each shows only what was last written to itself.
// Writing 0 to an open port closes everyone's sessions. Removing any TPG shuts the port, and closes none.

// Neighbour is another tool's TPG on a port.
type Neighbour struct {
	Dir string
	// Enabled is what the TPG shows, and Empty says that it has neither LUNs nor ACLs.
	Enabled, Empty bool
	// UnderGUID is set if its directory is named by the port's GUID. Ours is named by the GID.
	UnderGUID bool
	ACLs      []string
}

func readNeighbour(tpg sysfs.Dir) Neighbour {
	n := Neighbour{Dir: string(tpg), Enabled: tpg.Number("enable") == 1, Empty: isEmpty(tpg), UnderGUID: namedByGUID(tpg.Sub(".."))}
	for _, acl := range tpg.Glob("acls/*") {
		n.ACLs = append(n.ACLs, acl.Name())
	}
	return n
}

// Matches returns the ACL that a login would match here, if any. Under the GUID, ib_srpt goes by the sender's port,
// or for a login by IP address by the address that was called, which is the same for every client.
func (n Neighbour) Matches(id address.InitiatorID, byGID bool, called []netip.Addr) (acl string, found bool) {
	for _, acl := range n.ACLs {
		ip, notAnIP := netip.ParseAddr(acl)
		if !n.UnderGUID && (acl == id.String() || "0x"+acl == id.String()) ||
			n.UnderGUID && (byGID && acl == id.Port.String() || notAnIP == nil && slices.Contains(called, ip.Unmap())) {
			return acl, true
		}
	}
	return "", false
}

// Neighbour returns the first that meets a condition.
func (e Export) Neighbour(meets func(Neighbour) bool) (Neighbour, bool) {
	if i := slices.IndexFunc(e.Neighbours, meets); i >= 0 {
		return e.Neighbours[i], true
	}
	return Neighbour{}, false
}

// Shared reports whether another tool exports on the port.
func (e Export) Shared() bool {
	return slices.ContainsFunc(e.Neighbours, func(n Neighbour) bool { return !n.Empty })
}

// ReviveNeighbour opens the port of a TPG that our own TPG's removal has shut, unless that has gone too.
func ReviveNeighbour(dir string) error {
	tpg := sysfs.Dir(dir)
	if !tpg.Exists() {
		return nil
	}
	if err := resetSwitch(tpg); err != nil {
		return err
	}
	return tpg.Write("enable", 1)
}

const spareName = tpgName + "-spare"

// shutPort refuses new logins, and keeps the sessions that there are.
func shutPort(tpg sysfs.Dir) error {
	spare := tpg.Sub("..", spareName)
	return errors.Join(makeDir(spare), remove(spare))
}

// resetSwitch has a TPG show as disabled, and keeps the sessions too. The kernel opens a port only on a change
// from 0 to 1, and the 0 must meet a shut port.
func resetSwitch(tpg sysfs.Dir) error {
	shown, err := tpg.Read("enable")
	if err != nil {
		return err
	}
	if shown == "0" {
		return remove(tpg.Sub("..", spareName)) // a kill may have left it
	}
	if err := shutPort(tpg); err != nil {
		return err
	}
	return tpg.Write("enable", 0)
}

// SharedSoftRoCE lists the ports of that kind on which another tool exports.
func SharedSoftRoCE() []rdma.Port {
	exports := Survey()
	return slices.DeleteFunc(rdma.Ports(sysfs.Sys), func(port rdma.Port) bool { return !port.Software() || !exports[port.GID.GUID].Shared() })
}
