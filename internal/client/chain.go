package client

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"ramswap/internal/client/config"
	"ramswap/internal/client/host"
	"ramswap/internal/client/machine"
	"ramswap/internal/client/offload"
	"ramswap/internal/client/probe"
	"ramswap/internal/client/supervise"
	"ramswap/internal/kernel/lio"
	"ramswap/internal/kernel/rdma"
	"ramswap/internal/kernel/srp"
	"ramswap/internal/kernel/systemd"
	"ramswap/internal/plumbing/conf"
	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/size"
)

// Hook runs one link of the udev and systemd chain, and returns what it prints. Only the package's own
// units and rules call it, so the links and their arguments may change with them.
func Hook(link string, args []string) (string, error) {
	if err := fault.RequireRoot(); err != nil {
		return "", err
	}
	switch {
	case link == "prepare":
		return "", prepare()
	case link == "start":
		return "", startAreas()
	case link == "identify" && len(args) == 1:
		return identify(args[0]), nil
	case link == "teardown":
		return "", teardown()
	case link == "offload":
		offload.New(owners.Host, func(line string) { fmt.Fprintln(os.Stderr, line) }).Run()
	case link == "bench" && len(args) == 2:
		return measure(args[0], args[1])
	case link == "release" && len(lio.SharedSoftRoCE()) > 0:
		return "Soft-RoCE stays on until the next boot, since another tool exports on it\n", nil
	case link == "release":
		return "", rdma.RemoveSoftRoCE("ramswap-target")
	case (link == "own" || link == "stand-in") && len(args) == 1:
		name, err := conf.ParseName(args[0])
		if err != nil {
			return "", err
		}
		return "", supervise.Own(name, link == "stand-in")
	}
	return "", fault.Input("there is no hook %.80q with %d arguments", link, len(args))
}

// prepare runs at boot, and nothing waits for it.
func prepare() error {
	_, c, err := config.Load()
	if err != nil {
		return err
	}
	hadPort := len(rdma.Ports(owners.Sys())) > 0
	present, missing := rdma.PresentInterfaces(c.SoftRoCE)
	errs := []error{rdma.EnsureSoftRoCE(present...)}
	if len(c.Targets) > 0 {
		if err = host.LoadModules(c.Areas...); err == nil && (hadPort || len(c.Disks) > 0) {
			// udev does this too, but not for a port that was there before the package, and a local copy needs none.
			err = systemd.Start("ramswap-client.service")
		}
	}
	for len(missing) > 0 {
		systemd.Status("waiting for " + strings.Join(missing, ", "))
		time.Sleep(time.Second)
		if present, missing = rdma.PresentInterfaces(missing); len(present) > 0 {
			errs = append(errs, rdma.EnsureSoftRoCE(present...))
		}
	}
	return errors.Join(append(errs, err)...)
}

// startAreas runs whenever an RDMA device appears.
func startAreas() error {
	if stopping, err := systemd.Stopping(); stopping || err != nil {
		return err
	}
	_, c, err := config.Load()
	errs := []error{err, owners.ClearShutdown()}
	for _, name := range c.Names() {
		errs = append(errs, owners.Wake(name))
	}
	return errors.Join(errs...)
}

// identify tells udev which area's session a disk hangs off, if any.
func identify(devicePath string) string {
	tag := srp.TagAbove(owners.Sys(), devicePath)
	if tag == probe.Tag {
		return "RAMSWAP_PROBE=1\n"
	}
	for _, name := range owners.Known() {
		stack, _ := owners.StackOf(name) // its owner reports the error
		for site := range machine.Sites {
			if id := machine.SessionID(stack, site); srp.TagOf(id) == tag {
				return "RAMSWAP_AREA=" + name + "\nRAMSWAP_COPY=" + id + "\n"
			}
		}
	}
	return ""
}

// teardown acts only at shutdown, so that stopping or restarting its unit touches no swap.
func teardown() error {
	if stopping, err := systemd.Stopping(); !stopping {
		return err
	}
	withdraw, err := owners.RequestShutdown()
	if err != nil {
		return err
	}
	defer withdraw()
	return owners.AwaitDown(owners.Known(), func(name string, left size.Bytes) {
		systemd.ExtendTimeout(time.Minute)
		systemd.Status(describeSwapoff(name, left))
	})
}
