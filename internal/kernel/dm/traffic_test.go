package dm

import (
	"testing"

	"ramswap/internal/plumbing/size"
	"ramswap/internal/plumbing/testkit"
)

func TestTrafficCountsSectors(t *testing.T) {
	sys := testkit.Tree(t, map[string]string{
		"block/dm-3/stat": "      11       12     2048       14       15       16 8589934592       18        0       20       21 0 0 0 0 0 0",
		"block/dm-4/stat": "      11       12     2048",
	})
	for node, want := range map[string][2]size.Bytes{"/dev/dm-3": {size.MiB, 4 * size.TiB}, "/dev/dm-4": {}, "/dev/dm-5": {}} {
		if read, written := (Map{Node: node}).Traffic(sys); want != [2]size.Bytes{read, written} {
			t.Errorf("%s: got %s and %s, want %s", node, read, written, want)
		}
	}
}
