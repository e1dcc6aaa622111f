package rescue

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"ramswap/internal/client/area"
	"ramswap/internal/client/protect"
	"ramswap/internal/kernel/cgroup"
	"ramswap/internal/kernel/memory"
	"ramswap/internal/kernel/sysfs"
	"ramswap/internal/plumbing/runstate"
	"ramswap/internal/plumbing/size"
	"ramswap/internal/plumbing/testkit"
)

const base = 3 * size.MiB

type fakeHost struct {
	*testing.T
	info memory.Info
	// zones are as info has them, unless a test sets them.
	zones *memory.Zones
	marks memory.Watermarks
	// room is free in a swap area of priority 50.
	room size.Bytes
	// read says that systemd has read our drop-ins.
	read     bool
	reloads  int
	silenced bool
	dropIns  sysfs.Dir
	cgroups  sysfs.Dir
	state    runstate.Dir
}

func (h *fakeHost) Info() (memory.Info, error)             { return h.info, nil }
func (h *fakeHost) Watermarks() (memory.Watermarks, error) { return h.marks, nil }
func (h *fakeHost) SetWatermarks(marks memory.Watermarks) error {
	h.marks = marks
	return nil
}

func (h *fakeHost) Zones() (memory.Zones, error) {
	if h.zones != nil {
		return *h.zones, nil
	}
	return memory.Zones{Usable: h.info.Free, Headroom: h.info.Free}, nil
}

func (h *fakeHost) RoomAbove(priority int) size.Bytes {
	if priority < 50 {
		return h.room
	}
	return 0
}

func (h *fakeHost) Watchdogs() (bool, error)          { return !h.silenced, nil }
func (h *fakeHost) SetWatchdogs(on bool) error        { h.silenced = !on; return nil }
func (h *fakeHost) HasRead(_, _ string) (bool, error) { return h.read, nil }
func (h *fakeHost) Reload() error {
	h.reloads++
	return nil
}

func newHost(t *testing.T) *fakeHost {
	files := map[string]string{}
	for group := range strings.FieldsSeq(`init.scope ramswap.slice ramswap.slice/ramswap@a.service system.slice system.slice/ssh.service
		system.slice/ifup@eth0.service system.slice/dev-dm.swap system.slice/job.service system.slice/paused.service
		user.slice user.slice/session-1.scope`) {
		files[group+"/cgroup.freeze"], files[group+"/cgroup.events"] = "0", "populated 1"
	}
	files["system.slice/paused.service/cgroup.freeze"] = "1"
	files["system.slice/memory.high"], files["user.slice/memory.high"] = "max", "max"
	return &fakeHost{
		T: t, info: memory.Info{Free: size.GiB, Available: size.GiB}, marks: memory.Watermarks{MinFree: base, Scale: 10, Swappiness: 60, Boost: 15000},
		cgroups: testkit.Tree(t, files), state: runstate.Dir(t.TempDir()), dropIns: sysfs.Dir(t.TempDir()),
	}
}

func (h *fakeHost) must(_ bool, err error) {
	h.Helper()
	if err != nil {
		h.Fatal(err)
	}
}

func (h *fakeHost) join(name string, channels int) *Rescue {
	r := h.owner(name)
	h.must(true, r.Join(channels))
	return r
}

func (h *fakeHost) owner(name string) *Rescue {
	return &Rescue{
		ledger: ledger{state: h.state}, area: name, memory: h, swaps: h, manager: h, cgroups: cgroup.Tree(h.cgroups), dropIns: h.dropIns,
		small: 16 * size.MiB, guard: protect.New(area.Host{Root: sysfs.Dir(h.state)}, name, nil),
		reclaiming: func(work func() error) error { return work() },
	}
}

func (h *fakeHost) expect(reserve size.Bytes, frozen string) {
	h.Helper()
	var got []string
	for _, dir := range slices.Concat(h.cgroups.Glob("*"), h.cgroups.Glob("*/*"), h.cgroups.Glob("*/*/*")) {
		if dir.Text("cgroup.freeze") == "1" {
			got = append(got, dir.Name())
		}
	}
	if h.marks.MinFree != base+reserve || strings.Join(got, " ") != frozen {
		h.Fatalf("min_free is %s and %v are frozen; want %s and %s", h.marks.MinFree, got, base+reserve, frozen)
	}
}

const (
	byTheAdmin = "paused.service"
	workload   = "job.service paused.service session-1.scope"
)

