package discovery

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"ramswap/internal/kernel/sysfs"
	"ramswap/internal/plumbing/address"
	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/testkit"
)

// fabric has two active ports, whose umad numbers are not in their order, one that is down, and one on RoCE.
func fabric(t *testing.T, ibsrpdm string) sysfs.Dir {
	sys := testkit.Tree(t,
		testkit.InfiniBandPort("ibp1s0", 1, "248a:0703:00bb:0001", "4: ACTIVE"),
		testkit.InfiniBandPort("ibp1s0", 2, "248a:0703:00bb:0002", "4: ACTIVE"),
		testkit.InfiniBandPort("ibp2s0", 1, "248a:0703:00bb:0003", "1: DOWN"),
		testkit.InfiniBandPort("rxe0", 1, "248a:0703:00bb:0004", "4: ACTIVE"),
		map[string]string{
			"class/infiniband/rxe0/ports/1/link_layer": "Ethernet",
			"class/infiniband_mad/umad7/ibdev":         "ibp1s0", "class/infiniband_mad/umad7/port": "1",
			"class/infiniband_mad/umad3/ibdev": "ibp1s0", "class/infiniband_mad/umad3/port": "2",
			"bin/ibsrpdm": "#!/bin/sh\n" + ibsrpdm,
		})
	if err := os.Chmod(sys.Path("bin/ibsrpdm"), 0o755); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", sys.Path("bin"))
	return sys
}

func causes(errs []error) (list []fault.Cause) {
	for _, err := range errs {
		list = append(list, fault.From(err).Cause)
	}
	return list
}

func TestScan(t *testing.T) {
	sys := fabric(t, fmt.Sprintf(`case "$*" in
		"-c -d /dev/infiniband/umad7") echo %s; echo %s;;
		"-c -d /dev/infiniband/umad3") echo %s; echo %s;;
		*) exit 1;; esac`, line, with("ffff", "8004"), with("0011", "0012"), with("id_ext=248a", "id_ext=2003")))
	const both, second = "[248a:0703:00bb:0001 248a:0703:00bb:0002]", "[248a:0703:00bb:0002]"
	partition, foreign := "[248a:0703:00aa:0011] 0x8004 [248a:0703:00bb:0001] true", "[248a:0703:00aa:0011] 0xffff "+second+" false"
	for _, c := range []struct {
		via       string
		pkey      address.PKey
		targets   []string
		obstacles []fault.Cause
	}{
		{"", 0, []string{"[248a:0703:00aa:0011 248a:0703:00aa:0012] 0xffff " + both + " true", partition, foreign}, []fault.Cause{fault.PortDown}},
		{"ibp1s0", 0x0004, []string{partition}, nil},
		{"ibp1s0:2", 0, []string{"[248a:0703:00aa:0012] 0xffff " + second + " true", foreign}, nil},
		{"ibp1s0:2", 0x8004, nil, []fault.Cause{fault.Unreachable}},
		{"0x248A070300BB0001", 0x8005, nil, []fault.Cause{fault.PKeyMismatch}},
	} {
		targets, obstacles, err := Scan(t.Context(), sys, c.via, c.pkey)
		var got []string
		for _, target := range targets {
			got = append(got, fmt.Sprint(target.Ports, target.PKey, target.Via, target.Unfit == nil))
		}
		if err != nil || !slices.Equal(got, c.targets) || !slices.Equal(causes(obstacles), c.obstacles) {
			t.Errorf("%+v: got %q, %v, %v", c, got, obstacles, err)
		}
	}
}

func TestScanSaysWhyItCannot(t *testing.T) {
	sys := fabric(t, "echo "+line+`; case $3 in
		*7) echo Querying SRP targets failed >&2; exit 1;;
		*3) echo failed to get iou info for dlid 0x9 >&2;; esac`)
	expect := func(ctx context.Context, via string, found int, cause fault.Cause, want string) {
		t.Helper()
		targets, obstacles, err := Scan(ctx, sys, via, 0)
		if len(obstacles) > 0 {
			err = obstacles[0]
		}
		if len(targets) != found || !fault.Is(err, cause) || !strings.Contains(err.Error(), want) {
			t.Errorf("via %s: got %v, %v; want %s", via, targets, err, want)
		}
	}
	expect(t.Context(), "rxe0", 0, fault.NoDiscovery, "RoCE")
	expect(t.Context(), "ib9", 0, fault.BadInput, "248a:0703:00bb:0002")
	expect(t.Context(), "ibp1s0:1", 1, fault.NoDiscovery, "Querying SRP targets failed")
	expect(t.Context(), "ibp1s0:2", 1, fault.NoDiscovery, "may have missed a target")
	sys = fabric(t, "exec /bin/sleep 3600")
	brief, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	expect(brief, "ibp1s0:1", 0, fault.NoDiscovery, "--timeout")
	if err := os.RemoveAll(sys.Path("class/infiniband_mad")); err != nil {
		t.Fatal(err)
	}
	expect(t.Context(), "", 0, fault.ModuleMissing, "modprobe ib_umad")
	defer func(was string) { packagedProgram = was }(packagedProgram)
	packagedProgram = sys.Path("absent")
	t.Setenv("PATH", "")
	expect(t.Context(), "", 0, fault.NoDiscovery, "apt install srptools")
}
