package host

import (
	"errors"
	"io"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"ramswap/internal/client/area"
	"ramswap/internal/client/clienttest"
	"ramswap/internal/client/config"
	"ramswap/internal/client/machine"
	"ramswap/internal/kernel/systemd"
	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/size"
)

func open(t *testing.T, tree clienttest.Tree, name string) *Linux {
	t.Helper()
	h, err := Open(tree.Host, name, name, systemd.NewJournal(io.Discard), func() error { return nil })
	if err != nil {
		t.Fatal(err)
	}
	return h
}

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func TestASurveyOfALiveMirror(t *testing.T) {
	tree := clienttest.New(t)
	tree.AddMirror("safe")
	h := open(t, tree, "safe")
	want := machine.Survey{On: machine.Yes, Device: "/dev/dm-9", Used: 16 * size.MiB, Priority: 50, Areas: 1, Fits: machine.Yes, Roomy: machine.Yes}
	if got, err := h.Survey("/dev/dm-9"); got != want || err != nil {
		t.Errorf("got %+v, %v", got, err)
	}
	tree.SetAvailable(size.MiB)
	members := [machine.Slots]bool{1: true, 2: true}
	want.Shape = machine.Shape{Members: 2, Size: 64 * size.MiB, End: 64 * size.MiB, Encrypted: true}
	want.Queues, want.Sessions, want.Fits, want.Roomy = members, [machine.Sites]bool{1: true, 2: true}, machine.No, machine.No
	if got, err := h.Survey(""); got != want || err != nil {
		t.Errorf("got %+v, %v", got, err)
	}
	if got := h.Victims("/dev/dm-9"); got.Used != 16*size.MiB {
		t.Errorf("got %+v", got)
	}
}

func TestWhatCannotBeReadIsNotOff(t *testing.T) {
	for _, spoil := range []func(clienttest.Tree){
		func(tree clienttest.Tree) {
			tree.Write("proc", map[string]string{"swaps": "Filename\n/dev/dm-9 partition"})
		},
		func(tree clienttest.Tree) { tree.Remove("sys/block/dm-9/dm") },
		func(tree clienttest.Tree) {
			tree.Remove("sys/block/" + tree.ArrayOf("safe").String() + "/md/raid_disks")
		},
	} {
		tree := clienttest.New(t)
		tree.AddMirror("safe")
		h := open(t, tree, "safe")
		spoil(tree)
		if got, err := h.Survey(""); err == nil || got.On != machine.Unknown {
			t.Errorf("got %+v, %v", got, err)
		}
	}
}

func TestAHostWithNoSwapHasNothingToChange(t *testing.T) {
	h := open(t, clienttest.New(t), "a")
	if got, err := h.Survey(""); err != nil || got != (machine.Survey{On: machine.No, Claimed: machine.No}) {
		t.Errorf("got %+v, %v", got, err)
	}
	name, err := h.DeleteSession(0)
	_, unfailed := h.FailUnclaimedQueues()
	must(t, err, unfailed, h.RemoveLayers(), h.RemoveQueue(0), h.SessionUnused(0), h.ScanForDisk(0))
	_, badSwapOn := h.SwapOn(50)
	_, badClaim := h.QueueClaimed(0)
	_, _, badQueue := h.OpenQueue(0)
	_, _, _, badSession := h.OpenSession(0, "", machine.Layout{})
	for i, err := range []error{badSwapOn, badClaim, badQueue, badSession, h.Format(), h.SwapOff(), h.AddSpare(1, 0), h.RaiseLayers(config.Area{}, [machine.Slots]bool{true}, 0)} {
		if !fault.Is(err, fault.NoDisk) || name != "" {
			t.Errorf("call %d gives %v", i, err)
		}
	}
}

