// Package qp1 finds and mends Soft-RoCE ports whose QP1, the queue pair that carries logins, is broken. One packet
// sent while the interface is down or has no address does that. The port looks active, yet no login passes it.
package qp1

import (
	"errors"
	"fmt"
	"sync"

	"ramswap/internal/kernel/kmod"
	"ramswap/internal/kernel/mad"
	"ramswap/internal/kernel/rdma"
	"ramswap/internal/plumbing/fault"
)

// Broken is for a port that has a link. It can take 3 s.
func Broken(port rdma.Port) (bool, error) {
	if !port.Software() {
		return false, nil
	}
	if failed, err := inErrorState(port); failed || err != nil || !hidesFailure(kmod.Release()) {
		return failed, err
	}
	return tested.deaf(port.Instance(), port.ConnectionMessagesSent(), func() error { return mad.Echo(port) })
}

// Prepare loads the module that Broken needs, since that is hard to do in a stall.
func Prepare(port rdma.Port) (err error) {
	if port.Software() && hidesFailure(kmod.Release()) {
		_, err = mad.Device(port)
	}
	return err
}

// ErrBroken describes a port that is Broken.
func ErrBroken(port rdma.Port) *fault.Error {
	return fault.New(fault.PortBroken, "Soft-RoCE port %s takes no logins, since its QP1 broke while %s was down or had no address", port, port.Netdev).
		WithFix("bring %s up with its address; ramswap's service then makes the port anew, and no page is lost", port.Netdev)
}

// hidesFailure holds before Linux 6.4. There the kernel revives only the sending half of a failed QP1, and calls it ready.
func hidesFailure(release string) bool { return kmod.Before(release, 6, 4) }

// echoes has, for each device, the count of messages that it had sent when it last heard itself.
// Only a send can break a QP1, so a quiet port is not tested again.
type echoes struct{ sent sync.Map }

var tested echoes

func (e *echoes) deaf(device uint64, sent int64, echo func() error) (bool, error) {
	if last, _ := e.sent.Load(device); sent == 0 || last == sent {
		return false, nil
	}
	switch err := echo(); {
	case err == nil:
		e.sent.Store(device, sent)
		return false, nil
	case errors.Is(err, mad.ErrSilent):
		return true, nil
	case errors.Is(err, mad.ErrNoAddress):
		return false, nil
	default:
		return false, fmt.Errorf("testing whether a Soft-RoCE port still receives: %w", err)
	}
}
