package discovery

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"ramswap/internal/kernel/mad"
	"ramswap/internal/kernel/rdma"
	"ramswap/internal/kernel/sysfs"
	"ramswap/internal/plumbing/address"
	"ramswap/internal/plumbing/fault"
)

const useClientConfig = "run `ramswap-target client-config NAME` on the target, and give its output to `ramswap-client add -`"

// packagedProgram is outside an ordinary user's PATH.
var packagedProgram = "/usr/sbin/ibsrpdm"

// Scan asks once on each InfiniBand port, or on the one that via names. A pkey of 0 keeps every partition.
// The obstacles say why the list may be short.
func Scan(ctx context.Context, sys sysfs.Dir, via string, pkey address.PKey) (targets []Target, obstacles []error, err error) {
	ports, err := choosePorts(rdma.Ports(sys), via)
	if err != nil {
		return nil, nil, err
	}
	program, err := exec.LookPath("ibsrpdm")
	if err != nil {
		program, err = exec.LookPath(packagedProgram)
	}
	if err != nil {
		return nil, nil, fault.New(fault.NoDiscovery, "discovery needs ibsrpdm, which is not installed").
			WithFix("it comes with srptools, and installing that enables srp_daemon, which logs in to every target; "+
				"so run `systemctl mask srp_daemon && apt install srptools`, or with no discovery, %s", useClientConfig)
	}
	outputs, errs := make([]string, len(ports)), make([]error, len(ports))
	var asking sync.WaitGroup
	for i, port := range ports {
		asking.Add(1)
		go func() {
			defer asking.Done()
			outputs[i], errs[i] = ask(ctx, program, port, pkey)
		}()
	}
	asking.Wait()
	for i, port := range ports {
		// ibsrpdm has no option for a partition. It tries each one in the port's table.
		for _, l := range logins(outputs[i]) {
			if t := l.target(); pkey == 0 || pkey.SamePartition(t.PKey) {
				t.Via = []address.GUID{port.GID.GUID}
				targets = merge(targets, t)
			}
		}
	}
	if len(targets) == 0 && slices.Contains(errs, nil) { // otherwise the fault is not known to be the target's
		errs = append(errs, fault.New(fault.Unreachable, "no target answered").
			WithFix("run `ramswap-target doctor` on the target; or with no discovery, %s", useClientConfig))
	}
	return targets, slices.DeleteFunc(errs, func(err error) bool { return err == nil }), nil
}

func choosePorts(ports []rdma.Port, via string) ([]rdma.Port, error) {
	if len(ports) == 0 {
		return nil, rdma.ErrNoPort("ramswap-client")
	}
	if via = strings.TrimSpace(via); via != "" {
		guid, _ := address.ParsePortGUID(via)
		all := address.Strings(ports)
		ports = slices.DeleteFunc(ports, func(p rdma.Port) bool {
			return p.GID.GUID != guid && !slices.Contains([]string{p.Device, fmt.Sprintf("%s:%d", p.Device, p.Number), p.Netdev}, via)
		})
		if len(ports) == 0 {
			return nil, fault.Input("this host has no port %.80q", via).WithFix("choose from %s", strings.Join(all, ", "))
		}
	}
	first := ports[0]
	if ports = slices.DeleteFunc(ports, func(p rdma.Port) bool { return p.Ethernet }); len(ports) == 0 {
		return nil, fault.New(fault.NoDiscovery, "port %s is RoCE, which has no discovery: only InfiniBand keeps a directory of its ports", first).
			WithFix("%s", useClientConfig)
	}
	return ports, nil
}

// ask returns what was found before a failure too.
func ask(ctx context.Context, program string, port rdma.Port, pkey address.PKey) (string, error) {
	switch {
	case !port.Active():
		return "", port.ErrDown()
	case pkey != 0 && !port.InPartition(pkey):
		return "", fault.New(fault.PKeyMismatch, "port %s is not in partition %s", port, pkey).
			WithFix("add it to that partition in the subnet manager's partitions.conf")
	}
	device, err := mad.Device(port)
	if err != nil {
		return "", fault.New(fault.ModuleMissing, "ibsrpdm needs a umad device: %v", err).WithFix("run `modprobe ib_umad`")
	}
	var complaints strings.Builder
	command := exec.CommandContext(ctx, program, "-c", "-d", device)
	command.Stderr, command.WaitDelay = &complaints, time.Second
	output, err := command.Output()
	said := strings.Join(strings.Fields(complaints.String()), " ")
	switch {
	case err == nil && said == "":
	case err == nil: // it skips a port that does not answer, and still exits 0
		err = fault.New(fault.NoDiscovery, "ibsrpdm may have missed a target on port %s: %.300s", port, said).
			WithFix("if yours is not listed, %s", useClientConfig)
	case ctx.Err() != nil:
		err = fault.New(fault.NoDiscovery, "ibsrpdm did not finish in time on port %s", port).WithFix("allow more with --timeout, or %s", useClientConfig)
	case errors.Is(unix.Access(device, unix.R_OK|unix.W_OK), unix.EACCES):
		err = fault.New(fault.NotRoot, "only root may open %s", device).WithFix("run it with sudo")
	default:
		err = fault.New(fault.NoDiscovery, "ibsrpdm failed on port %s (%v): %.300s", port, err, said).
			WithFix("`ramswap-client doctor` checks the port; with no discovery, %s", useClientConfig)
	}
	return string(output), err
}
