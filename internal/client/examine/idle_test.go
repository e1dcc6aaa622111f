package examine

import (
	"errors"
	"os"
	"regexp"
	"testing"

	"ramswap/internal/kernel/cgroup"
	"ramswap/internal/kernel/systemd"
	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/testkit"
)

func TestSelectorsThatMatchNothing(t *testing.T) {
	root := testkit.Tree(t, map[string]string{
		"usr/lib/systemd/system/slurmd.service": "", "usr/lib/systemd/system/getty@.service": "", "usr/lib/systemd/system/nfs.service": "",
		"run/systemd/system/slurmdd.service.d/zz-ramswap.conf": "", "etc/systemd/system/own.service": "",
	})
	if err := os.Symlink(os.DevNull, root.Path("etc/systemd/system/nfs.service")); err != nil {
		t.Fatal(err)
	}
	groups := []cgroup.Group{"/lxc", "/lxc/101", "/batch.slice"}
	loads := func(unit string) bool { return unit == "portable.service" || unit == "bach.slice" }
	for name, want := range map[string]string{
		"slurmd.service": "", "own.service": "", "getty@tty1.service": "", "batch.slice": "", "/lxc/101": "", "portable.service": "",
		"slurmdd.service": `no unit.*did you mean slurmd\.service`, "bach.slice": `did you mean batch\.slice`,
		"nfs.service": "masked", "/lxc/102": "no cgroup",
		"slurm*": "", "/lxc/*": "", "getty@*.service": "", "nfs*": "never names nfs.*matches no unit.*bars nothing", "/docker/*": "matches no",
	} {
		err := errors.Join(inventoryOf(systemd.Installed(string(root)), groups, loads).idle("never", "bars", []string{name})...)
		if (err == nil) != (want == "") || err != nil && (!fault.Is(err, fault.NoEffect) || !regexp.MustCompile(want).MatchString(err.Error())) {
			t.Errorf("%s gives %v, want %q", name, err, want)
		}
	}
}
