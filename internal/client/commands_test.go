package client

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"ramswap/internal/client/area"
	"ramswap/internal/client/clienttest"
	"ramswap/internal/client/config"
	"ramswap/internal/client/control"
	"ramswap/internal/client/machine"
	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/report"
)

// useTree gives the commands a host whose owners are played by a function, until the test ends.
func useTree(t *testing.T, play func(tree clienttest.Tree, name string)) clienttest.Tree {
	tree, usual := clienttest.New(t), owners
	t.Cleanup(func() { owners = usual })
	act := func(name string) error {
		play(tree, strings.TrimSuffix(strings.TrimPrefix(name, "ramswap@"), ".service"))
		return nil
	}
	owners = control.Owners{Host: tree.Host, Start: act, StandIn: act, Stop: func(string) error { return nil }, PollInterval: time.Millisecond}
	return tree
}

// recordOf is that of an owner that has brought a declared swap up.
func recordOf(c config.Config, name, state string) area.Record {
	declared, _ := c.Area(name)
	record := area.Record{State: state, Fingerprint: declared.Fingerprint(), Settings: c.Settings()}
	for i, target := range declared.Targets {
		record.Slots[i] = area.Copy{Name: target.Name, State: machine.CopyWhole, Fingerprint: target.Fingerprint()}
	}
	return record
}

var plainA = clienttest.Target("a", 1)

func liveA(tree clienttest.Tree) {
	tree.AddQueue("a", 1)
	tree.SwapOn(1)
	tree.SaveRecord("a", recordOf(tree.Declare(plainA), "a", machine.StatusActive))
}

func TestStatusAndPlanAgree(t *testing.T) {
	for name, c := range map[string]struct {
		change       func(clienttest.Tree)
		status, plan string
	}{
		"healthy":  {func(clienttest.Tree) {}, "a active ;", ""},
		"no owner": {func(tree clienttest.Tree) { tree.Remove("proc/77") }, "a active not-running;", "a: start logging in"},
		"a record that is behind": {
			func(tree clienttest.Tree) {
				tree.Write("sys/class/srp_remote_ports/port-1:1", map[string]string{"state": "fail-fast"})
			}, "a stalled link-lost;", "",
		},
		"our own port is down": {
			func(tree clienttest.Tree) {
				tree.Write("sys/class", map[string]string{"srp_remote_ports/port-1:1/state": "blocked", "infiniband/ibp1s0/ports/1/state": "1: DOWN"})
			}, "a stalled port-down;", "",
		},
		"a new setting": {func(tree clienttest.Tree) { tree.Declare("give_up_after = '1min'\n" + plainA) }, "a active ;", "a: apply the settings"},
		"a new login":   {func(tree clienttest.Tree) { tree.Declare(plainA + "priority = 7") }, "a active disk-in-use;", "pending disk-in-use"},
		"the cipher": {
			func(tree clienttest.Tree) { tree.Declare(strings.Replace(plainA, "false", "true", 1)) }, "a active not-encrypted;", "pending not-encrypted",
		},
		"undeclared": {func(tree clienttest.Tree) { tree.Declare("") }, "a active not-applied;", "a: swap off and log out"},
		"a mirror is to take its place": {
			func(tree clienttest.Tree) { tree.Declare(clienttest.Mirror) }, "safe waiting disk-in-use;a active disk-in-use;", "pending disk-in-use",
		},
	} {
		t.Run(name, func(t *testing.T) {
			tree := useTree(t, nil)
			liveA(tree)
			c.change(tree)
			report, badStatus := Status()
			changes, badPlan := Plan()
			var status, plan string
			for _, swap := range report.Swaps {
				status += fmt.Sprintf("%s %s %s;", swap.Name, swap.State, swap.Cause)
			}
			for _, note := range changes.Pending {
				plan += "pending " + note.Cause
			}
			plan += strings.Join(changes.Steps, ";")
			if badStatus != nil || badPlan != nil || status != c.status || !strings.HasPrefix(plan, c.plan) || (plan == "") != (c.plan == "") {
				t.Errorf("got %q, %v, and %q, %v", status, badStatus, plan, badPlan)
			}
		})
	}
}

func TestTheStatusOfAMirrorThatIsBeingFilled(t *testing.T) {
	tree := useTree(t, nil)
	tree.AddMirror("safe")
	record := recordOf(tree.Declare(clienttest.Mirror), "safe", machine.StatusDegraded)
	record.Slots[1].State = machine.CopyFilling
	tree.SaveRecord("safe", record)
	report, err := Status()
	if err != nil || report.Healthy || len(report.Swaps) != 1 || !report.Swaps[0].Encrypted {
		t.Fatalf("got %+v, %v", report, err)
	}
	if copies := report.Swaps[0].Mirror.Copies; copies[0].FilledBytes != 64<<20 || copies[1].FilledBytes != 32<<20 || copies[1].State != "filling" {
		t.Errorf("got %+v", copies)
	}
}

