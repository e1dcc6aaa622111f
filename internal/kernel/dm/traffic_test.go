package dm

import (
	"testing"
	"time"

	"ramswap/internal/plumbing/size"
	"ramswap/internal/plumbing/testkit"
)

func TestTrafficCountsSectors(t *testing.T) {
	sys := testkit.Tree(t, map[string]string{
		"block/dm-3/stat": "      11       12     2048       14       15       16 8589934592       18        0       20       21 0 0 0 0 0 0",
		"block/dm-4/stat": "      11       12     2048",
	})
	for node, want := range map[string]Traffic{"/dev/dm-3": {size.MiB, 4 * size.TiB, 11, 14 * time.Millisecond, 20 * time.Millisecond}, "/dev/dm-4": {}, "/dev/dm-5": {}} {
		if got := (Map{Node: node}).Traffic(sys); got != want {
			t.Errorf("%s: got %v, want %v", node, got, want)
		}
	}
}
