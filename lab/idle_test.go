//go:build lab

package lab

import (
	"fmt"
	"os/exec"
	"testing"
	"time"

	"ramswap/lab/internal/rig"
)

// BenchmarkIdle measures the resident processes with swap on and nothing paging. Emulation makes all CPU time dear,
// so the peer is a shell loop in the same guest that looks at /proc/swaps once a second.
// The machine itself runs that loop too, to show what it costs on a real CPU.
func BenchmarkIdle(b *testing.B) {
	const window = 2 * time.Minute
	const look = "sleep 1; cat /proc/swaps"
	p := (&hosts{client: rig.Debian13, store: stock, node: stock}).boot(rig.New(b, rig.SoftRoCE))
	residents := map[*rig.Guest]string{p.store: "ramswap-target", p.node: "ramswap@store1"}
	cpu := func(g *rig.Guest, unit string) (nanoseconds float64) {
		if _, err := fmt.Sscan(g.Run("systemctl show -P CPUUsageNSec "+unit), &nanoseconds); err != nil {
			b.Fatal(err)
		}
		return nanoseconds
	}
	for guest := range residents {
		guest.Run("systemd-run -q -u peer sh -c 'while :; do " + look + "; done >/dev/null'")
	}
	time.Sleep(10 * time.Second)
	before := map[*rig.Guest][2]float64{}
	for guest, unit := range residents {
		before[guest] = [2]float64{cpu(guest, unit), cpu(guest, "peer")}
	}
	start := time.Now()
	native := exec.Command("sh", "-c", fmt.Sprintf("for _ in $(seq %d); do %s; done", window/time.Second, look))
	if err := native.Run(); err != nil {
		b.Fatal(err)
	}
	elapsed := float64(time.Since(start))
	b.ReportMetric(100*float64(native.ProcessState.UserTime()+native.ProcessState.SystemTime())/elapsed, "native-loop-%CPU")
	for guest, unit := range residents {
		own, peer := cpu(guest, unit)-before[guest][0], cpu(guest, "peer")-before[guest][1]
		var locked, journald float64
		if _, err := fmt.Sscan(guest.Run(`field() { sed -nE "s/^$1: *([0-9]+).*/\1/p" /proc/$(systemctl show -P MainPID $2)/smaps_rollup; }
			field Locked `+unit+`; field Rss systemd-journald`), &locked, &journald); err != nil {
			b.Fatal(err)
		}
		b.ReportMetric(100*own/elapsed, guest.Name+"-%CPU")
		b.ReportMetric(own/peer, guest.Name+"-CPU/loop")
		b.ReportMetric(locked/1024, guest.Name+"-locked-MiB")
		b.ReportMetric(locked/journald, guest.Name+"-locked/journald")
	}
	b.ReportMetric(0, "ns/op")
}