func TestTheReserveReturnsInSteps(t *testing.T) {
	h := newHost(t)
	r := h.join("a", 2)
	h.must(r.RecoverReserve(false))
	h.must(true, r.ScanUnits())
	h.expect(32*size.MiB, byTheAdmin)
	h.info = memory.Info{Free: 10 * size.MiB, Available: 63 * size.MiB}
	h.must(true, r.HoldWorkload())
	h.expect(0, workload)
	h.must(r.RecoverReserve(false))
	h.expect(6*size.MiB, workload)

	// The owner crashes, and the next one thaws exactly what was held.
	r, h.info.Free = h.join("a", 2), size.GiB
	h.must(r.RecoverReserve(false))
	h.expect(32*size.MiB, byTheAdmin)
	h.must(true, r.Leave())
	h.expect(0, byTheAdmin)
}

func TestTheLastAreaToRecoverEndsTheHold(t *testing.T) {
	h := newHost(t)
	a, b := h.join("a", 1), h.join("b", 1)
	h.info.Available = 0
	h.must(true, errors.Join(a.ScanUnits(), b.ScanUnits()))
	h.must(true, a.HoldWorkload())
	h.must(true, b.HoldWorkload())
	h.must(a.RecoverReserve(false))
	h.expect(0, workload)
	h.must(true, b.Leave())
	h.expect(28*size.MiB, byTheAdmin)
}

func (h *fakeHost) gauge(r *Rescue) *Gauge { return &Gauge{rescue: r, memory: h, swaps: h} }

func TestALargeHostIsReleasedFarBelowItsBase(t *testing.T) {
	for _, release := range []func(*fakeHost, *Rescue) error{
		func(_ *fakeHost, r *Rescue) error { return r.HoldWorkload() },
		func(h *fakeHost, r *Rescue) error { return h.gauge(r).ReleaseReserve() },
	} {
		h := newHost(t)
		h.marks.MinFree = 66 * size.MiB
		before, r := h.marks, h.join("a", 1)
		h.must(true, r.ScanUnits())
		h.must(true, release(h, r))
		if h.marks != (memory.Watermarks{MinFree: 4 * size.MiB, Scale: 1}) {
			t.Fatalf("released to %+v", h.marks)
		}
		h.must(true, r.Leave())
		if h.marks != before {
			t.Fatalf("left at %+v", h.marks)
		}
	}
}

func TestWithNoReserveKnownNothingIsReleased(t *testing.T) {
	h := newHost(t)
	gauge := h.gauge(h.owner("a"))
	h.must(true, gauge.ReleaseReserve())
	if m, err := gauge.Memory(); m.Known || err != nil || h.marks.MinFree != base {
		t.Errorf("got %+v, %v, under %+v", m, err, h.marks)
	}
}

func TestWatchdogsAndOOMDaemonsRestUntilAfterAStall(t *testing.T) {
	h := newHost(t)
	h.start("system.slice/systemd-oomd.service", 5, 0)
	r := h.join("a", 1)
	h.must(true, r.ScanUnits())
	h.must(r.tendWatchdogs(0))
	h.must(r.RecoverReserve(true))
	if busy, err := r.tendWatchdogs(0); !busy || err != nil || !h.silenced {
		t.Fatalf("in the grace: busy %t, silenced %t, %v", busy, h.silenced, err)
	}
	h.expect(28*size.MiB, byTheAdmin+" systemd-oomd.service")
	h.must(true, r.update(func(shared *Shared) error {
		shared.CalmSince = runstate.Now() - runstate.Moment(watchdogGrace)
		return nil
	}))
	h.must(r.tendWatchdogs(runstate.Now() - runstate.Moment(watchdogGrace)))
	if busy, _ := r.tendWatchdogs(0); busy || h.silenced {
		t.Errorf("afterwards: busy %t, silenced %t", busy, h.silenced)
	}
	h.expect(28*size.MiB, byTheAdmin)
}

func TestASmallUnitIsHeldOnlyIfItGrows(t *testing.T) {
	const small = "system.slice/small.service"
	h := newHost(t)
	h.start(small, 5, 0)
	r := h.join("a", 1)
	h.must(true, r.ScanUnits())
	h.must(true, r.HoldWorkload())
	h.expect(0, workload)
	h.expectLimit(small, "max", "9")
	h.use(small, 8, 0)
	h.must(true, r.ScanUnits())
	h.expect(0, "job.service paused.service small.service session-1.scope")
	h.must(r.RecoverReserve(true))
	h.expectLimit(small, "max", "max")
}
