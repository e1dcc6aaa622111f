package rescue

import (
	"math/rand/v2"
	"os"
	"testing"

	"ramswap/internal/kernel/cgroup"
	"ramswap/internal/plumbing/size"
)

func TestTheReserveGrowsWithTheHost(t *testing.T) {
	h := newHost(t)
	r := h.owner("a")
	r.hostReserve = hostReserve(1000*size.GiB, 128)
	h.must(true, r.Join(4))
	h.must(r.RecoverReserve(false))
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
				h.must(true, r.ScanUnits())
				h.must(true, r.HoldWorkload())
			case 3:
				r = h.join("a", 1)
			default:
				h.must(r.RecoverReserve(false))
				if h.marks.MinFree != wanted.MinFree+28*size.MiB || h.gauge(r).ReserveDrifted() {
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
	h.must(r.RecoverReserve(false))
	for minFree, want := range map[size.Bytes]size.Bytes{h.marks.MinFree: 28 * size.MiB, 5 * size.MiB: 0} {
		if got := r.view().condition(minFree, cgroup.Tree(h.cgroups)); got.Reserve != want {
			t.Errorf("with %s kept free, got %+v", minFree, got)
		}
	}
}

func TestOnlyHigherSwapWithRoomStandsIn(t *testing.T) {
	h := newHost(t)
	r := h.join("a", 1)
	for _, c := range []struct {
		priority int
		room     size.Bytes
		want     bool
	}{{49, size.GiB, true}, {49, size.MiB, false}, {50, size.GiB, false}} {
		h.room = c.room
		h.must(true, r.NotePriority(c.priority))
		if m, err := h.gauge(r).Memory(); err != nil || m.SwapsElsewhere != c.want {
			t.Errorf("%+v gives %+v, %v", c, m, err)
		}
	}
}

func TestTheRescueNeedsNoRecord(t *testing.T) {
	h := newHost(t)
	r := h.join("a", 1)
	h.must(r.RecoverReserve(false))
	h.must(true, os.RemoveAll(string(h.state)))
	h.must(true, os.MkdirAll(h.state.Path(rescueRecord+"/in the way"), 0o700))
	h.info.Available = 0
	h.must(true, r.ScanUnits())
	h.must(true, r.HoldWorkload())
	h.expect(0, workload)
	h.must(r.RecoverReserve(false))
	if h.expect(28*size.MiB, byTheAdmin); r.trouble() == nil {
		t.Error("the record was saved")
	}
}
