package host

import (
	"errors"
	"fmt"
	"os/exec"

	"ramswap/internal/kernel/lio"
	"ramswap/internal/kernel/qp1"
	"ramswap/internal/kernel/rdma"
	"ramswap/internal/kernel/sysfs"
	"ramswap/internal/plumbing/address"
	"ramswap/internal/plumbing/conf"
)

// Glimpse is the part of a host that is cheap enough to poll.
type Glimpse struct {
	Ports []rdma.Port
	// Exports lacks the ACLs.
	Exports map[address.GUID]lio.Export
	// Fingerprint changes whenever a port or an export does.
	Fingerprint string
	// SoftRoCE lists the ports of that kind, and Addresses describes the addresses that they have.
	SoftRoCE  []rdma.Port
	Addresses string
}

// Glimpse is part of Ports.
func (Linux) Glimpse() Glimpse {
	g := Glimpse{Ports: rdma.Ports(sysfs.Sys), Exports: lio.Survey()}
	g.Fingerprint = fmt.Sprint(g.Ports, g.Exports, lio.Copies())
	for _, port := range g.Ports {
		g.Fingerprint += fmt.Sprint(" ", port.Instance())
		if port.Software() {
			g.SoftRoCE, g.Addresses = append(g.SoftRoCE, port), g.Addresses+fmt.Sprint(port.Addresses())
		}
	}
	return g
}

// NotePorts is part of Ports.
func (h Linux) NotePorts(g Glimpse) error {
	return errors.Join(h.completeBindings(g.Exports), h.notePrefixes(g.Ports))
}

// LoadModule is part of Ports.
func (Linux) LoadModule(service address.GUID) error {
	if lio.ServiceGUID() == 0 && service != 0 && service != lio.PinnedGUID() {
		if err := (conf.File{Path: lio.PinFile, Text: lio.PinText(service)}).Save(); err != nil {
			return err
		}
	}
	return lio.Load()
}

// StartSoftRoCE is part of Ports.
func (Linux) StartSoftRoCE(ifaces []string) error { return rdma.EnsureSoftRoCE(ifaces...) }

// MendSoftRoCE is part of Ports.
func (Linux) MendSoftRoCE() ([]string, error) { return qp1.Mend(lio.SharedSoftRoCE()) }

// KeepAddress is part of Ports.
func (Linux) KeepAddress(port rdma.Port, inUse bool) error {
	_, err := port.KeepAddress(inUse, func(command *exec.Cmd) (string, error) {
		output, err := command.Output()
		return string(output), err
	})
	return err
}