func TestASessionGoesOnlyOnceNothingLiesOnIt(t *testing.T) {
	tree := clienttest.New(t)
	tree.AddQueue("a", 1)
	h := open(t, tree, "a")
	if facts, found, err := h.FindQueue(0); !found || !facts.Attached || err != nil || !fault.Is(h.SessionUnused(0), fault.DiskInUse) {
		t.Errorf("got %+v, %v", facts, err)
	}
	// An ordinary file answers no ioctl, so the queue's state is unknown.
	claimed, unfailed := h.FailUnclaimedQueues()
	if queue, _, err := h.OpenQueue(0); queue != nil || err == nil || h.RemoveQueue(0) == nil || !claimed && unfailed == nil {
		t.Errorf("got %v, %v", queue, err)
	}
	name, err := h.DeleteSession(0)
	if name != "port-1:1" || err != nil || tree.Sys().Text("class/srp_remote_ports/port-1:1/delete") != "1" {
		t.Errorf("got %q, %v", name, err)
	}
	tree.Remove("sys/class/scsi_host/host1/comp_vector")
	if h.SessionGone(0) {
		t.Error("the tag goes long before the port does")
	}
	tree.AddSession("b", 1)
	if !h.SessionGone(0) {
		t.Error("another login has the host's number")
	}
}

func TestASessionsReadings(t *testing.T) {
	tree := clienttest.New(t)
	tree.AddQueue("a", 1)
	s, facts, text, err := open(t, tree, "a").OpenSession(0, "there", machine.OneDisk)
	if err != nil || facts.ByIP || facts.Channels != 1 || facts.Timeout != 30 || facts.Way != (config.Way{From: 0x5849560e59150301, To: 0x5849560e53b70b01}) || !strings.HasPrefix(text, "64 MiB on sd1, logged in to there from port 5849:") {
		t.Fatalf("got %+v, %q, %v", facts, text, err)
	}
	defer s.Close()
	for state, want := range map[string]machine.LinkReading{
		"running":   {State: machine.LinkRunning},
		"blocked":   {State: machine.LinkBlocked, FailedReconnects: 2},
		"fail-fast": {State: machine.LinkFailingFast, FailedReconnects: 2},
	} {
		tree.Write("sys/class/srp_remote_ports/port-1:1", map[string]string{"state": state})
		want.Counted, want.Completed, want.Writes = true, 7, 4
		if got := s.Read(); got != want || !s.Idle() {
			t.Errorf("%s gives %+v", state, got)
		}
	}
	tree.Write("sys/class/srp_remote_ports/port-1:1", map[string]string{"state": "blocked"})
	if !fault.Is(s.MoveQueue(machine.OneDisk), fault.NoDisk) {
		t.Error("a queue was moved to a disk that may have gone")
	}
	must(t, s.Pieces()[0].Tune(&config.Target{}))
	if got := tree.Sys().Text("class/scsi_host/host1/device/target0/0:0:0:1/block/sd1/queue/nr_requests"); got != "16" {
		t.Errorf("the disk takes %s requests", got)
	}
}

func TestAMirrorsMembers(t *testing.T) {
	tree := clienttest.New(t)
	tree.AddMirror("safe")
	tree.AddQueue("safe@3", 3)
	h := open(t, tree, "safe")
	for slot, want := range map[int]machine.Standing{1: machine.InSync, 2: machine.Spare, 3: machine.NotInArray} {
		place, err := h.OpenPlace(slot)
		if err != nil || (place == nil) != (want == machine.NotInArray) || place != nil && place.Read() != want {
			t.Errorf("slot %d gives %v, %v", slot, place, err)
		}
	}
	facts, badArray := h.SettleArray(2, false)
	begun, badFill := h.FillBegun(2)
	must(t, badArray, badFill, h.RemoveMember(3), h.RemoveMember(2))
	state := tree.Sys().Text("block/" + tree.ArrayOf("safe").String() + "/md/dev-dm-2/state")
	if facts != (machine.ArrayFacts{Filling: true}) || !begun || state != "remove" {
		t.Errorf("got %+v, %t, %q", facts, begun, state)
	}
}

func TestAnotherStalledSwapTakesNoPages(t *testing.T) {
	tree := clienttest.New(t)
	tree.AddQueue("a", 1)
	tree.AddQueue("b", 2)
	tree.Write("proc", map[string]string{"swaps": "Filename\n/dev/dm-1 partition 65532 16384 50\n/dev/dm-2 partition 65532 0 50"})
	tree.SetAvailable(size.MiB)
	h := open(t, tree, "a")
	for state, fits := range map[string]bool{machine.StatusActive: true, machine.StatusStalled: false, machine.StatusDraining: false} {
		tree.SaveRecord("b", area.Record{State: state})
		if err := h.CheckFit(true, 0, 0); (err == nil) != fits {
			t.Errorf("beside one that is %s: %v", state, err)
		}
	}
}

