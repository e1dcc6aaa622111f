package protect

import (
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"testing"

	"ramswap/internal/client/clienttest"
	"ramswap/internal/kernel/cgroup"
	"ramswap/internal/kernel/sysfs"
	"ramswap/internal/plumbing/size"
	"ramswap/internal/plumbing/testkit"
)

// fakeSystemd gives limited.service a MemorySwapMax of its own.
type fakeSystemd struct{ reloads, reexecutions int }

func (*fakeSystemd) MainName(unit string) string { return strings.Replace(unit, "alias", "limited", 1) }
func (s *fakeSystemd) Reload() error             { s.reloads++; return nil }
func (s *fakeSystemd) Reexecute() error          { s.reexecutions++; return nil }
func (*fakeSystemd) Limit(unit, _, name string) (uint64, error) {
	if unit == "limited.service" && name == "MemorySwapMax" {
		return 4096, nil
	}
	return math.MaxUint64, nil
}

func newGuard(tree clienttest.Tree, name string, manager *fakeSystemd) *Guard {
	g := New(tree.Host, name, func() bool { return false })
	g.manager = manager
	return g
}

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func TestEssentialUnitsStayOutOfSwapUntilTheLastAreaHasGone(t *testing.T) {
	tree, manager := clienttest.New(t), &fakeSystemd{}
	units := []string{"ssh.service", "limited.service", "job.service", "chrony.service"}
	for _, unit := range units {
		tree.AddUnit("system.slice/"+unit, size.MiB)
	}
	// With no swap it would be killed at its limit.
	tree.Write("sys/fs/cgroup/system.slice/chrony.service", map[string]string{"memory.max": "50000000"})
	expect := func(want string) {
		t.Helper()
		var got []string
		for _, unit := range units {
			got = append(got, sysfs.Dir(tree.Cgroups()).Text("system.slice/"+unit+"/memory.swap.max"))
		}
		got = append(got, tree.Sys().Text("power/resume"), fmt.Sprint(len(tree.Root.Glob("run/systemd/*/zz-ramswap.conf")), *manager))
		if strings.Join(got, " ") != want {
			t.Fatalf("got %q, want %q", got, want)
		}
	}
	a, b := newGuard(tree, "a", manager), newGuard(tree, "b", manager)
	must(t, a.Protect(Rules{Essential: []string{"alias.service"}}), b.Protect(Rules{Essential: []string{"alias.service"}}))
	expect("0 0 max max 0:1 1 {0 1}")
	tree.Write("sys/fs/cgroup/system.slice/ssh.service", map[string]string{"memory.swap.current": "4096"})
	if units, err := EssentialInSwap(tree.Host); err != nil || !slices.Equal(units, []string{"ssh.service"}) {
		t.Errorf("got %v, %v", units, err)
	}
	must(t, a.Protect(Rules{Essential: []string{"job.service"}}), a.Unprotect())
	expect("0 4096 0 max 0:1 1 {1 1}")
	must(t, b.Unprotect())
	expect("max 4096 max max 0:0 0 {2 1}")
	must(t, a.Protect(Rules{}))
	expect("0 4096 max max 0:1 1 {3 1}") // PID 1 is started anew only once in a boot
	must(t, a.Unprotect())
	if left := tree.Root.Glob("run/systemd/system/*"); len(left) > 0 {
		t.Errorf("%v are left", left)
	}
}

func TestTheShieldFindsAFeederAndRecallsItsPages(t *testing.T) {
	const feeder = "/system.slice/kennel.service"
	tree := clienttest.New(t)
	tree.AddUnit("system.slice/database.service", 500*size.MiB)
	tree.AddUnit(feeder[1:], 2*size.MiB)
	// Lending a value takes a trusted attribute, which only root can set, so these are as they will be.
	tree.Write("sys/fs/cgroup"+feeder, map[string]string{"cgroup.procs": "7", "memory.swap.max": "0", "memory.min": "max"})
	tree.Write("proc/7", map[string]string{"cgroup": "0::" + feeder, "fd/0": "", "status": "Name: kennel\nVmSwap: 4 kB", "smaps": smaps})
	tree.Write("dev", map[string]string{"watchdog": ""})
	must(t, os.Symlink("/dev/watchdog", tree.Proc().Path("7/fd/3")))
	g := newGuard(tree, "a", &fakeSystemd{})
	changes, err := g.watchChanges()
	s := &shield{Guard: g, changes: changes, recalls: make(chan []cgroup.Group, 1)}
	must(t, err, s.refresh())
	if len(s.recalls) > 0 {
		t.Fatal("the shield has acted before Protect")
	}
	must(t, g.Protect(Rules{}), s.refresh())
	spared, err := g.Spared()
	recalled := <-s.recalls
	if err != nil || !spared(feeder) || spared("/system.slice/database.service") || !slices.Equal(recalled, []cgroup.Group{feeder}) {
		t.Errorf("%v are recalled: %v", recalled, err)
	}
	g.stalled = func() bool { return true }
	if g.recallGroups(recalled) {
		t.Error("a recall went on in a stall")
	}

	for available, still := range map[size.Bytes]bool{512*size.MiB - stillness/2: true, 512*size.MiB - stillness: false} {
		if tree.SetAvailable(available); s.still() != still {
			t.Errorf("with %s available, still must be %t", available, still)
		}
	}
}

func TestOnlySmallFilesArePinned(t *testing.T) {
	run := testkit.Tree(t, map[string]string{"utmp": "x", "systemd/sessions/1": "x", "large": strings.Repeat("x", int(largestPin))})
	var pins Pins
	pins.Refresh(string(run))
	both := len(pins.mappings)
	must(t, os.Remove(run.Path("utmp")))
	pins.Refresh(string(run))
	one := len(pins.mappings)
	if pins.Release(); both != 2 || one != 1 || len(pins.mappings) != 0 {
		t.Errorf("%d files were pinned, and then %d", both, one)
	}
}
