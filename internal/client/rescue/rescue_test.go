package rescue

import (
	"errors"
	"slices"
	"strings"
	"testing"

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
	read    bool
	reloads int
	dropIns sysfs.Dir
	cgroups sysfs.Dir
	state   runstate.Dir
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

func (h *fakeHost) Watchdogs() (bool, error)          { return true, nil }
func (h *fakeHost) SetWatchdogs(bool) error           { return nil }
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

func (h *fakeHost) join(area string, channels int) *Rescue {
	r := h.owner(area)
	h.must(true, r.Join(channels))
	return r
}

func (h *fakeHost) owner(area string) *Rescue {
	return &Rescue{
		ledger: ledger{state: h.state}, area: area, memory: h, swaps: h, manager: h, cgroups: cgroup.Tree(h.cgroups), dropIns: h.dropIns,
		small: 16 * size.MiB, dropCache: func(amount size.Bytes) { h.info.Free += amount },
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

func TestTheHoldWaitsForShortageAndTheReserveReturnsInSteps(t *testing.T) {
	h := newHost(t)
	r := h.join("a", 2)
	h.must(r.Recover())
	h.must(true, r.BeginStall())
	h.must(r.DuringStall())
	h.expect(32*size.MiB, byTheAdmin)
	h.info = memory.Info{Free: 10 * size.MiB, Available: 63 * size.MiB}
	h.must(r.DuringStall())
	h.expect(0, workload)
	h.must(r.Recover())
	h.expect(6*size.MiB, workload)

	// The owner crashes, and the next one thaws exactly what was held.
	r, h.info.Free = h.join("a", 2), size.GiB
	h.must(r.Recover())
	h.expect(32*size.MiB, byTheAdmin)
	h.must(true, r.Leave())
	h.expect(0, byTheAdmin)
}

func TestTheLastAreaToRecoverEndsTheHold(t *testing.T) {
	h := newHost(t)
	a, b := h.join("a", 1), h.join("b", 1)
	h.info.Available = 0
	h.must(true, errors.Join(a.BeginStall(), b.BeginStall()))
	h.must(a.DuringStall())
	h.must(b.DuringStall())
	h.must(a.Recover())
	h.expect(0, workload)
	h.must(true, b.Leave())
	h.expect(28*size.MiB, byTheAdmin)
}

func TestPageCacheCannotEatTheReleasedReserve(t *testing.T) {
	h := newHost(t)
	r := h.join("a", 1)
	h.info = memory.Info{Free: base, InactiveFile: 12 * size.MiB, Dirty: 2 * size.MiB}
	for _, want := range []size.Bytes{0, 5, 10, 14, 14} {
		if h.must(r.DuringStall()); h.info.Free != base+want*size.MiB {
			t.Fatalf("%s is free, want %d MiB over the base", h.info.Free, want)
		}
	}
}

func TestALargeHost(t *testing.T) {
	h := newHost(t)
	h.marks.MinFree = 66 * size.MiB
	before, r := h.marks, h.join("a", 1)
	// Much is available, but all of it is page cache.
	h.info = memory.Info{Available: size.GiB, InactiveFile: size.GiB}
	if h.must(r.DuringStall()); h.info.Free != 56*size.MiB || h.marks != before {
		t.Fatalf("%s is free under %+v", h.info.Free, h.marks)
	}
	h.info.Dirty = size.GiB
	if h.must(r.DuringStall()); h.marks != (memory.Watermarks{MinFree: 4 * size.MiB, Scale: 1}) {
		t.Fatalf("released to %+v", h.marks)
	}
	if h.must(true, r.Leave()); h.marks != before {
		t.Fatalf("left at %+v", h.marks)
	}
}
