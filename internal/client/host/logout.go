package host

import (
	"cmp"
	"errors"
	"io/fs"
	"net/netip"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"ramswap/internal/kernel/rdma"
	"ramswap/internal/kernel/scsi"
	"ramswap/internal/kernel/srp"
)

// RenewSession is part of Devices.
func (h *Linux) RenewSession(site int, own netip.AddrPort, awaited []netip.AddrPort) (mayDelete bool) {
	session, found := h.findSession(site)
	// A sound connection soon answers what udev has asked.
	if !found || soon(func() bool { return !session.Stale() }) {
		return true
	}
	if session.ByIP() && !soon(func() bool { return h.reaches(own) }) {
		return !slices.Contains(awaited, own) || slices.ContainsFunc(awaited, func(other netip.AddrPort) bool { return other != own && h.reaches(other) })
	}
	err := h.renew(session)
	if errors.Is(err, unix.EAGAIN) && len(awaited) > 0 { // the kernel's error handler is at work
		return false
	}
	if err != nil {
		h.journal.Printf("deleting %s with no reset of its dead connection: %v", session, err)
	}
	return true
}

func (h *Linux) renew(session srp.Session) error {
	disks := session.Disks()
	if len(disks) == 0 {
		return errors.New("it has no disk")
	}
	device, err := scsi.Open(h.roots.Root.Path(disks[0].Generic))
	if err != nil {
		return err
	}
	defer device.Close()
	return session.Renew(device.ResetHost)
}

// soon reports whether something holds within a second.
func soon(holds func() bool) bool {
	for range 10 {
		if holds() {
			return true
		}
		time.Sleep(100 * time.Millisecond)
	}
	return false
}

func (h *Linux) reaches(target netip.AddrPort) bool {
	if !target.IsValid() {
		return false
	}
	answers, _ := rdma.NextHopAnswers(target.Addr()) // what cannot be told is no answer
	return answers
}

// SessionUnused asks the disk itself, whatever was found of the maps.
func (h *Linux) SessionUnused(site int) error {
	if err := cmp.Or(h.removeScaffold(site), h.removeUnusedVolumes(site)); err != nil {
		return err
	}
	if session, found := h.findSession(site); found {
		return session.Unused()
	}
	return nil
}

// DeleteSession is part of Devices.
func (h *Linux) DeleteSession(site int) (string, error) {
	session, found := h.findSession(site)
	if !found {
		return "", h.detachDisk(site)
	}
	// The file is among the first things that a deletion takes away.
	if err := session.Delete(); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	h.sites[site].deleted = session
	return session.String(), nil
}

// SessionGone does not go by the tag, which is lost long before the port is free for a new login.
// Another login may have been given the same host number since.
func (h *Linux) SessionGone(site int) bool {
	deleted := h.sites[site].deleted
	return deleted.Gone() || deleted.Tag() != 0 && deleted.Tag() != h.sites[site].tag
}
