package offload

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"ramswap/internal/client/area"
	"ramswap/internal/client/clienttest"
	"ramswap/internal/client/config"
	"ramswap/internal/client/machine"
	"ramswap/internal/kernel/cgroup"
	"ramswap/internal/plumbing/runstate"
	"ramswap/internal/plumbing/size"
)

const database = "/system.slice/db.service"

func mirrorRecord(state, secondCopy string) area.Record {
	return area.Record{State: state, Slots: [config.MostCopies]area.Copy{{Name: "a", State: machine.CopyWhole}, {Name: "b", State: secondCopy}}}
}

// play gives the offloader ten turns on a host whose kernel moves what it is asked to.
func play(t *testing.T, change func(clienttest.Tree), section config.Offload) (moved map[cgroup.Group]size.Bytes, said *Progress) {
	tree := clienttest.New(t)
	tree.AddMirror("safe")
	tree.SaveRecord("safe", mirrorRecord(machine.StatusActive, machine.CopyWhole))
	for unit, own := range map[string]size.Bytes{"db": 200, "other": 200, "tiny": 8, "etcd": 200} {
		tree.AddUnit("system.slice/"+unit+".service", own*size.MiB)
	}
	section.Units, section.StallPercent = []string{"db.service", "tiny.service", "etc*"}, 0.5
	if err := Join(tree.State(), "safe", []config.Offload{section}, func(string, bool) error { return nil }); err != nil {
		t.Fatal(err)
	}
	change(tree)
	o, now, moved := New(tree.Host, func(string) {}), runstate.Moment(0), map[cgroup.Group]size.Bytes{}
	o.now = func() runstate.Moment { return now }
	o.try = func(string) error {
		if tree.Root.Sub("slow").Exists() {
			now += runstate.Moment(time.Second)
		}
		return nil
	}
	o.reclaim = func(g cgroup.Group, step size.Bytes) error {
		moved[g] += step
		tree.Write("sys/fs/cgroup"+string(g), map[string]string{"memory.swap.current": fmt.Sprint(int64(moved[g]))})
		return nil
	}
	for range 10 {
		if now += runstate.Moment(2 * time.Second); o.Turn() != nil {
			t.Fatal(o.Turn())
		}
	}
	tree.Write(fmt.Sprint("proc/", o.saved.PID), map[string]string{"cmdline": "ramswap-client"})
	said, err := Read(tree.Host)
	if err != nil {
		t.Fatal(err)
	}
	return moved, said
}

func TestOnlyWhatIsNamedAndMayGoIsOffloaded(t *testing.T) {
	moved, said := play(t, func(clienttest.Tree) {}, config.Offload{})
	if part := said.Parts[database]; len(moved) != 1 || moved[database] == 0 || part.Freed != moved[database] || part.State != Offloading {
		t.Errorf("%v have moved, and it says %+v", moved, said)
	}
	if len(said.Parts) != 3 || said.Parts["/system.slice/tiny.service"].State != Kept || said.Parts["/system.slice/etcd.service"].Why != "it is essential" {
		t.Errorf("got %+v", said.Parts)
	}
}

func TestItStopsAndSaysWhy(t *testing.T) {
	record := func(state, secondCopy string) func(clienttest.Tree) {
		return func(tree clienttest.Tree) { tree.SaveRecord("safe", mirrorRecord(state, secondCopy)) }
	}
	write := func(path, text string) func(clienttest.Tree) {
		return func(tree clienttest.Tree) { tree.Write("", map[string]string{path: text}) }
	}
	const swaps, group = "Filename Type Size Used Priority\n", "sys/fs/cgroup" + database
	for why, change := range map[string]func(clienttest.Tree){
		"safe is stalled":         record(machine.StatusStalled, machine.CopyWhole),
		"safe is draining":        record(machine.StatusDraining, machine.CopyWhole),
		"is being filled":         record(machine.StatusDegraded, machine.CopyFilling),
		"only one whole copy":     record(machine.StatusDegraded, machine.CopyMissing),
		"no service":              func(tree clienttest.Tree) { tree.Remove("proc/77") },
		"is going off":            write("run/ramswap/client/safe.down", ""),
		"cannot be read":          write("run/ramswap/client/safe.json", "{"),
		"no remote swap":          write("proc/swaps", strings.TrimSpace(swaps)),
		"half full":               write("proc/swaps", swaps+"/dev/dm-9 partition 65532 32768 50"),
		"would go to /dev/zram0":  write("proc/swaps", swaps+"/dev/dm-9 partition 65532 0 50\n/dev/zram0 partition 100 0 100"),
		"cannot be measured":      func(tree clienttest.Tree) { tree.Remove(group + "/io.pressure") },
		"does not count refaults": write(group+"/memory.stat", "anon 209715200"),
		"slow to answer":          write("slow", ""),
		"may not swap":            write("sys/fs/cgroup/system.slice/memory.swap.max", "0"),
		"half the swap":           write(group+"/memory.swap.max", "4096"),
		"MemoryLow":               write(group+"/memory.low", "max"),
		"wants its memory back": func(tree clienttest.Tree) {
			asked := mirrorRecord(machine.StatusActive, machine.CopyWhole)
			asked.Slots[0].Drained = true
			tree.SaveRecord("safe", asked)
		},
	} {
		if moved, said := play(t, change, config.Offload{}); len(moved) > 0 || !strings.Contains(said.Pause.Reason+said.Parts[database].Why, why) {
			t.Errorf("%s: %v have moved, and it says %+v", why, moved, said)
		}
	}
	if moved, _ := play(t, record(machine.StatusDegraded, machine.CopyMissing), config.Offload{WithoutCopy: true}); moved[database] == 0 {
		t.Error("without_copy must let it go on with one copy")
	}
}

func TestTheServiceRunsWhileAnyAreaHasSections(t *testing.T) {
	tree, jobs := clienttest.New(t), ""
	manage := func(_ string, running bool) error {
		jobs += fmt.Sprint(running, " ")
		return nil
	}
	sections := []config.Offload{{Units: []string{"db.service"}}}
	for _, err := range []error{Join(tree.State(), "a", nil, manage), Join(tree.State(), "a", sections, manage), Join(tree.State(), "b", sections, manage), Leave(tree.State(), "a", manage)} {
		if err != nil {
			t.Fatal(err)
		}
	}
	if said, err := Read(tree.Host); err != nil || said.Pause.Cause != "not-running" {
		t.Errorf("got %+v, %v", said, err)
	}
	err := Leave(tree.State(), "b", manage)
	if said, _ := Read(tree.Host); err != nil || said != nil || jobs != "true true true false " {
		t.Errorf("got %+v, %v, after %s", said, err, jobs)
	}
}

func TestTheNearestSectionHolds(t *testing.T) {
	sections := []config.Offload{{Units: []string{"system.slice"}, StallPercent: 1}, {Units: []string{"db*"}, StallPercent: 2}}
	if section, _ := sectionOf(database, sections); section.StallPercent != 2 {
		t.Errorf("got %+v", section)
	}
}

func TestAStallShowsThoughTheOffloaderWaitsWithIt(t *testing.T) {
	var tree clienttest.Tree
	play(t, func(played clienttest.Tree) { tree = played }, config.Offload{})
	tree.SaveRecord("safe", mirrorRecord(machine.StatusStalled, machine.CopyWhole))
	if said, err := Read(tree.Host); err != nil || said.Pause.Reason != "safe is stalled" || said.Parts[database].State != Paused {
		t.Errorf("got %+v, %v", said, err)
	}
}
