package main

import (
	"strings"
	"testing"

	"ramswap/internal/client/top"
)

func TestTopDrawsAShortHistoryAndKeepsNamesAsText(t *testing.T) {
	histories := map[string]history{"ended.service": {}}
	var sample top.Sample
	for look := range 20 {
		sample.Units = []top.Unit{{Name: "a\x1b[2J", SwapBytes: 1 << 20, FaultsPerSecond: float64(max(look-13, 0))}}
		histories = extend(histories, sample)
	}
	lines := topLines(sample, histories)
	if got := strings.Join(strings.Fields(lines[2]), " "); got != "████████ 1 MiB 0 B ▁▁▃▄▅▆▇█ 6 - no a\ufffd[2J" || len(histories) != 1 {
		t.Errorf("got %q, and %d histories", got, len(histories))
	}
}
