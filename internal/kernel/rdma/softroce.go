package rdma

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/vishvananda/netlink"

	"ramswap/internal/kernel/kmod"
	"ramswap/internal/kernel/sysfs"
	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/runstate"
)

// CheckSoftRoCE refuses an interface that Soft-RoCE cannot run on.
func CheckSoftRoCE(iface string) error {
	const arpTypeEthernet = 1
	dir := sysfs.Sys.Sub("class/net", iface)
	if !dir.Exists() {
		return fault.Input("there is no network interface %s", iface).WithFix("`ip link` lists them")
	}
	if dir.Number("type") != arpTypeEthernet {
		return fault.Input("%s is not an Ethernet interface", iface).WithFix("name the one that faces the other host")
	}
	return nil
}

// EnsureSoftRoCE gives each interface an RDMA port, unless it has one. One that fails does not hold up the others.
func EnsureSoftRoCE(ifaces ...string) error {
	var errs []error
	for _, iface := range ifaces {
		errs = append(errs, startSoftRoCE(iface))
	}
	return errors.Join(errs...)
}

// EnsureAnySoftRoCE is EnsureSoftRoCE for a command that can go on while some of the interfaces are missing.
func EnsureAnySoftRoCE(ifaces ...string) error {
	if present, _ := PresentInterfaces(ifaces); len(present) > 0 {
		ifaces = present
	}
	return EnsureSoftRoCE(ifaces...)
}

// PresentInterfaces splits interfaces into those that Soft-RoCE can run on now, and the rest.
func PresentInterfaces(ifaces []string) (present, missing []string) {
	for _, iface := range ifaces {
		if CheckSoftRoCE(iface) == nil {
			present = append(present, iface)
		} else {
			missing = append(missing, iface)
		}
	}
	return present, missing
}

// HasPort reports whether an interface has an RDMA port.
func HasPort(iface string) bool {
	return slices.ContainsFunc(Ports(sysfs.Sys), func(p Port) bool { return p.Netdev == iface })
}

func startSoftRoCE(iface string) error {
	if HasPort(iface) {
		return nil
	}
	if err := CheckSoftRoCE(iface); err != nil {
		return err
	}
	if err := kmod.Load("rdma_rxe"); err != nil {
		return err
	}
	if err := runstate.Both.Mark(madePrefix + iface); err != nil {
		return err
	}
	return AddSoftRoCE("rxe_"+iface, iface)
}

// AddSoftRoCE makes a port under a name, once the module is loaded.
func AddSoftRoCE(device, iface string) error {
	// With both packages on one host, the other side may get there first.
	if err := netlink.RdmaLinkAdd(device, "rxe", iface); err != nil && !HasPort(iface) {
		return fmt.Errorf("starting Soft-RoCE on %s: %w", iface, err)
	}
	return nil
}

// madePrefix marks the interfaces whose port EnsureSoftRoCE made.
const madePrefix = "soft-roce-"

// RemoveSoftRoCE removes those ports before a package goes, unless the other package's program is installed.
func RemoveSoftRoCE(otherProgram string) error {
	if sysfs.Dir("/usr/sbin").Sub(otherProgram).Exists() {
		return nil
	}
	for _, mark := range sysfs.Dir(runstate.Both).Glob(madePrefix + "*") {
		for _, port := range Ports(sysfs.Sys) {
			if port.Software() && port.Netdev == strings.TrimPrefix(mark.Name(), madePrefix) {
				if err := netlink.RdmaLinkDel(port.Device); err != nil {
					return fmt.Errorf("stopping Soft-RoCE on %s: %w", port.Netdev, err)
				}
			}
		}
		if err := runstate.Both.Remove(mark.Name()); err != nil {
			return err
		}
	}
	return forgetAddresses()
}
