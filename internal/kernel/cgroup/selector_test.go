package cgroup

import (
	"fmt"
	"testing"
	"time"

	"ramswap/internal/plumbing/testkit"
)

func TestSelectors(t *testing.T) {
	const vm = `/machine.slice/machine-qemu\x2d1\x2dweb.scope`
	for _, c := range []struct {
		group    Group
		selector string
		chosen   bool
	}{
		{"/system.slice/a.service", "a.service", true}, {"/system.slice/a.service", "system.slice", true}, {"/system.slice/ab.service", "a.service", false},
		{"/system.slice/db@1.service", "db@.service", true}, {"/system.slice/db@1.service", "db@2.service", false},
		{"/system.slice/job-1.service", "job-?", true}, {"/system.slice/job-1.service", "job-[!1]", false}, {"/system.slice/job-2.service", "job-[!1]", true},
		{vm + "/libvirt/vcpu0", `machine-qemu\x2d*`, true}, {vm, `machine-qemu\x2d1\x2dweb.scope`, true},
		{"/lxc/101/ns", "/lxc/1*", true}, {"/lxc/1010", "/lxc/101", false}, {"/lxc", "/lxc/*", false}, {"/other/lxc/101", "/lxc/*", false},
	} {
		if c.group.ChosenBy([]string{c.selector}) != c.chosen {
			t.Errorf("%s by %s must be %t", c.group, c.selector, c.chosen)
		}
	}
}

func TestEachWorkloadIsListedWhole(t *testing.T) {
	files := map[string]string{}
	for _, group := range []string{"system.slice/a.service/sub", "lxc/101/ns/init.scope", "lxc.payload.web/system.slice/b.service", "user.slice/user@7.service/app.slice/c.service"} {
		files[group+"/cgroup.procs"] = ""
	}
	var names []string
	for _, group := range Tree(testkit.Tree(t, files)).Workloads() {
		names = append(names, group.Name())
	}
	if got := fmt.Sprint(names); got != "[/lxc/101 /lxc.payload.web a.service /user.slice/user@7.service/app.slice/c.service]" {
		t.Error(got)
	}
}

func TestOtherIOIsNoWaitForSwap(t *testing.T) {
	now := Activity{MemoryWait: time.Millisecond, IOWait: time.Second}
	if got := now.WaitedSince(Activity{}, time.Hour); got != time.Millisecond {
		t.Errorf("with no refault, got %s", got)
	}
	now.Refaults = 1
	if bounded, whole := now.WaitedSince(Activity{}, 5*time.Millisecond), now.WaitedSince(Activity{}, time.Hour); bounded != 5*time.Millisecond || whole != time.Second {
		t.Errorf("got %s and %s", bounded, whole)
	}
}

func FuzzPressureIsKnownOrNot(f *testing.F) {
	f.Add("some avg10=0.00 avg60=0.00 avg300=0.00 total=17\nfull avg10=0.00 avg60=0.00 avg300=0.00 total=3")
	f.Add("full total=3")
	f.Fuzz(func(t *testing.T, text string) {
		wait, err := Tree(testkit.Tree(t, map[string]string{"a/io.pressure": text})).wait("/a", "io.pressure")
		if wait < 0 || err == nil && len(text) < len("some total=0") {
			t.Errorf("got %s, %v", wait, err)
		}
	})
}
