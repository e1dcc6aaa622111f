package host

import (
	"testing"
	"time"

	"ramswap/internal/client/clienttest"
	"ramswap/internal/client/config"
	"ramswap/internal/kernel/md"
	"ramswap/internal/plumbing/size"
	"ramswap/internal/plumbing/testkit"
)

func TestAFillTakesTurnsOnlyWithHeavyPaging(t *testing.T) {
	const free, rests = config.FastestFill, restingFill
	for name, c := range map[string]struct {
		first   size.Bytes
		mayRest bool
		// busy is the swap's in each 2 s.
		busy time.Duration
		want [4]size.Bytes
	}{
		"heavy paging":                    {free, true, 1900 * time.Millisecond, [...]size.Bytes{free, rests, free, rests}},
		"light paging":                    {free, true, 900 * time.Millisecond, [...]size.Bytes{free, free, free, free}},
		"a target waits for the fill":     {free, false, 2 * time.Second, [...]size.Bytes{free, free, free, free}},
		"the last owner died in a rest":   {rests, false, 0, [...]size.Bytes{free, free, free, free}},
		"the config gives the least pace": {size.MiB, true, 2 * time.Second, [...]size.Bytes{size.MiB, size.MiB, size.MiB, size.MiB}},
	} {
		array := md.Named(testkit.Tree(t, map[string]string{"block/md_ramswap00000001/md/sync_speed_max": "200000 (system)"}), 1)
		if err := array.LimitFill(c.first); err != nil {
			t.Fatal(err)
		}
		var turns fillTurns
		for i, want := range c.want {
			err := turns.take(array, c.mayRest, time.Duration(i)*c.busy, time.Unix(int64(2*i), 0))
			if got := array.FillLimit(); got != want || err != nil {
				t.Errorf("%s, turn %d: got %s, %v; want %s", name, i, got, err, want)
			}
		}
	}
}

func TestANewOwnerGivesTheNextFillTheConfigsSpeed(t *testing.T) {
	for _, earlier := range []size.Bytes{2 * size.MiB, restingFill, config.FastestFill} {
		for _, want := range []size.Bytes{3 * size.MiB, config.FastestFill} {
			tree := clienttest.New(t)
			tree.AddMirror("safe")
			array := tree.ArrayOf("safe")
			tree.Write("sys/block/"+array.String()+"/md", map[string]string{"sync_speed_max": ""})
			must(t, array.LimitFill(earlier), open(t, tree, "safe").AddSpare(2, want))
			if got := array.FillLimit(); got != want {
				t.Errorf("after %s: got %s; want %s", earlier, got, want)
			}
		}
	}
}