func TestAFillThatIsInTroubleSaysSo(t *testing.T) {
	filling := Copy{Name: "b", State: machine.CopyFilling, Cause: string(fault.CopyFilling), Reason: "it is being filled", Fix: "wait"}
	for want, c := range map[string]struct {
		other    string
		restarts int64
	}{
		"it is being filled; wait":                          {machine.CopyWhole, 0},
		"9 had to start over; `journalctl -u ramswap@safe":  {machine.CopyWhole, 9},
		"a has the only whole copy and does not answer; br": {machine.StatusStalled, 0},
		"no whole copy is left":                             {machine.CopyMissing, 9},
	} {
		s := area.Snapshot{Name: "safe"}
		s.Counts.RestartedFills = c.restarts
		mirror := Mirror{[]Copy{explainFill(filling, []Copy{{Name: "a", State: c.other}, filling}, s)}}
		why := mirror.withFillNews(report.Note{Cause: filling.Cause, Reason: "no whole copy on b: " + filling.Reason, Fix: filling.Fix})
		if !strings.HasPrefix(why.Reason, "no whole copy on b: ") || !strings.Contains(why.String(), want) {
			t.Errorf("got %s, want %s", why, want)
		}
	}
}

func TestRemovingWhatIsNotThereChangesNothing(t *testing.T) {
	liveA(useTree(t, nil))
	if changes, err := Remove("b", Options{}); err != nil || changes.Changed || !strings.Contains(fmt.Sprint(changes.Warnings), `unless you meant "a"`) {
		t.Errorf("got %+v, %v", changes, err)
	}
}

func TestUpWaitsForTheSwapOrSaysWhyNot(t *testing.T) {
	why := report.Note{Cause: "acl-mismatch", Reason: "refused"}
	for want, play := range map[string]func(clienttest.Tree, string){
		"<nil>":                            func(tree clienttest.Tree, _ string) { liveA(tree) },
		"ramswap@a.service is not running": func(clienttest.Tree, string) {},
		"a is not on yet, and keeps trying: refused": func(tree clienttest.Tree, name string) {
			tree.SaveRecord(name, area.Record{State: machine.StatusWaiting, Why: why})
		},
	} {
		tree := useTree(t, func(tree clienttest.Tree, name string) {
			play(tree, name)
			tree.Remove("run/ramswap/client/a.wake")
		})
		tree.Write("run/ramswap/client", map[string]string{"a.down": ""})
		err := bringUp(tree.Declare(plainA), []string{"a"}, Options{Timeout: 5 * time.Millisecond})
		if !strings.HasPrefix(fmt.Sprint(err), want) || tree.MarkedDown("a") {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestAForcedDownTellsOfItsLossWhichOutlastsTheSwap(t *testing.T) {
	forced := make(chan bool, 1)
	tree := useTree(t, func(tree clienttest.Tree, name string) {
		forced <- tree.State().Held(name + area.ForceSuffix)
		tree.SaveRecord(name, area.Record{State: machine.StatusDown, LastLoss: &area.Loss{Bytes: 1 << 20, Reason: "forced", Units: []string{"job.service"}}})
	})
	var said []string
	losses, err := takeDown([]string{"a"}, Options{Force: true, Progress: func(line string) { said = append(said, line) }})
	if err != nil || !<-forced || tree.State().Held("a"+area.ForceSuffix) || len(losses) != 1 || len(said) != 2 || !strings.HasSuffix(said[1], "job.service") {
		t.Fatalf("got %v, %v, after %q", losses, err, said)
	}
	tree.Declare("")
	if err := owners.Forget("a"); err != nil {
		t.Fatal(err)
	}
	if report, err := Status(); err != nil || len(report.Swaps) != 0 || len(report.Losses) != 1 || report.Losses[0].Bytes != 1<<20 {
		t.Errorf("got %+v, %v", report, err)
	}
}

func TestDownPassesOnARefusal(t *testing.T) {
	useTree(t, func(tree clienttest.Tree, name string) {
		tree.SaveRecord(name, area.Record{State: machine.StatusActive, Refusal: report.Note{Cause: string(fault.PagesDoNotFit), Reason: "no room"}})
		tree.Remove("run/ramswap/client/a.down")
	})
	if _, err := takeDown([]string{"a"}, Options{}); !fault.Is(err, fault.PagesDoNotFit) {
		t.Errorf("got %v", err)
	}
}

func TestUdevLearnsWhoseADiskIs(t *testing.T) {
	useTree(t, nil).AddMirror("safe")
	if ours, other := identify("/devices/host2/target2:0:0"), identify("/devices/host7/target7:0:0"); ours != "RAMSWAP_AREA=safe\nRAMSWAP_COPY=safe@2\n" || other != "" {
		t.Errorf("got %q and %q", ours, other)
	}
}
