package bench

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	"ramswap/internal/kernel/rdma"
	"ramswap/internal/kernel/swap"
	"ramswap/internal/plumbing/size"
	"ramswap/internal/plumbing/testkit"
)

func TestTheLimitIsNamed(t *testing.T) {
	const giga = 1e9
	gen3, narrow := rdma.Slot{GigaTransfers: 8, Lanes: 8}, rdma.Slot{GigaTransfers: 5, Lanes: 4}
	for _, c := range []struct {
		change     func(*Route)
		read, cpu  float64
		kind, says string
	}{
		{func(*Route) {}, 5.5 * giga, 1, "link", "fill the link"},
		{func(r *Route) { r.Wire = rdma.Wire{BytesPerSecond: 1.7 * giga, Lanes: 1} }, 1.5 * giga, 0, "link-width", "1 of the usual 4"},
		{func(r *Route) { r.Wire, r.Ethernet = rdma.Wire{BytesPerSecond: 3.1 * giga, Lanes: 1}, true }, 2.9 * giga, 0, "link", ""},
		{func(r *Route) { r.Slot = narrow }, 1.5 * giga, 0, "pcie", "runs x4 at 5 GT/s, and could run x8 at 8 GT/s"},
		{func(r *Route) { r.Slot, r.BestSlot = narrow, narrow }, 1.5 * giga, 0, "pcie", "all that it has"},
		{func(r *Route) { r.LargestCommand = 48 * size.KiB }, 2 * giga, 1, "settings", "48 KiB"},
		{func(r *Route) { r.Depth = 1 }, 2 * giga, 0, "settings", "1 at a time"},
		{func(r *Route) { r.Encrypted = true }, 2 * giga, 0.9, "cpu", "encrypted"},
		{func(r *Route) { r.Software = true }, 0.1 * giga, 0.5, "cpu", "Soft-RoCE"},
		{func(r *Route) { r.Wire, r.Slot = rdma.Wire{}, rdma.Slot{} }, 2 * giga, 0.9, "cpu", "90% busy"},
		{func(*Route) {}, 2 * giga, 0.3, "target", ""},
	} {
		route := Route{Wire: rdma.Wire{BytesPerSecond: 6.8 * giga, Lanes: 4}, Slot: gen3, BestSlot: gen3, LargestCommand: 512 * size.KiB, Depth: 8}
		c.change(&route)
		if got := route.Blame(Figures{Read: c.read, BusiestCPU: c.cpu}); got.Kind != c.kind || !strings.Contains(got.Reason, c.says) || got.Fix == "" {
			t.Errorf("%+v gives %+v, want %s", route, got, c.kind)
		}
	}
}

func TestPagesGoOnlyToTheSwapThatIsMeasuredAndLeaveRoom(t *testing.T) {
	testkit.Check(t, func(t *rapid.T) {
		some := func(name string) size.Bytes { return size.Bytes(rapid.IntRange(0, 8000).Draw(t, name)) * size.MiB }
		own := swap.Area{Number: "254:0", Priority: 50, Used: some("used")}
		own.Size = own.Used + some("free")
		other := swap.Area{Path: "/swap", Priority: rapid.IntRange(49, 51).Draw(t, "priority"), Size: size.GiB, Used: min(some("other"), size.GiB)}
		available, elsewhere := some("available"), other.Priority >= 50 && other.Used < other.Size
		amount, why := amountToPage(own, []swap.Area{other, own}, available, some("wanted"))
		if amount > available/4 || amount > (own.Size-own.Used)/2 || (amount == 0) != (why.Fix != "") || strings.Contains(why.Reason, "/swap") != elsewhere ||
			!elsewhere && min(available, own.Size-own.Used) >= 32*size.MiB && amount < leastPaged {
			t.Fatalf("got %s, %v", amount, why)
		}
	})
}

func TestTheBusiestCPUCounts(t *testing.T) {
	read := func(text string) map[string]cpuTime {
		return readCPUTimes(testkit.Tree(t, map[string]string{"stat": text}))
	}
	before := read("cpu 0 0 0 0 0 0 0\ncpu0 0 0 0 0 0 0 0\ncpu1 0 0 0 0 0 0 0\nintr 1 2 3 4 5 6 7")
	after := read("cpu 10 0 25 110 5 0 50\ncpu0 10 0 0 85 5 0 0\ncpu1 0 0 25 25 0 0 50\nintr 9 9 9 4 5 9 9")
	if got := busiest(before, after); got != 0.75 {
		t.Errorf("got %v", got)
	}
}
