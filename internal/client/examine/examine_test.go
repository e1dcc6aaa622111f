package examine

import (
	"errors"
	"testing"

	"ramswap/internal/client/config"
	"ramswap/internal/diagnosis/doctor"
	"ramswap/internal/kernel/memory"
	"ramswap/internal/kernel/rdma"
	"ramswap/internal/kernel/swap"
	"ramswap/internal/plumbing/address"
	"ramswap/internal/plumbing/size"
	"ramswap/internal/plumbing/testkit"
)

func TestRoutes(t *testing.T) {
	ports := rdma.Ports(testkit.Tree(t, testkit.InfiniBandPort("ibp1s0", 1, "0c42:a103:00bb:0021", "4: ACTIVE")))
	card := func(requests int) rdma.Limits {
		return rdma.Limits{QueuePairs: 1000, CompletionQueues: 1000, Registrations: 1 << 20, WorkRequests: requests, Completions: 1 << 20, Segments: 2}
	}
	const rule = "ramswap=0x800[45] : 0x0c42a10300aa0011=full ; ramswap=0x800[45] : 0x0c42a10300bb0021=limited ;"
	for name, c := range map[string]struct {
		pkey    address.PKey
		card    rdma.Limits
		unknown error
		want    []string
	}{
		"full":       {0x7fff, card(16351), nil, []string{"info partitions.* is a full member of partition 0xffff", "info card-limits.*x 127,.*645 of its 16351.*slower; none"}},
		"limited":    {0x8004, card(256), nil, []string{"info partitions.* is a limited member.*" + rule, "info card-limits.*x 49,.*cut down"}},
		"no member":  {0x8005, card(16351), nil, []string{"error pkey-mismatch.*" + rule}},
		"tiny card":  {0xffff, card(8), nil, []string{"error card-limits", "info partitions"}},
		"not asking": {0xffff, rdma.Limits{}, errors.New("refused"), []string{"info partitions", "info not-checked.*refused"}},
	} {
		t.Run(name, func(t *testing.T) {
			target := config.Target{Name: "store1", Ports: []address.GID{{GUID: 0x0c42a10300aa0011}}, PKey: c.pkey}
			check := Routes(config.Config{Targets: []config.Target{target}}, ports, func(rdma.Port) (rdma.Limits, error) { return c.card, c.unknown })
			testkit.Finds(t, doctor.Examine(doctor.Patience, check).Findings, c.want...)
		})
	}
}

func TestOtherSwap(t *testing.T) {
	var found doctor.Findings
	otherSwap(&found, testkit.Tree(t, map[string]string{"module/zswap/parameters/enabled": "Y"}), config.Config{Areas: []config.Area{{Priority: 70}, {Priority: 50}}},
		[]swap.Area{{Path: "/dev/sda2", Priority: -2}, {Path: "/dev/zram0", Priority: 100}, {Path: "/swapfile", Priority: 50}})
	testkit.Finds(t, found, "info other-swap.*sda2", "info other-swap.*zram0 first", "warning other-swap.*/swapfile.*under 50", "info other-swap: zswap")
}

func TestHeadroom(t *testing.T) {
	var found doctor.Findings
	for _, used := range []size.Bytes{0, 2 * size.GiB, 4 * size.GiB} {
		headroom(&found, memory.Info{Total: 8 * size.GiB, Available: 100 * size.MiB}, []swap.Area{{Size: 4 * size.GiB, Used: used}}, nil)
	}
	testkit.Finds(t, found, "info pages-do-not-fit: the 2 GiB", "warning not-enough-memory: only 100 MiB")
}

func TestASwapThatIsTooFull(t *testing.T) {
	var found doctor.Findings
	for _, used := range []size.Bytes{50, 60, 95} {
		fullness(&found, []swap.Area{{Size: 100 * size.MiB, Used: used * size.MiB}}, nil)
	}
	testkit.Finds(t, found, "info swap-too-full.* 60% full", "warning swap-too-full.* 95% full, with 5 MiB left")
}
