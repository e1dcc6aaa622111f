package qp1

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/vishvananda/netlink"

	"ramswap/internal/kernel/rdma"
	"ramswap/internal/kernel/sysfs"
	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/runstate"
)

const (
	// remakingPrefix marks a port from before it is deleted until it is back, so that a kill cannot lose it.
	remakingPrefix = "remaking-"
	remakeInterval = 10 * time.Second
)

// Mend makes each broken port anew under its old name, and lists their interfaces. It waits until an
// interface has a carrier and an address, since the new port would break too.
// It leaves the shared ports, since a new device would end another tool's export for good.
func Mend(shared []rdma.Port) (remade []string, err error) {
	var errs []error
	mend := func(iface string, work func() (bool, error)) {
		done, err := paced(iface, work)
		if errs = append(errs, err); done {
			remade = append(remade, iface)
		}
	}
	for _, mark := range sysfs.Dir(runstate.Both).Glob(remakingPrefix + "*") {
		iface, device, _ := strings.Cut(strings.TrimPrefix(mark.Name(), remakingPrefix), ":")
		mend(iface, func() (bool, error) { return addAgain(iface, device) })
	}
	for _, port := range rdma.Ports(sysfs.Sys) {
		if !port.Software() || port.CheckLink() != nil {
			continue
		}
		broken, err := Broken(port)
		switch errs = append(errs, err); {
		case broken && slices.Contains(shared, port):
			errs = append(errs, fault.New(fault.PortBroken, "the Soft-RoCE port of %s takes no logins, and is not made anew because it carries another tool's export", port.Netdev).
				WithFix("delete that export, wait until the port has been made anew, and make the export again"))
		case broken && len(port.Addresses()) > 0:
			mend(port.Netdev, func() (bool, error) { return remake(port) })
		}
	}
	return remade, errors.Join(errs...)
}

// paced does work for an interface, unless any process is at it or has just been.
func paced(iface string, work func() (bool, error)) (bool, error) {
	name := "mend-" + iface + ".lock"
	unlock, err := runstate.Both.TryLock(name)
	if errors.Is(err, runstate.ErrLocked) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	defer unlock()
	// The lock's date holds the time since boot of the last try, as that needs no room in /run.
	info, err := os.Stat(runstate.Both.Path(name))
	if err != nil {
		return false, err
	}
	if runstate.Moment(info.ModTime().UnixNano()).Age().Abs() < remakeInterval {
		return false, nil
	}
	if err := os.Chtimes(runstate.Both.Path(name), time.Time{}, time.Unix(0, int64(runstate.Now()))); err != nil {
		return false, err
	}
	return work()
}

func remakingMark(iface, device string) string { return remakingPrefix + iface + ":" + device }

func remake(p rdma.Port) (bool, error) {
	if err := runstate.Both.Mark(remakingMark(p.Netdev, p.Device)); err != nil {
		return false, err
	}
	if err := netlink.RdmaLinkDel(p.Device); err != nil {
		return false, fmt.Errorf("deleting the broken Soft-RoCE port of %s: %w", p.Netdev, err)
	}
	return addAgain(p.Netdev, p.Device)
}

func addAgain(iface, device string) (bool, error) {
	missing := !rdma.HasPort(iface) && rdma.CheckSoftRoCE(iface) == nil
	if missing {
		if err := rdma.AddSoftRoCE(device, iface); err != nil {
			return false, err
		}
	}
	return missing, runstate.Both.Remove(remakingMark(iface, device))
}
