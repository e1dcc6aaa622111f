package md

import (
	"strings"
	"testing"

	"ramswap/internal/plumbing/size"
	"ramswap/internal/plumbing/testkit"
)

const dir = "block/md_ramswap0000002a/md/"

func TestStandings(t *testing.T) {
	for state, want := range map[string]Standing{
		"": Outside, "spare": Spare, "write_mostly,spare": Spare, "in_sync": Whole, "in_sync,write_mostly": Whole,
		"in_sync,write_error,want_replacement": Whole, "faulty": Faulty, "faulty,in_sync,blocked": Faulty,
	} {
		if got := standingOf([]byte(state)); got != want {
			t.Errorf("%q is %d, want %d", state, got, want)
		}
	}
}

func TestFilled(t *testing.T) {
	for text, want := range map[string]size.Bytes{"2048 / 917504": size.MiB, "none": 0, "delayed": 0} {
		if got := Named(testkit.Tree(t, map[string]string{dir + "sync_completed": text}), 42).Filled(); got != want {
			t.Errorf("%q is %s", text, got)
		}
	}
}

func TestSettleLeavesAFillAlone(t *testing.T) {
	for state, want := range map[string][2]string{
		"write_mostly,spare":   {"write_mostly,spare", "recover"},
		"in_sync,write_mostly": {"-writemostly", "frozen"},
	} {
		sys := testkit.Tree(t, map[string]string{dir + "raid_disks": "2", dir + "sync_action": "recover", dir + "dev-dm-0/state": "in_sync", dir + "dev-dm-1/state": state})
		settled, err := Named(sys, 42).Settle(2, nil)
		if got := [2]string{sys.Text(dir + "dev-dm-1/state"), sys.Text(dir + "sync_action")}; got != want || err != nil || settled != (want[1] == "frozen") {
			t.Errorf("%s: got %q, %t, %v", state, got, settled, err)
		}
	}
}

func TestAMemberThatCannotBeReadIsNotOutside(t *testing.T) {
	array := Named(testkit.Tree(t, map[string]string{"block/md_ramswap00000001/md/dev-dm-0/state/unreadable": ""}), 1)
	if got := array.Member("dm-0").Standing(); got != Unknown {
		t.Errorf("got %v", got)
	}
	if _, err := array.Member("dm-0").Watch(); err == nil {
		t.Error("it is watched with no standing known")
	}
}

func TestASlowMemberIsReadOnlyIfNoOtherIsWhole(t *testing.T) {
	for _, c := range []struct{ slow, fast, want string }{
		{"in_sync", "in_sync", "writemostly"}, {"in_sync,write_mostly", "write_mostly,spare", "-writemostly"}, {"in_sync", "faulty", "in_sync"},
	} {
		sys := testkit.Tree(t, map[string]string{dir + "raid_disks": "2", dir + "sync_action": "frozen", dir + "dev-dm-0/state": c.slow, dir + "dev-dm-1/state": c.fast})
		if _, err := Named(sys, 42).Settle(2, []string{"dm-0"}); err != nil || !strings.HasPrefix(sys.Text(dir+"dev-dm-0/state"), c.want) {
			t.Errorf("%+v: got %q, %v", c, sys.Text(dir+"dev-dm-0/state"), err)
		}
	}
}
