package rdma

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netlink/nl"
	"golang.org/x/sys/unix"

	"ramswap/internal/kernel/sysfs"
	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/runstate"
)

// These are from rdma/rdma_netlink.h and rdma/ib_verbs.h.
const (
	listQueuePairs = 10

	attrQueuePairs = 19
	attrType       = 26
	attrState      = 27

	typeGSI    = 1
	stateError = 6
)

// Wedged reports whether a Soft-RoCE port's QP1 is in the error state, as one packet sent while its interface was
// down leaves it. The port looks active, yet no login passes it until it is made anew.
func (p Port) Wedged() (bool, error) {
	if !p.Software() {
		return false, nil
	}
	link, err := netlink.RdmaLinkByName(p.Device)
	if err != nil {
		return false, fmt.Errorf("looking up %s: %w", p.Device, err)
	}
	request := nl.NewNetlinkRequest(nl.RDMA_NL_NLDEV<<nl.RDMA_NL_GET_CLIENT_SHIFT|listQueuePairs, unix.NLM_F_ACK|unix.NLM_F_DUMP)
	request.AddData(nl.NewRtAttr(nl.RDMA_NLDEV_ATTR_DEV_INDEX, nl.Uint32Attr(link.Attrs.Index)))
	messages, err := request.Execute(unix.NETLINK_RDMA, 0)
	if err != nil {
		return false, fmt.Errorf("listing the queue pairs of %s: %w", p.Device, err)
	}
	for _, message := range messages {
		if listsBrokenQP1(message) {
			return true, nil
		}
	}
	return false, nil
}

func listsBrokenQP1(message []byte) bool {
	for _, table := range attributes(message)[attrQueuePairs] {
		for _, entries := range attributes(table) {
			for _, entry := range entries {
				if pair := attributes(entry); isByte(pair[attrType], typeGSI) && isByte(pair[attrState], stateError) {
					return true
				}
			}
		}
	}
	return false
}

// attributes sorts netlink attributes by their type, as far as they are well formed.
func attributes(data []byte) map[uint16][][]byte {
	found := map[uint16][][]byte{}
	for len(data) >= unix.NLA_HDRLEN {
		length, kind := int(nl.NativeEndian().Uint16(data)), nl.NativeEndian().Uint16(data[2:])&nl.NLA_TYPE_MASK
		if length < unix.NLA_HDRLEN || length > len(data) {
			break
		}
		found[kind] = append(found[kind], data[unix.NLA_HDRLEN:length])
		data = data[min((length+unix.NLA_ALIGNTO-1)&^(unix.NLA_ALIGNTO-1), len(data)):]
	}
	return found
}

func isByte(values [][]byte, want byte) bool {
	return len(values) == 1 && len(values[0]) == 1 && values[0][0] == want
}

// ErrWedged describes a port that is Wedged.
func (p Port) ErrWedged() *fault.Error {
	return fault.New(fault.PortBroken, "Soft-RoCE port %s takes no logins, since its QP1 broke while %s was down or had no address", p, p.Netdev).
		WithFix("bring %s up with its address; ramswap's service then makes the port anew, and no page is lost", p.Netdev)
}

const (
	// remakingPrefix marks a port from before it is deleted until it is back, so that a kill cannot lose it.
	remakingPrefix = "remaking-"
	remakeInterval = 10 * time.Second
)

// MendSoftRoCE makes each wedged port anew under its old name, and lists their interfaces. It waits until an
// interface has a carrier and an address, since the new port would break too.
func MendSoftRoCE() (remade []string, err error) {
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
	for _, port := range Ports(sysfs.Sys) {
		if !port.Software() || port.CheckLink() != nil {
			continue
		}
		wedged, err := port.Wedged()
		if errs = append(errs, err); wedged && len(port.Addresses()) > 0 {
			mend(port.Netdev, port.remake)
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

func (p Port) remake() (bool, error) {
	if err := runstate.Both.Mark(remakingMark(p.Netdev, p.Device)); err != nil {
		return false, err
	}
	if err := netlink.RdmaLinkDel(p.Device); err != nil {
		return false, fmt.Errorf("deleting the broken Soft-RoCE port of %s: %w", p.Netdev, err)
	}
	return addAgain(p.Netdev, p.Device)
}

func addAgain(iface, device string) (bool, error) {
	missing := !hasPort(iface) && CheckSoftRoCE(iface) == nil
	if missing {
		if err := addSoftRoCE(device, iface); err != nil {
			return false, err
		}
	}
	return missing, runstate.Both.Remove(remakingMark(iface, device))
}
