package host

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"time"

	"ramswap/internal/client/area"
	"ramswap/internal/client/config"
	"ramswap/internal/client/realtime"
	"ramswap/internal/client/route"
	"ramswap/internal/client/stamp"
	"ramswap/internal/kernel/memory"
	"ramswap/internal/kernel/qp1"
	"ramswap/internal/kernel/rdma"
	"ramswap/internal/kernel/srp"
	"ramswap/internal/plumbing/address"
	"ramswap/internal/plumbing/fault"
)

// slot is what outlasts one job for a queue and its session.
type slot struct {
	id        string
	interrupt chan struct{}
	deleted   srp.Session
	stamps    *stamp.Ledger
}

func (h *Linux) findSession(slot int) (srp.Session, bool) {
	return srp.Find(h.roots.Sys(), srp.TagOf(h.slots[slot].id))
}

// Ports is part of Devices.
func (h *Linux) Ports() []address.GUID {
	var guids []address.GUID
	for _, port := range rdma.Ports(h.roots.Sys()) {
		guids = append(guids, port.GID.GUID)
	}
	return guids
}

// CheckRoute is part of Devices.
func (h *Linux) CheckRoute(target *config.Target) error {
	_, err := route.All(*target, rdma.Ports(h.roots.Sys()))
	return err
}

// InterruptLogin is part of FastLane.
func (h *Linux) InterruptLogin(slot int) {
	select {
	case h.slots[slot].interrupt <- struct{}{}:
	default:
	}
}

// LogIn tries each route until one gives a session.
func (h *Linux) LogIn(slot int, target *config.Target, sessions int) (string, error) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	go func() {
		select {
		case <-h.slots[slot].interrupt:
			cancel()
		case <-ctx.Done():
		}
	}()
	if err := h.MendPort(); err != nil {
		h.journal.Printf("logging in all the same: %v", err)
	}
	tagged := *target
	tagged.Copy = h.slots[slot].id
	routes, err := route.All(tagged, rdma.Ports(h.roots.Sys()))
	if err != nil {
		return "", err
	}
	info, err := memory.ReadIn(h.roots.Proc())
	if err != nil {
		return "", err
	}
	var errs []error
	for _, way := range routes {
		h.keepAddress(way.From)
		if err := qp1.Prepare(way.From); err != nil {
			h.journal.Printf("Soft-RoCE may not outlast its interface going down: %v", err)
		}
		way.Login.RAM = info.Total
		card, _ := way.From.Limits() // a card that does not tell gets the usual login
		err := way.Login.Fit(card, sessions).Send(ctx, way.From)
		if session, made := h.findSession(slot); made && err == nil {
			return way.Login.Destination(), session.Tune()
		}
		if err == nil {
			err = fault.New(fault.LinkLost, "the link to %s broke during the login", way.Login.Destination()).WithFix("check the cable")
		}
		if ctx.Err() != nil {
			return "", fault.New(fault.LoggingIn, "the login was broken off, because the swap's service is stopping").WithFix("it logs in again when it starts")
		}
		errs = append(errs, err)
	}
	return "", route.MostTelling(errs)
}

func (h *Linux) keepAddress(port rdma.Port) {
	h.addresses.Lock()
	defer h.addresses.Unlock()
	if changed, err := port.KeepAddress(false, realtime.Output); err != nil {
		h.journal.Printf("Soft-RoCE may not outlast a pulled cable: %v", err)
	} else if changed {
		h.journal.Printf("systemd-networkd now keeps the address of %s while its cable is out", port.Netdev)
		time.Sleep(time.Second) // it configures the interface again
	}
}

// ScanForDisk is part of Devices.
func (h *Linux) ScanForDisk(slot int) error {
	if session, found := h.findSession(slot); found {
		return session.Scan()
	}
	return nil
}

// SessionUnused asks the disk itself, whatever was found of the maps.
func (h *Linux) SessionUnused(slot int) error {
	if session, found := h.findSession(slot); found {
		return session.Unused()
	}
	return nil
}

// DeleteSession is part of Devices.
func (h *Linux) DeleteSession(slot int) (string, error) {
	session, found := h.findSession(slot)
	if !found {
		return "", nil
	}
	// The file is among the first things that a deletion takes away.
	if err := session.Delete(); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	h.slots[slot].deleted = session
	return session.String(), nil
}

// SessionGone does not go by the tag, which is lost long before the port is free for a new login.
// Another login may have been given the same host number since.
func (h *Linux) SessionGone(slot int) bool {
	deleted := h.slots[slot].deleted
	return deleted.Gone() || deleted.Tag() != 0 && deleted.Tag() != srp.TagOf(h.slots[slot].id)
}

// Stamps is part of Devices.
func (h *Linux) Stamps(slot int) (ledger *stamp.Ledger, err error) {
	s := &h.slots[slot]
	if s.stamps == nil {
		s.stamps, err = stamp.Open(h.roots.State().Path(s.id + area.StampSuffix))
	}
	return s.stamps, err
}

// AskNextHop is part of Devices.
func (h *Linux) AskNextHop(destination string, first bool) (answers bool, err error) {
	target, err := netip.ParseAddrPort(destination)
	if err == nil && first {
		err = rdma.ProbeNextHop(target.Addr())
	} else if err == nil {
		answers, err = rdma.NextHopAnswers(target.Addr())
	}
	if err != nil {
		err = fmt.Errorf("reconnecting without knowing whether %s can be reached: %w", destination, err)
	}
	return answers, err
}

// MendPort is part of Devices.
func (h *Linux) MendPort() error {
	remade, err := qp1.Mend()
	for _, name := range remade {
		h.journal.Printf("the Soft-RoCE port on %s could no longer connect, and was made anew", name)
	}
	return err
}
