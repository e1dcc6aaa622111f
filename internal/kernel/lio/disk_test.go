package lio

import (
	"os"
	"testing"

	"ramswap/internal/kernel/sysfs"
	"ramswap/internal/plumbing/testkit"
)

func TestWhatCannotBeReadIsNeverFree(t *testing.T) {
	const keys = "ramswap-a/pr/res_pr_registered_i_pts"
	files := map[string]string{
		"ramswap-a/alias": storedLabel, "ramswap-a/info": "PAGES/PAGE_SIZE: 256*4096", "ramswap-a/" + closingBit: "0", keys: "SPC-3 PR Registrations:\nNone",
	}
	if disks, err := disksIn(testkit.Tree(t, files)); err != nil || len(disks) != 1 || !disks[0].Ready() || disks[0].InUse() {
		t.Fatalf("got %+v, %v", disks, err)
	}
	for name := range files {
		hba := testkit.Tree(t, files)
		if err := os.Remove(hba.Path(name)); err != nil {
			t.Fatal(err)
		}
		if disks, err := disksIn(hba); err == nil {
			t.Errorf("without %s, got %+v", name, disks)
		}
	}
	if disks, err := disksIn(testkit.Tree(t, files, map[string]string{keys: "SPC-3 PR Registrations:"})); err == nil {
		t.Errorf("with half a list of keys, got %+v", disks)
	}
	notADir := testkit.Tree(t, files).Sub("ramswap-a/alias")
	if disks, err := disksIn(notADir); err == nil {
		t.Errorf("with no list of disks, got %+v", disks)
	}
	if name, err := diskBehind([]sysfs.Dir{notADir}); err == nil {
		t.Errorf("an unreadable link leads to %q", name)
	}
	if disks, err := disksIn(sysfs.Dir(t.TempDir()).Sub("none")); err != nil || disks != nil {
		t.Errorf("before the first disk, got %+v, %v", disks, err)
	}
}
