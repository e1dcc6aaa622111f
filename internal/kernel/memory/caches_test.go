package memory

import (
	"testing"

	"ramswap/internal/plumbing/size"
	"ramswap/internal/plumbing/testkit"
)

const arcstats = "13 1 0x01 123 33456 1 2\nname type data\nc_min 4 100\nsize 4 1000\nmru_evictable_data 4 300\n"

func TestOnlyZFSsCleanCacheCounts(t *testing.T) {
	for stats, want := range map[string]size.Bytes{"": 0, arcstats: 300, arcstats + "mfu_evictable_data 4 700\n": 900} {
		if got := shrinkableARC(stats); got != want {
			t.Errorf("%q gives %d", stats, got)
		}
	}
}

func FuzzARC(f *testing.F) {
	f.Add(arcstats)
	f.Fuzz(func(t *testing.T, stats string) {
		if got := shrinkableARC(stats); got < 0 || got >= 1<<56 {
			t.Errorf("got %d", got)
		}
	})
}

func TestANodesCacheIsAvailable(t *testing.T) {
	sys := testkit.Tree(t, map[string]string{
		"devices/system/node/node1/meminfo": "Node 1 MemTotal:  4096 kB\nNode 1 MemFree:  1024 kB\nNode 1 Active(anon): 9 kB\nNode 1 Inactive(file): 1024 kB",
	})
	if got := Nodes(sys); len(got) != 1 || got[0] != (Node{1, 4 * size.MiB, 2 * size.MiB}) {
		t.Errorf("got %+v", got)
	}
}
