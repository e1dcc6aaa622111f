package client

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"ramswap/internal/client/area"
	"ramswap/internal/client/clienttest"
	"ramswap/internal/client/config"
	"ramswap/internal/client/machine"
	"ramswap/internal/plumbing/conf"
	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/report"
	"ramswap/internal/plumbing/size"
)

// dropIns is a config of one file for each section, as the commands write it.
func dropIns(sections map[string]string) conf.Tree {
	tree := conf.Tree{Main: "/etc/ramswap/client.toml"}
	for name, text := range sections {
		tree = tree.With(conf.File{Path: tree.DropIn(name), Text: []byte(text)})
	}
	return tree
}

// A kill between two files must leave a config that the owners can read.
func TestEachStepOfAnEditLeavesAValidConfig(t *testing.T) {
	a, b, c := clienttest.Target("a", 1), clienttest.Target("b", 2), clienttest.Target("c", 3)
	const disk = "[[disk]]\nname = 'ssd'\nid = '0123456789abcdef0123456789abcdef'\n"
	mirrorOf := func(names ...string) string {
		return "[[mirror]]\nname = 'safe' # ours\n" + conf.Line("targets", names...)
	}
	for name, test := range map[string]struct {
		before            map[string]string
		add, copyOf, drop string
		want              string
	}{
		"mirror":           {map[string]string{"a": a}, c, "a", "", "a-mirror[a c]"},
		"a third copy":     {map[string]string{"a": a, "b": b, "safe": mirrorOf("a", "b")}, c, "safe", "", "safe[a b c]"},
		"again":            {map[string]string{"a": a, "c": c, "safe": mirrorOf("a", "c")}, c, "a", "", "safe[a c]"},
		"move":             {map[string]string{"a": a}, c, "", "a", "c[c]"},
		"move a copy":      {map[string]string{"a": a, "b": b, "safe": mirrorOf("a", "b")}, c, "", "a", "safe[b c]"},
		"one of three":     {map[string]string{"a": a, "b": b, "c": c, "safe": mirrorOf("a", "b", "c")}, "", "", "b", "safe[a c]"},
		"back to one":      {map[string]string{"a": a, "ssd": disk, "safe": mirrorOf("a", "ssd")}, "", "", "ssd", "a[a]"},
		"the only target":  {map[string]string{"a": a, "ssd": disk, "safe": mirrorOf("a", "ssd")}, "", "", "a", "a is the only target of safe"},
		"a copy of itself": {map[string]string{"c": c}, c, "c", "", "c cannot be a copy of itself"},
		"a shared file":    {map[string]string{"a": a + b, "safe": mirrorOf("a", "b")}, "", "", "a", "a does not have a drop-in file to itself"},
	} {
		t.Run(name, func(t *testing.T) {
			tree := dropIns(test.before)
			now, err := config.Parse(tree, config.Self{})
			var r rearrangement
			var added []string
			if test.add != "" && err == nil {
				added = []string{"c"}
				if r, err = store(tree, input{file: conf.File{Text: []byte(test.add)}, kind: "target", name: "c"}); err == nil {
					err = r.addCopy(tree, Placement{CopyOf: test.copyOf})
				}
			}
			if test.drop != "" && err == nil {
				err = r.dropHolder(tree, now, test.drop, added...)
			}
			if err != nil {
				if fault.From(err).Reason != test.want {
					t.Fatal(err)
				}
				return
			}
			for steps := 1; steps <= len(r.save)+len(r.delete); steps++ {
				part := edit{r.save[:min(steps, len(r.save))], r.delete[:max(steps-len(r.save), 0)]}
				if now, err = config.Parse(part.appliedTo(tree), config.Self{}); err != nil {
					t.Fatalf("after %d steps: %v", steps, err)
				}
			}
			if swap, _ := now.AreaOf(r.holder); len(now.Areas) != 1 || fmt.Sprint(swap.Name, swap.TargetNames()) != test.want {
				t.Errorf("got %+v", now.Areas)
			}
		})
	}
}

func TestARenamedSwapKeepsItsDevicesAndItsRecord(t *testing.T) {
	tree := useTree(t, func(tree clienttest.Tree, name string) {
		s, _ := tree.Look(name)
		s.PID++
		tree.Write(fmt.Sprint("proc/", s.PID), map[string]string{"cmdline": "ramswap-client"})
		if err := tree.State().Save(s.Stack.ID+area.RecordSuffix, s.Record); err != nil {
			t.Error(err)
		}
	})
	tree.AddMirror("safe")
	tree.SaveRecord("safe", recordOf(tree.Declare(clienttest.Mirror), "safe", machine.StatusActive))
	for _, names := range [][2]string{{"safe", "a"}, {"a", "b"}, {"b", "safe"}} {
		if err := owners.Rename(names[0], names[1]); err != nil {
			t.Fatal(err)
		}
		old, badOld := owners.Look(names[0])
		s, err := owners.Look(names[1])
		if err != nil || badOld != nil || !s.Serving() || len(s.Stack.Queues) != 2 || !old.Stack.Empty() || !slices.Equal(owners.Known(), names[1:]) {
			t.Errorf("%v: got %+v and %+v, %v, %v", names, old, s, owners.Known(), err)
		}
	}
}

