package target

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/report"
	"ramswap/internal/plumbing/runstate"
	"ramswap/internal/plumbing/size"
	"ramswap/internal/target/plan"
)

func TestFragmentedMemoryIsCompactedAndNamed(t *testing.T) {
	for needed := range 4 {
		remedies := 0
		remedy := func() error { remedies++; return nil }
		err := despiteFragments(plan.Step{}, func() error {
			if remedies < needed {
				return fmt.Errorf("write enable: %w", unix.ENOMEM)
			}
			return nil
		}, remedy, remedy)
		if remedies != min(needed, 2) || (err != nil) != (needed > 2) || err != nil && !fault.Is(err, fault.Fragmented) {
			t.Errorf("with %d remedies needed, %d ran: %v", needed, remedies, err)
		}
	}
}

func TestOnlyTheServiceBacksOff(t *testing.T) {
	known, tries := setbacks{}, 0
	run := func(backOff bool, outcome error) error {
		r := (&host{free: size.TiB}).runner(1, func(string) error { tries++; return outcome }, func(string) {})
		r.setbacks, r.backOff, r.save = known, backOff, func(setbacks) {}
		return r.runAll(disksFor("a"))
	}
	fragmented := fault.New(fault.Fragmented, "in pieces")
	for range 3 {
		if err := run(true, fragmented); !fault.Is(err, fault.Fragmented) || tries != 1 {
			t.Fatalf("after %d tries: %v", tries, err)
		}
	}
	undone := []Note{report.NoteOf("a", disksFor("a")[0].Lack())}
	if known.explain(disksFor("a"), undone); undone[0].Cause != string(fault.Fragmented) {
		t.Errorf("status says %v", undone)
	}
	if err := run(false, fragmented); err == nil || tries != 2 || known["a"].Pause != 2*firstBackOff {
		t.Errorf("a command gives %v and %+v", err, known)
	}
	if known.holdBack(disksFor("a")[0], known["a"].At+runstate.Moment(time.Minute)) != nil {
		t.Error("the service never tries again")
	}
	if err := run(false, nil); err != nil || len(known) != 0 {
		t.Errorf("a success gives %v and %+v", err, known)
	}
}

func TestZFSGivesWayBeforeTheAllocation(t *testing.T) {
	for yields, want := range map[size.Bytes]string{300 * size.MiB: "<nil>", 0: "zfs_arc_max"} {
		h := &host{free: 100 * size.MiB}
		r := h.runner(1, func(string) error { return nil }, func(string) {})
		r.shrink = func() bool { h.free += yields; return true }
		if err := r.runAll(disksFor("a")); h.overdrawn || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("with %s each time: %v", yields, err)
		}
	}
}
