package memory

import (
	"fmt"
	"strings"
	"testing"

	"ramswap/internal/plumbing/size"
)

// zoneText is one zone of /proc/zoneinfo, in pages. Its watermarks are 100, 200 and 300.
func zoneText(node int, name string, free int, protection, nodeStats string) string {
	return fmt.Sprintf(`Node %d, zone %8s
%s  pages free     %d
        boost    0
        min      100
        low      200
        high     300
        managed  100000
        protection: (%s)
      nr_free_cma  0
  pagesets
    cpu: 0
              count: 7
              high:  9999
`, node, name, nodeStats, free, protection)
}

func nodeText(anonymous, file int) string {
	return fmt.Sprintf("  per-node stats\n      nr_inactive_anon %d\n      nr_active_file %d\n", anonymous, file)
}

func TestZones(t *testing.T) {
	const none = "0, 0, 0, 0, 0"
	roomy := zoneText(0, "Normal", 1000, none, nodeText(5000, 0))
	for name, c := range map[string]struct {
		text string
		want Zones
	}{
		"what DMA32 keeps for devices is not free": {
			zoneText(0, "DMA32", 5400, "0, 0, 5000, 5000, 5000", nodeText(0, 0)) + zoneText(0, "Normal", 150, none, ""),
			Zones{Usable: 550, Headroom: 100},
		},
		"nor is what only programs may use": {roomy + zoneText(0, "Movable", 9000, none, ""), Zones{Usable: 1000, Headroom: 700}},
		"a node with cache to drop":         {roomy + zoneText(1, "Normal", 110, none, nodeText(5000, 5000)), Zones{1110, 700, true, false}},
		"a node with only swap to turn to":  {roomy + zoneText(1, "Normal", 110, none, nodeText(5000, 10)), Zones{1110, 700, true, true}},
		"a node that is full of huge pages": {roomy + zoneText(1, "Normal", 110, none, nodeText(10, 10)), Zones{Usable: 1110, Headroom: 700}},
		"the only node":                     {zoneText(0, "Normal", 110, none, nodeText(5000, 10)), Zones{Usable: 110}},
	} {
		if got, err := parseZones([]byte(c.text), 1); err != nil || got != c.want {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
	if _, err := parseZones(nil, 1); err == nil {
		t.Error("an empty file passes for a host with no free memory")
	}
}

func FuzzZones(f *testing.F) {
	f.Add(zoneText(0, "DMA32", 5400, "0, 0, 5000, 5000, 5000", nodeText(1, 2)))
	f.Fuzz(func(t *testing.T, text string) {
		if zones, _ := parseZones([]byte(text), 4*size.KiB); zones.Headroom < 0 || zones.Headroom > zones.Usable || zones.NodeDry && !zones.NodeLow {
			t.Errorf("got %+v", zones)
		}
	})
}

func FuzzMeminfoIsWholeOrAnError(f *testing.F) {
	f.Add("MemTotal: 9 kB\nMemFree: 8 kB\nMemAvailable: 7 kB\nSwapCached: 0 kB\nActive(file): 1 kB\nInactive(file): 2 kB\nDirty: 3 kB\nSReclaimable: 4 kB\n")
	f.Add("MemTotal: many kB\n")
	f.Fuzz(func(t *testing.T, text string) {
		if _, err := parse([]byte(text)); err == nil && strings.Count(text, ":") < infoFields {
			t.Error("lines are missing")
		}
	})
}
