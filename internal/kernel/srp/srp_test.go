package srp

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"ramswap/internal/kernel/rdma"
	"ramswap/internal/plumbing/address"
	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/testkit"
)

var (
	byIP = Login{Service: 1, Address: netip.MustParseAddrPort("192.0.2.1:5555")}
	byIB = Login{Service: 1, Port: address.GID{Prefix: address.DefaultPrefix, GUID: 0x5849560e53b70b01}, PKey: 0x8004}
)

const (
	failedByIP = "scsi host2: ib_srp: Connection 0/1 to 192.0.2.1 failed"
	failedByIB = "scsi host2: ib_srp: Connection 0/4 to fe80:0000:0000:0000:5849:560e:53b7:0b01 failed"
	rejected   = "scsi host2: ib_srp: SRP LOGIN REJECTED, reason "
)

func TestRefusalsAreToldApart(t *testing.T) {
	for _, c := range []struct {
		login Login
		errno unix.Errno
		log   []string
		want  fault.Cause
	}{
		{byIP, unix.ECONNRESET, []string{rejected + "0x00010006", failedByIP}, fault.ACLMismatch},
		{byIB, unix.ECONNRESET, []string{rejected + "0x00010003", failedByIB}, fault.WrongServiceGUID},
		{byIP, unix.ECONNRESET, []string{rejected + "0x00010001", failedByIP}, fault.PortNotEnabled},
		{byIP, unix.ECONNRESET, []string{"scsi host2:   REJ reason 0x8", failedByIP}, fault.NoListener},
		{byIB, unix.EINVAL, []string{"scsi host2: ib_srp: Got failed path rec status -22", failedByIB}, fault.PathLookupFailed},
		{byIB, unix.ENOENT, nil, fault.PKeyMismatch},
		{byIP, unix.EEXIST, nil, fault.SessionExists},
		{byIP, unix.ENXIO, nil, fault.Unreachable},
		// These refusals are of other logins.
		{byIP, unix.ECONNRESET, []string{rejected + "0x00010006", failedByIB}, fault.Failed},
		{byIP, unix.ECONNRESET, []string{"scsi host22: SRP LOGIN REJECTED, reason 0x00010006", failedByIP}, fault.Failed},
	} {
		if got := c.login.explain(rdma.Port{}, c.errno, strings.NewReader(strings.Join(c.log, "\n"))); got.Cause != c.want || got.Fix == "" {
			t.Errorf("%v with %q gives %s: %v", c.errno, c.log, got.Cause, got)
		}
	}
}

// Live sessions carry their tag across upgrades.
func TestOnlyOurOwnSessionIsFound(t *testing.T) {
	const store1 = 1949518131
	files := map[string]string{}
	for host, attributes := range [][2]any{{"ahci", store1}, {"ib_srp", 0}, {"ib_srp", store1}} {
		files[fmt.Sprintf("class/scsi_host/host%d/proc_name", host)] = fmt.Sprint(attributes[0])
		files[fmt.Sprintf("class/scsi_host/host%d/comp_vector", host)] = fmt.Sprint(attributes[1])
	}
	sys := testkit.Tree(t, files)
	if session, found := Find(sys, TagOf("store1")); !found || session.String() != "port-2:1" {
		t.Errorf("got %v, %v", session, found)
	}
	if session, found := Find(sys, TagOf("store2")); found {
		t.Errorf("got %v", session)
	}
}

func TestABlockedWriteCanBeCanceled(t *testing.T) {
	path := t.TempDir() + "/add_target"
	if err := unix.Mkfifo(path, 0o600); err != nil {
		t.Fatal(err)
	}
	reader, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer reader.Close()
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		_, _ = reader.Read(make([]byte, 1)) // the write has begun, and nobody reads the rest
		cancel()
	}()
	if err := writeUntilCanceled(ctx, path, strings.Repeat("x", 1<<22), false); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