func TestATargetThatAnotherSwapHasIsRefused(t *testing.T) {
	tree := clienttest.New(t)
	tree.AddQueue("a", 1)
	declared, _ := tree.Declare(clienttest.Mirror).Area("safe")
	if err := open(t, tree, "safe").Prepare(declared); err == nil || !strings.HasPrefix(err.Error(), "safe is to take the place of a,") {
		t.Errorf("got %v", err)
	}
	if got := Modules(declared); !slices.Contains(got, "raid1") || !slices.Contains(got, "dm_crypt") {
		t.Errorf("got %v", got)
	}
}

func TestMarksCountAsHeldOnlyWhileTheyAre(t *testing.T) {
	tree := clienttest.New(t)
	h := open(t, tree, "a")
	release, err := tree.State().Hold("a" + area.ForceSuffix)
	must(t, err, h.SetMark(machine.DownMark, true), h.SetMark(machine.ShutdownMark, true), h.SetMark(machine.WakeMark, false))
	for _, held := range []bool{true, false} {
		if got, err := h.Marks(); err != nil || got != (machine.Marks{Down: true, Shutdown: true, ForceHeld: held, NoRecord: true}) || h.MarksVersion() == 0 {
			t.Errorf("got %+v, %v", got, err)
		}
		release()
	}
}

// This is a record of version 0.2.0.
const storedRecord = `{"version":1,"record":{"pid":5,"state":"stalled","why":{"cause":"link-lost","reason":"r","fix":"f"},"target":"t","fingerprint":"p",
"settings":"s","give_up_after":60000000000,"stalled_at":9,"drained":false,"refusal":{"cause":"","reason":"","fix":""},
"last_loss":{"time":"2026-12-25T12:00:00Z","bytes":4096,"cause":"disk-gone","reason":"gone","units":["a.service"]},
"copies":[{"name":"a","state":"stalled","why":{"cause":"","reason":"","fix":""},"target":"t","fingerprint":"q","drained":false}]}}`

func TestANewOwnerKeepsAllOfTheRecord(t *testing.T) {
	tree := clienttest.New(t)
	tree.Write("run/ramswap/client", map[string]string{"a.json": storedRecord})
	before, badBefore := tree.Look("a")
	h := open(t, tree, "a")
	report, err := h.LoadRecord()
	must(t, badBefore, err, h.SaveRecord(report))
	tree.Remove("run/ramswap/client/a.json")
	must(t, h.SaveRecord(report))
	after, err := tree.Look("a")
	before.PID = os.Getpid()
	if err != nil || !reflect.DeepEqual(after.Record, before.Record) || report.GiveUpAfter != time.Minute || after.LastLoss.Bytes != 4096 {
		t.Errorf("%+v became %+v, %v", before.Record, after.Record, err)
	}
}

func TestTheProfileEndsWithTheSwap(t *testing.T) {
	tree := clienttest.New(t)
	h, cluster := open(t, tree, "a"), func() string { return tree.Proc().Text("sys/vm/page-cluster") }
	h.ApplyProfile(&config.Config{})
	must(t, h.RestoreHost(true))
	atShutdown := cluster()
	must(t, h.RestoreHost(false))
	if atShutdown != "5" || cluster() != "3" {
		t.Errorf("got %s and then %s", atShutdown, cluster())
	}
}

func TestALoginThatCannotLeaveThisHost(t *testing.T) {
	tree := clienttest.New(t)
	target := tree.Declare(clienttest.Target("a", 1)).Targets[0]
	h := open(t, tree, "a")
	must(t, h.CheckRoute(&target))
	if _, err := h.LogIn(0, &target, config.Way{}, 1); err == nil || !strings.Contains(err.Error(), "does not offer this port yet") {
		t.Errorf("got %v", err)
	}
	tree.Write("sys/class/infiniband/ibp1s0/ports/1", map[string]string{"state": "1: DOWN"})
	if _, err := h.LogIn(0, &target, config.Way{}, 1); !fault.Is(err, fault.PortDown) || len(h.Ports()) != 1 {
		t.Errorf("got %v", err)
	}
}
