//go:build lab

package lab

import (
	"fmt"
	"testing"
	"time"

	"ramswap/lab/internal/rig"
)

// BenchmarkIdle measures the resident processes with swap on and nothing paging. Emulation makes all CPU time dear,
// so the peer is a shell loop in the same guest that looks at /proc/swaps once a second.
func BenchmarkIdle(b *testing.B) {
	const window = 2 * time.Minute
	p := pair{Lab: rig.New(b)}
	hosts{}.boot(&p, pairing{rig.Debian12, rig.Debian13})
	residents := map[*rig.Guest]string{p.store: "ramswap-target", p.node: "ramswap@store1"}
	cpu := func(g *rig.Guest, unit string) (nanoseconds float64) {
		if _, err := fmt.Sscan(g.Run("systemctl show -P CPUUsageNSec "+unit), &nanoseconds); err != nil {
			b.Fatal(err)
		}
		return nanoseconds
	}
	for guest := range residents {
		guest.Run("systemd-run -q -u peer sh -c 'while sleep 1; do cat /proc/swaps; done >/dev/null'")
	}
	time.Sleep(10 * time.Second)
	before := map[*rig.Guest][2]float64{}
	for guest, unit := range residents {
		before[guest] = [2]float64{cpu(guest, unit), cpu(guest, "peer")}
	}
	time.Sleep(window)
	for guest, unit := range residents {
		own, peer := cpu(guest, unit)-before[guest][0], cpu(guest, "peer")-before[guest][1]
		var locked, journald float64
		if _, err := fmt.Sscan(guest.Run(`field() { sed -nE "s/^$1: *([0-9]+).*/\1/p" /proc/$(systemctl show -P MainPID $2)/smaps_rollup; }
			field Locked `+unit+`; field Rss systemd-journald`), &locked, &journald); err != nil {
			b.Fatal(err)
		}
		b.ReportMetric(100*own/float64(window), guest.Name+"-%CPU")
		b.ReportMetric(own/peer, guest.Name+"-CPU/loop")
		b.ReportMetric(locked/1024, guest.Name+"-locked-MiB")
		b.ReportMetric(locked/journald, guest.Name+"-locked/journald")
	}
	b.ReportMetric(0, "ns/op")
}
