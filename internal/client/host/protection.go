package host

import (
	"errors"
	"slices"

	"ramswap/internal/client/config"
	"ramswap/internal/client/offload"
	"ramswap/internal/client/profile"
	"ramswap/internal/client/protect"
	"ramswap/internal/kernel/systemd"
)

// JoinRescue is part of Rescue.
func (h *Linux) JoinRescue(channels int) error { return h.Join(channels) }

// LeaveRescue is part of Rescue.
func (h *Linux) LeaveRescue() error { return h.Leave() }

// ApplySettings is part of Protection.
func (h *Linux) ApplySettings(c *config.Config) error {
	if err := h.guard.Protect(protect.Rules{Essential: c.Essential, Only: c.Only, Never: c.Never, Compress: c.Compress}); err != nil {
		return err
	}
	offloads := slices.Clone(c.Offloads)
	for i := range offloads {
		offloads[i].Units = h.guard.MainNames(offloads[i].Units)
	}
	h.logOffload(offload.Join(h.roots.State(), h.id, offloads, systemd.Queue))
	h.ApplyProfile(c)
	if err := h.nameHead(); err != nil {
		h.journal.Printf("the swap's device keeps its old name: %v", err)
	}
	return nil
}

// ApplyProfile stops nothing if it fails, as only speed depends on it.
func (h *Linux) ApplyProfile(c *config.Config) {
	h.logProfile(profile.On(h.roots).Apply(h.id, c.Profile))
}

// LeaveProfile is part of Protection.
func (h *Linux) LeaveProfile() { h.logProfile(profile.On(h.roots).Leave(h.id)) }

func (h *Linux) logProfile(choice profile.Choice, err error) {
	if err != nil {
		h.journal.Printf("changing the swap readahead: %v", err)
	} else if choice.Changes() {
		h.journal.Printf("%s", choice)
	}
}

// logOffload stops nothing, as the swap is sound without the offloader.
func (h *Linux) logOffload(err error) {
	if err != nil {
		h.journal.Printf("giving the offloader its orders: %v", err)
	}
}

// PinFiles is part of Protection.
func (h *Linux) PinFiles() { h.pins.Refresh(h.roots.Root.Path("run")) }

// VetoHibernation is part of Protection.
func (h *Linux) VetoHibernation() error { return h.veto.Hold() }

// RestoreHost is part of Protection.
func (h *Linux) RestoreHost(atShutdown bool) error {
	h.pins.Release()
	h.veto.Release()
	if atShutdown {
		return nil
	}
	h.LeaveProfile()
	h.logOffload(offload.Leave(h.roots.State(), h.id, systemd.Queue))
	return errors.Join(h.Finish(), h.guard.Unprotect())
}
