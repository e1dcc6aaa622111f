package srp

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"ramswap/internal/plumbing/size"
	"ramswap/internal/plumbing/testkit"
)

func TestTheDefaultsFollowTheHost(t *testing.T) {
	for _, c := range []struct {
		cpus     int
		ram      size.Bytes
		options  string
		requests int
	}{
		{1, size.GiB, "ch_count=1,queue_size=127,sg_tablesize=128,tl_retry_count=6,max_cmd_per_lun=8", 16},
		{64, size.TiB, "ch_count=4,queue_size=127,sg_tablesize=128,tl_retry_count=6,max_cmd_per_lun=32", 16},
		{4, 256 * size.MiB, "ch_count=4,queue_size=127,sg_tablesize=128,tl_retry_count=6,max_cmd_per_lun=32", 8},
	} {
		tuning := Tuning{}.ForHost(c.cpus)
		if options := strings.Join(tuning.options(6), ","); options != c.options || tuning.requests(c.ram) != c.requests {
			t.Errorf("%+v gives %s and %d", c, options, tuning.requests(c.ram))
		}
	}
}

func anyTuning(t *rapid.T) Tuning {
	or0 := func(name string, lowest, highest int) int {
		return rapid.OneOf(rapid.Just(0), rapid.IntRange(lowest, highest)).Draw(t, name)
	}
	return Tuning{
		Channels: or0("channels", 1, 8), QueueSize: or0("queue", 40, 127), Sectors: 8 * or0("pages", 16, 256), Depth: or0("depth", 1, 40),
		Segments: or0("segments", 12, 256), InFlight: size.Bytes(or0("MiB", 4, 64)) * size.MiB,
	}.ForHost(rapid.IntRange(1, 99).Draw(t, "cpus"))
}

func TestAFullChannelOfALoginByIPHasARequestWaiting(t *testing.T) {
	testkit.Check(t, func(t *rapid.T) {
		login := Login{Address: netip.MustParseAddrPort("192.0.2.1:5555"), Tuning: anyTuning(t),
			RAM: size.Bytes(rapid.IntRange(128, 4096).Draw(t, "RAM")) * size.MiB}
		_, option, _ := strings.Cut(login.String(), "max_cmd_per_lun=")
		var depth int
		_, err := fmt.Sscanf(option, "%d", &depth)
		if requests := login.requests(login.RAM); err != nil || depth < 1 || depth >= requests || login.depth() < requests && depth != login.depth() {
			t.Fatalf("%s, for %d requests", login, requests)
		}
	})
}

func TestTheBytesInFlightAreBounded(t *testing.T) {
	testkit.Check(t, func(t *rapid.T) {
		tuning := anyTuning(t)
		requests, bound := tuning.requests(size.TiB), 8*size.MiB
		if tuning.InFlight != 0 {
			bound = tuning.InFlight
		}
		if size.Bytes(requests)*tuning.largest() > bound || requests*tuning.Channels >= tuning.Queue() {
			t.Fatalf("%d requests", requests)
		}
	})
}

func TestTuneSetsTheQueue(t *testing.T) {
	for want, tuning := range map[string]Tuning{
		"[mq-deadline] none 16 0 0 1 512": {Channels: 1},
		"none 32 500 2 0 1024":            {Channels: 1, Scheduler: "none", Sectors: 2048, InFlight: 32 * size.MiB, ThrottleMicroseconds: 500, NoMerges: 2, HasAffinity: true},
	} {
		dir := testkit.Tree(t, map[string]string{
			"queue/scheduler": "[mq-deadline] none", "queue/nr_requests": "254", "queue/wbt_lat_usec": "2000", "queue/nomerges": "0",
			"queue/rq_affinity": "1", "queue/max_sectors_kb": "512", "queue/max_hw_sectors_kb": "1024",
		})
		err := Disk{dir: dir}.Tune(tuning, size.GiB)
		var got []string
		for name := range strings.FieldsSeq("scheduler nr_requests wbt_lat_usec nomerges rq_affinity max_sectors_kb") {
			got = append(got, dir.Text("queue/"+name))
		}
		if fmt.Sprint(got) != "["+want+"]" || err != nil {
			t.Errorf("got %v, %v; want %s", got, err, want)
		}
	}
}
