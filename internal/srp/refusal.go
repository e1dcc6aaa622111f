package srp

import (
	"fmt"
	"io"
	"net/netip"
	"os"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"ramswap/internal/fault"
	"ramswap/internal/rdma"
)

// kernelLog reads what the kernel logs from now on. Every refusal is ECONNRESET, and only the log says why.
type kernelLog int

func openKernelLog() kernelLog {
	fd, _ := unix.Open("/dev/kmsg", unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0) // without it, causes are vaguer
	_, _ = unix.Seek(fd, 0, io.SeekEnd)
	return kernelLog(fd)
}

func (k kernelLog) read() []string {
	var lines []string
	record := make([]byte, 8192)
	for {
		length, err := unix.Read(int(k), record)
		if err != nil {
			return lines
		}
		line, _, _ := strings.Cut(string(record[:length]), "\n")
		lines = append(lines, line)
	}
}

func (k kernelLog) close() { _ = unix.Close(int(k)) }

var failedConnection = regexp.MustCompile(`(scsi host\d+:) .*Connection \d+/\d+ to \[?([0-9a-f.:]+)\]? failed`)

// ownLines picks this login's lines from among those of others that ran at the same time.
func (l Login) ownLines(log []string) string {
	destination := l.Address.Addr()
	if !l.ByIP() {
		destination = l.Port.Addr()
	}
	for _, line := range slices.Backward(log) {
		match := failedConnection.FindStringSubmatch(line)
		if match == nil {
			continue
		}
		if ip, err := netip.ParseAddr(match[2]); err == nil && ip == destination {
			return strings.Join(slices.DeleteFunc(slices.Clone(log), func(other string) bool {
				return !strings.Contains(other, match[1])
			}), "\n") + "\n"
		}
	}
	return ""
}

// DeclareCommand is what the target's admin runs to lend memory to a port of this host.
func DeclareCommand(from rdma.Port) string {
	host, _ := os.Hostname()
	host, _, _ = strings.Cut(host, ".")
	return fmt.Sprintf("ramswap-target add %s %s SIZE", host, from.GID.GUID)
}

func (l Login) explain(from rdma.Port, errno unix.Errno, log []string) *fault.Error {
	target, lines := l.Destination(), l.ownLines(log)
	const checkOrDeclare = "on the target, run `ramswap-target status`, and if this host is not listed, `%s`"
	switch {
	case strings.Contains(lines, "reason 0x00010006"):
		fix := fmt.Sprintf("on the target, run `%s`", DeclareCommand(from))
		if l.Extension != 0 {
			fix += fmt.Sprintf(", and give it initiator_ext = %q", l.Extension)
		}
		return fault.New(fault.ACLMismatch, "the target %s has no disk for port %s", target, from.GID.GUID).
			WithFix("%s; if its status lists this host as drained, run `ramswap-target resume` instead", fix)
	case strings.Contains(lines, "reason 0x00010003"):
		return fault.New(fault.WrongServiceGUID, "%s is not the service GUID of the target %s", l.Service, target).
			WithFix("add the output of `ramswap-target client-config` again")
	case strings.Contains(lines, "reason 0x00010001"):
		return fault.New(fault.PortNotEnabled, "the target %s exports nothing on that port, or is out of memory", target).
			WithFix(checkOrDeclare, DeclareCommand(from))
	case strings.Contains(lines, "max_it_iu_len too large"):
		return fault.New(fault.RequestTooLarge, "the target %s takes smaller requests than this host sends", target).
			WithFix("put back the defaults of ib_srp's max_imm_data here and ib_srpt's srp_max_req_size there")
	case strings.Contains(lines, "REJ reason 0x8\n"):
		return fault.New(fault.NoListener, "nothing listens for this SRP login at %s", target).
			WithFix(checkOrDeclare, DeclareCommand(from))
	case strings.Contains(lines, "stale connection"):
		return fault.New(fault.Failed, "the target %s still had a session from before this host's restart", target).
			WithFix("wait for the next try")
	case errno == unix.EEXIST:
		return fault.New(fault.SessionExists, "port %s already has a session to service %s", from.GID.GUID, l.Service).
			WithFix("log that one out, or set another initiator_ext on both hosts")
	case errno == unix.ENOENT && !l.ByIP():
		return l.ErrNotInPartition(from)
	case strings.Contains(strings.ToLower(lines), "path rec"):
		return fault.New(fault.PathLookupFailed, "the subnet manager knows no path from %s to %s in partition %s", from.GID.GUID, target, l.PKey).
			WithFix("check that the target is up and cabled, and that both ports are in that partition")
	case slices.Contains([]unix.Errno{unix.ENXIO, unix.EHOSTUNREACH, unix.ENETUNREACH, unix.ETIMEDOUT}, errno),
		errno == unix.ECONNRESET && strings.Contains(lines, "Sending CM REQ failed"):
		return fault.New(fault.Unreachable, "the target %s does not answer", target).
			WithFix("check that it is up and cabled, and has an RDMA port on that network")
	}
	return fault.New(fault.Failed, "the login to %s failed: %v", target, errno).WithFix("`journalctl -k` on both hosts says more")
}

// ErrNotInPartition is the error for a local port that lacks the login's P_Key.
func (l Login) ErrNotInPartition(from rdma.Port) *fault.Error {
	return fault.New(fault.PKeyMismatch, "port %s is not in partition %s", from, l.PKey).
		WithFix("add it in the subnet manager's partitions.conf, or correct pkey")
}