func TestStatusHasAPathForEachOfTheConfigs(t *testing.T) {
	tree := useTree(t, nil)
	liveA(tree)
	c := tree.Declare(strings.Replace(plainA, "port = '5849:560e:53b7:0b01'", "port = ['5849:560e:53b7:0b01', '5849:560e:53b7:0b02']", 1))
	if changes, err := Plan(); err != nil || len(changes.Pending) > 0 || changes.Steps[0] != "a: "+stepTexts[rearranged] {
		t.Errorf("got %+v, %v", changes, err)
	}
	record := recordOf(c, "a", machine.StatusActive)
	record.Slots[0].Paths[1] = area.PathRecord{State: machine.PathActive, Target: "5849:560e:53b7:0b01", LocalPort: 0x5849560e59150301}
	tree.SaveRecord("a", record)
	status, err := Status()
	if paths := status.Swaps[0].Paths; err != nil || !status.Healthy || len(paths) != 2 || paths[0].LocalPort != "5849:560e:5915:0301" || paths[1].State != "missing" || paths[1].Target != "5849:560e:53b7:0b02" {
		t.Errorf("got %+v, %v", status, err)
	}
}

func TestAMoveThatMakesNoSenseIsRefused(t *testing.T) {
	c, err := config.Parse(dropIns(map[string]string{"a": clienttest.Target("a", 1), "b": clienttest.Target("b", 2), "c": clienttest.Target("c", 3),
		"safe": "[[mirror]]\nname = 'safe'\n" + conf.Line("targets", "a", "b")}), config.Self{})
	if err != nil {
		t.Fatal(err)
	}
	for _, test := range []struct{ from, kind, to, want string }{
		{"safe", "target", "d", "safe is a mirror"},
		{"e", "target", "d", `"e"`},
		{"a", "mirror", "d", "this is a [[mirror]]"},
		{"c", "target", "c", "called c too"},
		{"a", "target", "b", "holds a copy of safe already"},
		{"a", "target", "c", "<nil>"},
		{"c", "target", "d", "<nil>"},
	} {
		err := checkMove(c, test.from, input{kind: test.kind, name: test.to})
		if !strings.Contains(fmt.Sprint(err), test.want) || err != nil && !fault.Is(err, fault.BadInput) {
			t.Errorf("%+v gives %v", test, err)
		}
	}
}

func TestALocalDiskNeedsRoomBesideItsLabel(t *testing.T) {
	if err := checkDiskRoom("/dev/sda1", 248*size.MiB, "a", 240*size.MiB); err != nil {
		t.Error(err)
	}
	if err := checkDiskRoom("/dev/sda1", 247*size.MiB, "a", 240*size.MiB); !fault.Is(err, fault.BadInput) || fault.From(err).Fix != "use one of at least 248 MiB" {
		t.Errorf("got %v", err)
	}
}

func TestWhatAChangeStillLacks(t *testing.T) {
	for want, copies := range map[string][]Copy{
		"":                           {{Name: "a", State: machine.CopyWhole}},
		"filling the copy on b, 25%": {{Name: "a", State: machine.CopyWhole}, {Name: "b", State: machine.CopyFilling, SizeBytes: 400, FilledBytes: 100}},
		"b: logging in":              {{Name: "b", State: machine.CopyMissing, Reason: "logging in"}},
	} {
		if got := remaining(Swap{Mirror: &Mirror{Copies: copies}}, area.Snapshot{}); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestOnlyAPathThatWasTriedIsWarnedOf(t *testing.T) {
	tried, unreached := Path{Target: "b", LocalPort: "a"}, Path{Target: "b"}
	if got := fmt.Sprintf("%s: %s; %s: %s", tried.severity(), tried.Describe(), unreached.severity(), unreached.Describe()); got != "warning: the path from a to b; info: the path to b" {
		t.Error(got)
	}
}

func TestAnEditTellsOnlyWhatItHasChanged(t *testing.T) {
	main := filepath.Join(t.TempDir(), "client.toml")
	file := conf.File{Path: conf.Tree{Main: main}.DropIn("a"), Text: []byte(clienttest.Target("a", 1))}
	for _, step := range []struct {
		edit
		want  string
		files int
	}{
		{edit{save: []conf.File{file}}, "storing " + file.Path, 1},
		{edit{save: []conf.File{file}}, "", 1},
		{edit{delete: []string{file.Path}}, "deleting " + file.Path, 0},
	} {
		var changes Changes
		said := ""
		before, badBefore := conf.LoadTree(main)
		err := step.write(before, &changes, Options{Progress: func(line string) { said += line }})
		after, badAfter := conf.LoadTree(main)
		if err := errors.Join(badBefore, err, badAfter); err != nil || said != step.want || changes.Changed != (said != "") || len(after.Files) != step.files {
			t.Errorf("said %q for %q, and left %d files: %v", said, step.want, len(after.Files), err)
		}
	}
}

func TestAnErrorInTheInputNamesThatAndNotItsDropIn(t *testing.T) {
	tree := dropIns(nil)
	text := []byte(clienttest.Target("a", 1) + "prioritty = 3\n")
	r := rearrangement{edit: edit{save: []conf.File{{Path: tree.DropIn("a"), Text: text}}}, input: conf.File{Path: "pasted.toml", Text: text}}
	if _, err := r.parse(tree); err == nil || !strings.HasPrefix(fault.From(err).Where, "pasted.toml:") {
		t.Errorf("got %v", err)
	}
}

func TestAChangeUnderWayIsNoErrorToDoctor(t *testing.T) {
	for cause, want := range map[fault.Cause]report.Severity{fault.Changing: report.Warning, fault.LinkLost: report.Error} {
		if got := severityOf(Swap{Cause: string(cause)}); got != want {
			t.Errorf("%s gives %s", cause, got)
		}
	}
}
