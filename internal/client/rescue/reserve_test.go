package rescue

import (
	"math/rand/v2"
	"os"
	"testing"

	"ramswap/internal/kernel/cgroup"
	"ramswap/internal/kernel/memory"
	"ramswap/internal/plumbing/size"
)

func TestTheReserveGrowsWithTheHost(t *testing.T) {
	h := newHost(t)
	r := h.owner("a")
	r.hostReserve = hostReserve(1000*size.GiB, 128)
	h.must(true, r.Join(4))
	h.must(r.Recover())
	h.expect((40+256+64)*size.MiB, byTheAdmin)
}

func TestTheAdminsSysctlsAreTheBase(t *testing.T) {
	random := rand.New(rand.NewPCG(21, 8))
	for range 30 {
		h := newHost(t)
		wanted, r := h.marks, h.join("a", 1)
		for step := range 12 {
			switch random.IntN(5) {
			case 0:
				h.marks.MinFree = size.Bytes(5000+step) * size.KiB
				wanted.MinFree = h.marks.MinFree
			case 1:
				h.marks.Swappiness, wanted.Swappiness = 10+step, 10+step
			case 2:
				h.info.Available = 0
				h.must(true, r.BeginStall())
				h.must(r.DuringStall())
			case 3:
				r = h.join("a", 1)
			default:
				h.must(r.Recover())
				if h.marks.MinFree != wanted.MinFree+28*size.MiB || r.Drifted() {
					t.Fatalf("the host has %+v, on a base of %+v", h.marks, wanted)
				}
			}
		}
		if h.must(true, r.Leave()); h.marks != wanted {
			t.Fatalf("left at %+v, want %+v", h.marks, wanted)
		}
	}
}

func TestStatusShowsOnlyTheReserveThatTheKernelHas(t *testing.T) {
	h := newHost(t)
	r := h.join("a", 1)
	h.must(r.Recover())
	for minFree, want := range map[size.Bytes]size.Bytes{h.marks.MinFree: 28 * size.MiB, 5 * size.MiB: 0} {
		if got := r.view().condition(minFree, cgroup.Tree(h.cgroups)); got.Reserve != want {
			t.Errorf("with %s kept free, got %+v", minFree, got)
		}
	}
}

func TestNothingIsHeldWhileHigherSwapHasRoom(t *testing.T) {
	h := newHost(t)
	r := h.join("a", 1)
	h.must(r.Recover())
	h.info.Available, h.room = 0, size.GiB
	h.must(true, r.SwapsAt(49))
	h.must(true, r.BeginStall())
	h.must(r.DuringStall())
	h.expect(28*size.MiB, byTheAdmin)
	h.room = size.MiB
	h.must(r.DuringStall())
	h.expect(0, workload)
}

func TestOneDryNodeBeginsTheHold(t *testing.T) {
	h := newHost(t)
	r := h.join("a", 1)
	h.zones = &memory.Zones{Usable: size.GiB, Headroom: size.GiB, NodeLow: true, NodeDry: true}
	h.must(true, r.BeginStall())
	h.must(r.DuringStall())
	h.expect(0, workload)
}

func TestTheRescueNeedsNoRecord(t *testing.T) {
	h := newHost(t)
	r := h.join("a", 1)
	h.must(r.Recover())
	h.must(true, os.RemoveAll(string(h.state)))
	h.must(true, os.MkdirAll(h.state.Path(rescueRecord+"/in the way"), 0o700))
	h.info.Available = 0
	h.must(true, r.BeginStall())
	h.must(r.DuringStall())
	h.expect(0, workload)
	h.must(r.Recover())
	if h.expect(28*size.MiB, byTheAdmin); r.trouble() == nil {
		t.Error("the record was saved")
	}
}
