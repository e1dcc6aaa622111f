//go:build sabotage_rules

package sim

import (
	"math"
	"testing"
	"time"

	"ramswap/internal/plumbing/sabotage"
)

// If a rule could be taken out unnoticed, the histories would prove nothing of it.
func TestEachRuleIsMissed(t *testing.T) {
	defer func() { sabotage.Removed = sabotage.NoRule }()
	for rule, name := range []string{
		sabotage.LUNFence: "the LUN fence", sabotage.Proof: "the proof before a resume", sabotage.Handshake: "the key-and-bit handshake",
		sabotage.LastCopyRule: "the last-copy rule", sabotage.DeletionCheck: "the check before a port is deleted",
		sabotage.PathFence: "the fence before a failover",
	}[1:] {
		sabotage.Removed = sabotage.Rule(rule + 1)
		start := time.Now()
		failed, played, _ := search(math.MaxUint64, 1, time.Minute)
		if len(failed) == 0 {
			t.Errorf("without %s, %d histories had no violation", name, played)
			continue
		}
		t.Logf("without %s, after %d histories and %.1f s: %v", name, played, time.Since(start).Seconds(), History(failed[0]).Play(nil).Violation)
		sabotage.Removed = sabotage.NoRule
		if err := History(failed[0]).Play(nil).Violation; err != nil {
			t.Errorf("seed %d fails with every rule too: %v", failed[0], err)
		}
	}
}
