package target

import (
	"strings"
	"testing"
	"time"

	"ramswap/internal/kernel/lio"
	"ramswap/internal/plumbing/address"
	"ramswap/internal/plumbing/runstate"
	"ramswap/internal/plumbing/testkit"
)

func TestOnlyServingCPUsStayAwakeAndOnlyWhileClientsPage(t *testing.T) {
	const latency, counts = "/power/pm_qos_resume_latency_us", "kernel/irq/40/per_cpu_count"
	files := testkit.InfiniBandPort("ibp1s0", 1, "5849:560e:53b7:0b01", "4: ACTIVE")
	files["class/infiniband/ibp1s0/device/msi_irqs/40"], files[counts] = "msix", "0,5,5,0"
	// The third has its admin's bound, and the last a killed service's.
	for cpu, bound := range map[string]string{"0": "0", "1": "0", "2": "100", "3": "11"} {
		files["devices/system/cpu/cpu"+cpu+latency] = bound
	}
	sys := testkit.Tree(t, files)
	v, now, piece := newVigil(sys), time.Duration(0), lio.Piece{Users: []address.InitiatorID{{}}}
	after := func(span time.Duration, commands int64, allowed bool, want string) {
		t.Helper()
		now, piece.Traffic.Commands = now+span, piece.Traffic.Commands+commands
		err := v.update([]lio.Disk{lio.Join("node1", piece)}, runstate.Moment(now), allowed)
		var got []string
		for _, file := range sys.Glob("devices/system/cpu/*" + latency) {
			got = append(got, file.Text(""))
		}
		if err != nil || strings.Join(got, " ") != want {
			t.Fatalf("at %s: got %s, %v, want %s", now, got, err, want)
		}
	}
	after(2*time.Second, 1e6, true, "0 0 100 0")
	after(2*time.Second, 24, true, "0 0 100 0")
	after(2*time.Second, 100, true, "0 11 100 0")
	after(vigilLingers-time.Second, 50, true, "0 11 100 0")
	after(2*time.Second, 3, true, "0 0 100 0")
	if err := sys.Write(counts, "9,5,5,0"); err != nil {
		t.Fatal(err)
	}
	after(2*time.Second, 100, true, "11 0 100 0")
	after(2*time.Second, 100, false, "0 0 100 0")
}
