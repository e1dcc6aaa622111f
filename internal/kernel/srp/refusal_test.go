package srp

import (
	"net/netip"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"ramswap/internal/kernel/rdma"
	"ramswap/internal/plumbing/fault"
)

func TestARefusalKeepsTheSecret(t *testing.T) {
	const log = "scsi host3: ib_srp: REJ received\nscsi host3: ib_srp: SRP LOGIN REJECTED, reason 0x00010006\n" +
		"scsi host3: ib_srp: Connection 0/1 to 192.0.2.1 failed\n"
	err := Login{Address: netip.MustParseAddrPort("192.0.2.1:5555"), Extension: 0x5ec2e75ec2e75ec2}.explain(rdma.Port{}, unix.ECONNRESET, strings.NewReader(log))
	if err.Cause != fault.ACLMismatch || strings.Contains(err.Error(), "5ec2") || !strings.Contains(err.Fix, "client-config") {
		t.Errorf("got %v", err)
	}
}
