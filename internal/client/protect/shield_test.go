package protect

import (
	"encoding/binary"
	"maps"
	"os"
	"slices"
	"testing"

	"ramswap/internal/kernel/cgroup"
	"ramswap/internal/plumbing/runstate"
	"ramswap/internal/plumbing/size"
	"ramswap/internal/plumbing/testkit"
)

func TestSparedGroups(t *testing.T) {
	state := runstate.Dir(t.TempDir())
	record := essentials{Named: []string{"/lxc/101", "batch.slice"}, Found: []cgroup.Group{"/system.slice/kennel.service"}}
	if err := state.Save(essentialRecord, record); err != nil {
		t.Fatal(err)
	}
	isSpared, err := (&Guard{state: state}).Spared()
	if err != nil {
		t.Fatal(err)
	}
	for group, want := range map[cgroup.Group]bool{
		"/lxc/101": true, "/lxc/101/ns": true, "/lxc": false, "/lxc/1010": false, "/batch.slice/job.scope": true,
		"/system.slice/kennel.service": true, "/system.slice/watchdog-mux.service": true, "/system.slice/slurmd.service": true,
		"/system.slice/system-ceph\\x2dmon.slice/ceph-mon@a.service": true, "/system.slice/cron.service": false,
		"/user.slice/user-0.slice/user@0.service/init.scope": true, "/user.slice/user-0.slice/user@0.service": false,
	} {
		if isSpared(group) != want {
			t.Errorf("spared(%s) must be %t", group, want)
		}
	}
	if err := os.WriteFile(state.Path(essentialRecord), []byte("{"), 0o644); err != nil {
		t.Fatal(err)
	}
	if isSpared, err = (&Guard{state: state}).Spared(); err == nil || !isSpared("/system.slice/corosync.service") {
		t.Errorf("a broken record must give an error, and still spare corosync: %v", err)
	}
}

func TestOnlyWhatIsSafeWithoutSwapIsBarred(t *testing.T) {
	s := shield{Guard: &Guard{cgroups: cgroup.Tree(testkit.Tree(t, map[string]string{"system.slice/limited.service/memory.max": "50000000"}))}}
	groups := map[cgroup.Group]standing{}
	for leaf, mib := range map[cgroup.Group]size.Bytes{
		"/system.slice/kennel.service": 20, "/system.slice/limited.service": 20, "/system.slice/patroni.service": 600,
		"/system.slice/slurmd.service": 20, "/system.slice/ssh.service": 5, "/user.slice/session-1.scope": 5,
		"/user.slice/user@0.service/init.scope": 3,
	} {
		withLeaf(groups, leaf, standing{usage: owning(mib), essential: true})
	}
	withLeaf(groups, "/system.slice/cron.service", standing{usage: owning(1)})
	bars := s.chooseBars(groups, essentials{Units: alwaysEssential, Named: []string{"/lxc/101"}}, 4*size.GiB)
	want := []cgroup.Group{"/lxc/101", "/system.slice/kennel.service", "/user.slice/user@0.service/init.scope"}
	if got := slices.Sorted(maps.Keys(bars)); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestFindFeeders(t *testing.T) {
	proc := testkit.Tree(t, map[string]string{"7/cgroup": "0::/a.service", "9/cgroup": "0::/b.service"})
	for pid, target := range map[string]string{"7": "/dev/watchdog1", "8": "/dev/infiniband/umad0", "9": "/dev/infiniband/issm0", "self": "/dev/watchdog"} {
		if err := os.MkdirAll(proc.Path(pid+"/fd"), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.Symlink(target, proc.Path(pid+"/fd/3")); err != nil {
			t.Fatal(err)
		}
	}
	groups, all := groupsOf(proc, slices.Sorted(slices.Values(findFeeders(proc))))
	if !all || !slices.Equal(groups, []cgroup.Group{"/a.service", "/b.service"}) {
		t.Errorf("got %v, %t", groups, all)
	}
}

const smaps = `1000-3000 rw-p 00002000 fe:00 12 /usr/bin/a b
Swap:                  4 kB
SwapPss:               4 kB
3000-4000 rw-p 00000000 00:00 0
Swap:                  0 kB
4000-5000 ---p 00000000 00:00 0
Swap:                  4 kB
`

func TestSwappedPages(t *testing.T) {
	if got := swappedMappings(smaps); !slices.Equal(got, []mapping{{0x1000, 0x3000}}) {
		t.Errorf("got the mappings %x", got)
	}
	page, pagemap := uint64(os.Getpagesize()), make([]byte, 8*3000)
	for _, swapped := range []int{1, 2, 1500, 2000} {
		binary.NativeEndian.PutUint64(pagemap[8*swapped:], 1<<62)
	}
	process := testkit.Tree(t, map[string]string{"pagemap": string(pagemap)})
	if got := swappedPages(process, mapping{2 * page, 2000 * page}); !slices.Equal(got, []uint64{2 * page, 1500 * page}) {
		t.Errorf("got the pages %x", got)
	}
}

func FuzzSwappedMappings(f *testing.F) {
	f.Add(smaps)
	f.Fuzz(func(t *testing.T, text string) {
		for _, m := range swappedMappings(text) {
			if m.start >= m.end {
				t.Errorf("%x is empty", m)
			}
		}
	})
}
