package lender

import (
	"errors"
	"fmt"
	"slices"

	"ramswap/internal/kernel/lio"
	"ramswap/internal/kernel/rdma"
	"ramswap/internal/target/config"
	"ramswap/internal/target/host"
)

// reloadMark tells the service that the config files are to be served as they now are.
const reloadMark = "reload"

// AskForReload has the service read the config in its next round.
func (l Lender) AskForReload() error { return l.SetMark(reloadMark, true) }

// Resume ends the drain of the named clients, or of all. It asks for the reload first: if the service never saw the
// drain, nothing else would have it make the disks again. It needs the lock.
func (l Lender) Resume(names []string) error {
	if err := l.AskForReload(); err != nil {
		return err
	}
	return l.SetDrain(names, false)
}

// Prepare loads the kernel's SRP target if the config needs it.
func (l Lender) Prepare(c config.Config) error {
	if len(c.Clients) == 0 {
		return nil
	}
	return l.LoadModule(c.ServiceGUID)
}

// Service exports on each port as it appears, and carries out drains and pending changes.
type Service struct {
	Lender
	ReadConfig func() (config.Config, error)
	// Say is told of each step, and Log of what happens to a port.
	Say, Log func(line string)
	// Config is nil until one has been read without error.
	Config *config.Config
	// settledAt describes the host as it was when nothing was left to do.
	settledAt string
	// uneven names the disks whose clients are watched for leaving, which changes no port.
	uneven []string
	// keptAddresses are those of the Soft-RoCE ports, when they were last told to outlast a pulled cable.
	keptAddresses string
	// keepWhenUnused is set while that has to wait for the clients to leave.
	keepWhenUnused bool
}

// Round returns what is amiss. It needs the lock.
func (s *Service) Round() error {
	drain, _ := s.LoadDrain() // the sweep reports that
	errs := []error{s.Sweep(s.Say), s.mendPorts()}
	if err := s.reloadIfAsked(); err != nil {
		return errors.Join(append(errs, err)...)
	}
	errs = append(errs, s.StartSoftRoCE(s.Config.SoftRoCE))
	glimpse := s.Glimpse()
	errs = append(errs, s.keepAddresses(glimpse))
	if seen := fmt.Sprint(glimpse.Fingerprint, drain); seen != s.settledAt || slices.ContainsFunc(s.uneven, s.mayBeUnused) {
		err := errors.Join(s.NotePorts(glimpse), s.serveConfig())
		if errs, s.settledAt = append(errs, err), ""; err == nil {
			s.settledAt = seen
		}
	}
	return errors.Join(errs...)
}

func (s *Service) mayBeUnused(name string) bool {
	disk, err := s.Disk(name)
	return err != nil || !disk.InUse()
}

// mendPorts leaves it to the plan to move the exports to the new device.
func (s *Service) mendPorts() error {
	remade, err := s.MendSoftRoCE()
	for _, iface := range remade {
		s.Log(fmt.Sprintf("made the Soft-RoCE port of %s anew, as its QP1 broke while the interface was down", iface))
	}
	return err
}

func (s *Service) reloadIfAsked() error {
	if s.Config != nil && !s.Has(reloadMark) {
		return nil
	}
	// A command may have served newer files, so the old config must not be served again.
	s.Config, s.settledAt = nil, ""
	c, err := s.ReadConfig()
	if err == nil {
		err = s.Remove(reloadMark)
	}
	if err == nil {
		s.Config = &c
	}
	return err
}

// keepAddresses acts whenever an address appears, since at boot networkd may not have taken up the interface yet.
func (s *Service) keepAddresses(glimpse host.Glimpse) error {
	if glimpse.Addresses == s.keptAddresses {
		return nil
	}
	disks, err := s.ReadDisks()
	inUse := slices.ContainsFunc(disks, lio.Disk.InUse)
	if err != nil || inUse && s.keepWhenUnused {
		return err
	}
	s.keptAddresses, s.keepWhenUnused = glimpse.Addresses, false
	var errs []error
	for _, port := range glimpse.SoftRoCE {
		shared := glimpse.Exports[port.GID.GUID].Shared()
		err := s.KeepAddress(port, inUse || shared)
		if errors.Is(err, rdma.ErrPortInUse) && shared {
			err = errors.New("systemd-networkd would drop its address for a moment, under another tool's export; set IgnoreCarrierLoss=yes for it")
		} else if errors.Is(err, rdma.ErrPortInUse) {
			s.keptAddresses, s.keepWhenUnused = "", true
		}
		if err != nil {
			errs = append(errs, fmt.Errorf("port %s may not outlast a pulled cable: %w", port, err))
		}
	}
	return errors.Join(errs...)
}

func (s *Service) serveConfig() error {
	if err := s.Prepare(*s.Config); err != nil {
		return err
	}
	changes, planned, err := s.converge(*s.Config, Manner{Say: s.Say, BackOff: true})
	s.uneven = planned.Uneven
	errs := []error{err}
	for _, note := range append(changes.Pending, changes.Warnings...) {
		errs = append(errs, note.Err())
	}
	return errors.Join(errs...)
}
