package profile

import (
	"os"
	"testing"

	"pgregory.net/rapid"

	"ramswap/internal/client/config"
	"ramswap/internal/kernel/swap"
	"ramswap/internal/plumbing/runstate"
	"ramswap/internal/plumbing/testkit"
)

func newHost(t *testing.T, cluster, other string, files map[string]string) Host {
	root := testkit.Tree(t, map[string]string{"proc/sys/vm/page-cluster": cluster, "sys/kernel/mm/swap/vma_ra_enabled": "true"}, files)
	return Host{root, runstate.Dir(root.Path("run/ramswap")), func() (string, error) { return other, nil }}
}

func now(t interface{ Fatal(...any) }, h Host, _ Choice, err error) swap.Readahead {
	readahead, unread := swap.ReadReadahead(h.root)
	if err != nil || unread != nil {
		t.Fatal(err, unread)
	}
	return readahead
}

func TestOnlyANamedProfileOverrulesTheHost(t *testing.T) {
	for name, c := range map[string]struct {
		cluster, other, named string
		files                 map[string]string
		want                  int
	}{
		"untouched":        {cluster: "3", want: 5},
		"set by hand":      {cluster: "0", want: 0},
		"set to the usual": {cluster: "3", files: map[string]string{"etc/sysctl.d/9.conf": "\ufeff vm.page-cluster = 3\r"}, want: 3},
		"by a package":     {cluster: "3", files: map[string]string{"usr/lib/sysctl.d/9.conf": "a=1\n-vm/page-cluster=3"}, want: 3},
		"at boot":          {cluster: "3", files: map[string]string{"proc/cmdline": "ro sysctl.vm.page-cluster=3"}, want: 3},
		"commented out":    {cluster: "3", files: map[string]string{"etc/sysctl.conf": "# vm.page-cluster=0\n;vm.page-cluster=0"}, want: 5},
		"other swap":       {cluster: "3", other: "/dev/zram0", want: 3},
		"named":            {cluster: "1", other: "/dev/zram0", named: "balanced", want: 5},
		"latency":          {cluster: "3", named: "latency", want: 0},
	} {
		h := newHost(t, c.cluster, c.other, c.files)
		planned, _ := h.Plan(c.named, true)
		choice, err := h.Apply("a", c.named)
		if got := now(t, h, choice, err); got.Cluster != c.want || planned != choice {
			t.Errorf("%s: planned %q, did %q, and got %s", name, planned, choice, got)
		}
		choice, err = h.Leave("a")
		if now(t, h, choice, err); h.root.Text("proc/sys/vm/page-cluster") != c.cluster {
			t.Errorf("%s: afterwards %q", name, choice)
		}
	}
}

func TestTheAdminsLastValueIsWhatIsLeft(t *testing.T) {
	h, other := newHost(t, "3", "", nil), ""
	h.otherSwap = func() (string, error) { return other, nil }
	testkit.Check(t, func(t *rapid.T) {
		admins := swap.KernelReadahead
		_ = os.RemoveAll(string(h.state))
		now(t, h, Choice{}, admins.Set(h.root))
		for range rapid.IntRange(0, 4).Draw(t, "steps") {
			area := rapid.SampledFrom([]string{"a", "b"}).Draw(t, "area")
			other = rapid.SampledFrom([]string{"", "/swap"}).Draw(t, "other")
			switch named := rapid.SampledFrom(append([]string{"", "leave", "admin"}, config.Profiles...)).Draw(t, "step"); named {
			case "admin":
				admins = swap.Readahead{Cluster: rapid.IntRange(1, 4).Draw(t, "cluster")}
				now(t, h, Choice{}, admins.Set(h.root))
			case "leave":
				choice, err := h.Leave(area)
				now(t, h, choice, err)
			default:
				choice, err := h.Apply(area, named)
				if got := now(t, h, choice, err); named != "" && got != readaheads[named] || named == "" && other != "" && got != admins {
					t.Fatalf("%q gave %s", named, got)
				}
			}
		}
		_, _ = h.Leave("a")
		if choice, err := h.Leave("b"); now(t, h, choice, err) != admins {
			t.Fatalf("%q, want %s", choice, admins)
		}
	})
}

func TestAKillBetweenTheTwoWritesLosesNothing(t *testing.T) {
	h := newHost(t, "3", "", nil)
	second := h.root.Path("sys/kernel/mm/swap/vma_ra_enabled")
	if err := os.Rename(second, second+".away"); err != nil {
		t.Fatal(err)
	}
	if _, err := h.Apply("a", "throughput"); err == nil || os.Rename(second+".away", second) != nil {
		t.Fatal("the second write did not fail")
	}
	if choice, err := h.Leave("a"); now(t, h, choice, err) != swap.KernelReadahead {
		t.Errorf("got %q", choice)
	}
}

func TestTheLastAreaPutsItBack(t *testing.T) {
	h := newHost(t, "3", "", nil)
	_, _ = h.Apply("a", "")
	_, _ = h.Apply("b", "")
	if choice, err := h.Leave("a"); now(t, h, choice, err).Cluster != 5 {
		t.Errorf("with an area left: %q", choice)
	}
	if choice, err := h.Leave("b"); now(t, h, choice, err).Cluster != 3 {
		t.Errorf("with none: %q", choice)
	}
}
