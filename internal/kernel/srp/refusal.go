package srp

import (
	"cmp"
	"io"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"ramswap/internal/diagnosis/klog"
	"ramswap/internal/kernel/rdma"
	"ramswap/internal/plumbing/conf"
	"ramswap/internal/plumbing/fault"
)

// Reason words a case from the log with all that is known of the login.
func (l Login) Reason(from rdma.Port, c klog.Case) *fault.Error {
	host, _ := os.Hostname()
	host, _, _ = strings.Cut(host, ".")
	if c.ClientName = "NAME"; isName(host) {
		c.ClientName = host
	}
	c.Client, c.Service, c.Extension, c.HasExtension = from.GID.GUID, l.Service, l.Extension, true
	if c.Target = l.Place(); !l.ByIP() {
		c.PKey = l.PKey
	}
	return c.Err()
}

func isName(text string) bool {
	_, err := conf.ParseName(text)
	return err == nil
}

// Place is the destination as a log has it.
func (l Login) Place() klog.Place {
	if l.ByIP() {
		return klog.Place{Address: l.Address.Addr().WithZone("")}
	}
	return klog.Place{Port: l.Port}
}

// explain reads what the kernel has logged since the login began, which other logins may have added to.
func (l Login) explain(from rdma.Port, errno unix.Errno, logged io.Reader) *fault.Error {
	switch {
	case errno == unix.EEXIST:
		return fault.New(fault.SessionExists, "port %s already has a session to service %s", from.GID.GUID, l.Service).
			WithFix("log that one out, or set another initiator_ext on both hosts")
	case errno == unix.EAGAIN && !l.ByIP(): // the port has heard of no manager yet
		return from.ErrManagerSilent()
	case errno == unix.ENOENT && !l.ByIP():
		return l.ErrNotInPartition(from)
	}
	log, _ := klog.Read(logged) // what was read still counts
	for _, c := range log.Cases() {
		if c.Explained() && !c.AtTarget && c.Target.Is(l.Place()) {
			return cmp.Or(l.askFabric(from, c.Cause()), l.Reason(from, c))
		}
	}
	if slices.Contains([]unix.Errno{unix.ENXIO, unix.EHOSTUNREACH, unix.ENETUNREACH, unix.ETIMEDOUT}, errno) {
		return l.Reason(from, klog.Unanswered())
	}
	return fault.New(fault.Failed, "the login to %s failed: %v", l.Destination(), errno).WithFix("run `ramswap-target doctor` on the target, and `ramswap-client explain` here")
}

// askFabric tells apart the causes that the kernel logs alike.
func (l Login) askFabric(from rdma.Port, logged fault.Cause) *fault.Error {
	if logged == fault.NoListener {
		return l.otherService(from)
	}
	if logged == fault.PathLookupFailed {
		return l.WhyNoPath(from)
	}
	return nil
}

// ErrNotInPartition is the error for a local port that lacks the login's P_Key.
func (l Login) ErrNotInPartition(from rdma.Port) *fault.Error {
	return fault.New(fault.PKeyMismatch, "port %s is not in partition %s", from, l.PKey).
		WithFix("add it in the subnet manager's partitions.conf, or correct pkey")
}
