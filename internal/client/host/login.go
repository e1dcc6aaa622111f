package host

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"time"

	"ramswap/internal/client/area"
	"ramswap/internal/client/config"
	"ramswap/internal/client/localdisk"
	"ramswap/internal/client/machine"
	"ramswap/internal/client/probe"
	"ramswap/internal/client/realtime"
	"ramswap/internal/client/route"
	"ramswap/internal/client/stamp"
	"ramswap/internal/kernel/lio"
	"ramswap/internal/kernel/memory"
	"ramswap/internal/kernel/qp1"
	"ramswap/internal/kernel/rdma"
	"ramswap/internal/kernel/srp"
	"ramswap/internal/plumbing/address"
	"ramswap/internal/plumbing/fault"
)

// site is what outlasts one job for a session.
type site struct {
	tag       srp.Tag
	interrupt chan struct{}
	deleted   srp.Session
	finder    localdisk.Finder
}

func (h *Linux) findSession(site int) (srp.Session, bool) {
	return srp.Find(h.roots.Sys(), h.sites[site].tag)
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
	if target.IsLocal() {
		return nil
	}
	_, err := route.All(*target, rdma.Ports(h.roots.Sys()))
	return err
}

// FindWays asks the fabric only if there could be more than one.
func (h *Linux) FindWays(target *config.Target) machine.Ways {
	ports := rdma.Ports(h.roots.Sys())
	routes, _ := route.All(*target, ports) // then there is none
	ways, found := machine.Ways{Pairs: route.Pairs(*target, ports)}, 0
	for _, r := range route.Ways(routes) {
		if found < len(ways.Usable) && (ways.Pairs == 1 || r.Answers()) {
			ways.Usable[found] = r.Way()
			found++
		}
	}
	return ways
}

// InterruptLogin is part of FastLane.
func (h *Linux) InterruptLogin(site int) {
	select {
	case h.sites[site].interrupt <- struct{}{}:
	default:
	}
}

// LogIn tries each route until one gives a session.
func (h *Linux) LogIn(site int, target *config.Target, only config.Way, sessions int) (machine.DiskFacts, error) {
	if target.IsLocal() {
		return h.attachDisk(site, target.Disk)
	}
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	go func() {
		select {
		case <-h.sites[site].interrupt:
			cancel()
		case <-ctx.Done():
		}
	}()
	if err := h.MendPort(); err != nil {
		h.journal.Printf("logging in all the same: %v", err)
	}
	probe.ClearLeftover(h.roots)
	routes, err := route.All(*target, rdma.Ports(h.roots.Sys()))
	if err != nil {
		return machine.DiskFacts{}, err
	}
	info, err := memory.ReadIn(h.roots.Proc())
	if err != nil {
		return machine.DiskFacts{}, err
	}
	var facts machine.DiskFacts
	var errs []error
	for _, r := range routes {
		if only.IsSet() && r.Way() != only {
			continue
		}
		r.Login.Tag, r.Login.RAM, r.Login.OneOfSeveral = h.sites[site].tag, info.Total, only.IsSet() || len(route.Ways(routes)) > 1
		facts = machine.DiskFacts{Destination: r.Login.Destination(), Way: r.Way(), LocalPort: r.From.GID.GUID}
		err := h.logInBy(ctx, site, r, only.IsSet(), sessions)
		if err == nil {
			return facts, nil
		}
		if ctx.Err() != nil {
			return facts, fault.New(fault.LoggingIn, "the login was broken off, because the swap's service is stopping").WithFix("it logs in again when it starts")
		}
		errs = append(errs, err)
	}
	if len(errs) == 0 {
		return facts, fault.New(fault.PortDown, "the port that the path leaves by is not active").WithFix("bring back its cable")
	}
	return facts, route.MostTelling(errs)
}

func (h *Linux) logInBy(ctx context.Context, site int, r route.Route, further bool, sessions int) error {
	h.keepAddress(r.From)
	if err := qp1.Prepare(r.From); err != nil {
		h.journal.Printf("Soft-RoCE may not outlast its interface going down: %v", err)
	}
	card, _ := r.From.Limits() // a card that does not tell gets the usual login
	login := r.Login.Fit(card, sessions)
	send := login.Send
	if further {
		send = login.SendOnAnyLane
	}
	if err := send(ctx, r.From); err != nil {
		return err
	}
	if session, made := h.findSession(site); made {
		return session.Tune()
	}
	return fault.New(fault.LinkLost, "the link to %s broke during the login", login.Destination()).WithFix("check the cable")
}

func (h *Linux) keepAddress(port rdma.Port) {
	h.addresses.Lock()
	defer h.addresses.Unlock()
	if changed, err := port.KeepAddress(srp.AnyFrom(h.roots.Sys(), port.GID.GUID), realtime.Output); errors.Is(err, rdma.ErrPortInUse) {
		h.journal.Printf("Soft-RoCE may not outlast a pulled cable: systemd-networkd cannot be told to keep the address of %s under another SRP session; "+
			"set IgnoreCarrierLoss=yes for it", port.Netdev)
	} else if err != nil {
		h.journal.Printf("Soft-RoCE may not outlast a pulled cable: %v", err)
	} else if changed {
		h.journal.Printf("systemd-networkd now keeps the address of %s while its cable is out", port.Netdev)
		time.Sleep(time.Second) // it configures the interface again
	}
}

// ScanForDisk is part of Devices.
func (h *Linux) ScanForDisk(site int) error {
	if session, found := h.findSession(site); found {
		return session.Scan()
	}
	return nil
}

// Stamps is part of Devices.
func (h *Linux) Stamps(slot int) (ledger *stamp.Ledger, err error) {
	if h.stamps[slot] == nil {
		h.stamps[slot], err = stamp.Open(h.roots.State().Path(machine.CopyID(h.id, slot) + area.StampSuffix))
	}
	return h.stamps[slot], err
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
	remade, err := qp1.Mend(lio.SharedSoftRoCE())
	for _, name := range remade {
		h.journal.Printf("the Soft-RoCE port on %s could no longer connect, and was made anew", name)
	}
	return err
}
