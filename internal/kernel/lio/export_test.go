package lio

import (
	"os"
	"testing"

	"ramswap/internal/kernel/sysfs"
	"ramswap/internal/plumbing/testkit"
)

func sharedPort(t *testing.T, ourSwitch string) (sysfs.Dir, TPG) {
	port := testkit.Tree(t, map[string]string{
		"ramswap/enable": ourSwitch, "ramswap/lun/lun_9/alua": "", "tpgt_1/enable": "0", "tpgt_1/lun/lun_0/alua": "",
	})
	return port, TPG{port.Sub(tpgName), []sysfs.Dir{port}}
}

func TestEnablingLeavesTheStampThatItReturns(t *testing.T) {
	for _, shown := range []string{"0", "1"} {
		_, ours := sharedPort(t, shown)
		stamp, err := ours.Enable()
		if after := surveyPort(ours.portDirs); err != nil || !after.Enabled || after.Stamp != stamp {
			t.Errorf("from %s: got the stamp %q and %v, and then %+v", shown, stamp, err, after)
		}
	}
}

func TestAChangeInTheMomentOfEnablingIsNoticed(t *testing.T) {
	port, ours := sharedPort(t, "1")
	// With one file for both switches, the neighbour changes just as the port opens.
	if err := os.Remove(port.Path("tpgt_1/enable")); err != nil {
		t.Fatal(err)
	}
	if err := os.Link(ours.dir.Path("enable"), port.Path("tpgt_1/enable")); err != nil {
		t.Fatal(err)
	}
	if stamp, err := ours.Enable(); err != nil || stamp == surveyPort(ours.portDirs).Stamp {
		t.Errorf("got %v, and the stamp %q includes the change", err, stamp)
	}
}
