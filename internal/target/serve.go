package target

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"ramswap/internal/kernel/lio"
	"ramswap/internal/kernel/memory"
	"ramswap/internal/kernel/rdma"
	"ramswap/internal/kernel/sysfs"
	"ramswap/internal/kernel/systemd"
	"ramswap/internal/target/config"
	"ramswap/internal/target/host"
	"ramswap/internal/target/lender"
)

type service struct {
	journal *systemd.Journal
	// config is nil until one has been read without error.
	config *config.Config
	// settledAt describes the host as it was when nothing was left to do.
	settledAt string
	// keptAddresses are those of the Soft-RoCE ports, when they were last told to outlast a pulled cable.
	keptAddresses string
	// keepWhenUnused is set while that has to wait for the clients to leave.
	keepWhenUnused bool
	said           map[string]bool
}

// serve is the resident service. It exports on each port as it appears, and carries out drains and pending changes.
// It tears nothing down when it returns.
func serve() error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	hangup := make(chan os.Signal, 1)
	signal.Notify(hangup, syscall.SIGHUP)
	s := &service{journal: systemd.NewJournal(os.Stderr)}
	defer s.journal.Flush()
	// This host may swap too, and must still answer its clients when that swap is away.
	if err := memory.LockProgram(); err != nil {
		s.journal.Printf("%v", err)
	}
	if err := this.MakeRoomForDrain(); err != nil {
		s.journal.Printf("%v", err)
	}
	systemd.Ready()
	go watchReboots(ctx, s.journal)
	for {
		s.announce(this.Locked(s.round))
		select {
		case <-ctx.Done():
			return nil
		case <-hangup:
			if err := this.SetMark(reloadMark, true); err != nil {
				s.journal.Printf("%v", err)
			}
		case <-time.After(lender.PollInterval):
		}
	}
}

// round returns what is amiss.
func (s *service) round() error {
	drain, _ := this.LoadDrain() // the sweep reports that
	errs := []error{this.Sweep(s.progress), s.mendPorts()}
	if err := s.readConfig(); err != nil {
		return errors.Join(append(errs, err)...)
	}
	errs = append(errs, rdma.EnsureSoftRoCE(s.config.SoftRoCE...))
	ports, exports := rdma.Ports(sysfs.Sys), lio.Survey()
	errs = append(errs, s.keepAddresses(ports))
	seen := fmt.Sprint(ports, exports, drain, lio.Copies())
	for _, port := range ports {
		seen += fmt.Sprint(" ", port.Instance())
	}
	if seen != s.settledAt {
		err := errors.Join(host.ThisHost.CompleteBindings(exports), host.ThisHost.NotePrefixes(ports), s.serveConfig())
		if errs = append(errs, err); err == nil {
			s.settledAt = seen
		}
	}
	return errors.Join(errs...)
}

// mendPorts leaves it to the plan to move the exports to the new device.
func (s *service) mendPorts() error {
	remade, err := rdma.MendSoftRoCE()
	for _, iface := range remade {
		s.journal.Printf("made the Soft-RoCE port of %s anew, as its QP1 broke while the interface was down", iface)
	}
	return err
}

func (s *service) readConfig() error {
	if s.config != nil && !this.Has(reloadMark) {
		return nil
	}
	// A command may have served newer files, so the old config must not be served again.
	s.config, s.settledAt = nil, ""
	_, c, err := load()
	if err == nil {
		err = errors.Join(recordPolicy(c.RefuseReboot), this.Remove(reloadMark))
	}
	if err == nil {
		s.config = &c
	}
	return err
}

// keepAddresses acts whenever an address appears, since at boot networkd may not have taken up the interface yet.
func (s *service) keepAddresses(ports []rdma.Port) error {
	var addresses string
	ports = slices.DeleteFunc(slices.Clone(ports), func(port rdma.Port) bool { return !port.Software() })
	for _, port := range ports {
		addresses += fmt.Sprint(port.Addresses())
	}
	if addresses == s.keptAddresses {
		return nil
	}
	disks, err := this.ReadDisks()
	inUse := slices.ContainsFunc(disks, lio.Disk.InUse)
	if err != nil || inUse && s.keepWhenUnused {
		return err
	}
	s.keptAddresses, s.keepWhenUnused = addresses, false
	var errs []error
	for _, port := range ports {
		_, err := port.KeepAddress(inUse, func(command *exec.Cmd) (string, error) {
			output, err := command.Output()
			return string(output), err
		})
		if errors.Is(err, rdma.ErrPortInUse) {
			s.keptAddresses, s.keepWhenUnused = "", true
		}
		if err != nil {
			errs = append(errs, fmt.Errorf("port %s may not outlast a pulled cable: %w", port, err))
		}
	}
	return errors.Join(errs...)
}

func (s *service) serveConfig() error {
	if err := loadModule(*s.config); err != nil {
		return err
	}
	changes, err := this.Converge(*s.config, lender.Manner{Say: s.progress, BackOff: true})
	errs := []error{err}
	for _, note := range append(changes.Pending, changes.Warnings...) {
		errs = append(errs, note.Err())
	}
	return errors.Join(errs...)
}

func (s *service) progress(line string) {
	s.say(line)
	s.journal.Status(line)
}

// say logs a line once, however often a failing step is tried.
func (s *service) say(line string) {
	if s.said == nil {
		s.said = map[string]bool{}
	}
	if !s.said[line] {
		s.said[line] = true
		s.journal.Printf("%s", line)
	}
}

func (s *service) announce(troubles error) {
	if troubles == nil {
		s.said = nil
		s.journal.Status(fmt.Sprintf("declared clients: %d", len(s.config.Clients)))
		return
	}
	lines := strings.Split(troubles.Error(), "\n")
	for _, line := range lines {
		s.say(line)
	}
	s.journal.Status(lines[0])
}
