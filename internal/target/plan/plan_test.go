package plan

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"ramswap/internal/kernel/lio"
	"ramswap/internal/kernel/memory"
	"ramswap/internal/kernel/rdma"
	"ramswap/internal/plumbing/address"
	"ramswap/internal/plumbing/conf"
	"ramswap/internal/plumbing/size"
	"ramswap/internal/plumbing/testkit"
	"ramswap/internal/target/config"
)

type fataler interface{ Fatalf(string, ...any) }

const port1, port2 address.GUID = 0x5849560e53b70b01, 0x5849560e53b70b02

func newHost() *model {
	return &model{Host: Host{
		Memory: memory.Info{Total: 10 * size.GiB, Available: 9*size.GiB + 512*size.MiB}, PageSize: 64 * size.KiB, Service: port1,
		Ports:   []rdma.Port{{GID: address.GID{GUID: port1}}, {GID: address.GID{GUID: port2}}},
		Exports: map[address.GUID]lio.Export{}, Disturbed: map[address.GUID]bool{}, Replaced: map[address.GUID]bool{},
	}}
}

func declare(name, amount string, ports ...int) string {
	var guids []address.GUID
	for _, port := range ports {
		guids = append(guids, address.GUID(0x5849560e59150300+port))
	}
	return "[[client]]\n" + conf.Line("name", name) + conf.Line("port", address.Strings(guids)...) + conf.Line("size", amount)
}

func makePlan(t fataler, host *model, text string, force Force) (config.Config, Plan) {
	c, err := config.Parse(conf.Tree{Files: []conf.File{{Path: "target.toml", Text: []byte(text)}}}, nil)
	if err != nil {
		t.Fatalf("%v", err)
	}
	return c, Make(c, host.Host, force)
}

func perform(t fataler, host *model, steps []Step, force Force) {
	for _, step := range steps {
		if host.killed {
			return
		}
		if err := host.perform(step, force); err != nil {
			t.Fatalf("unsafe: %v", err)
		}
	}
}

func apply(t fataler, host *model, text string) Plan {
	return converge(t, host, text, Force{})
}

// converge returns the last plan.
func converge(t fataler, host *model, text string, force Force) Plan {
	for {
		_, planned := makePlan(t, host, text, force)
		host.Attempts = planned.Attempts
		if perform(t, host, planned.Steps, force); !planned.Partial() {
			return planned
		}
	}
}

func drawConfig(t *rapid.T) string {
	text := rapid.SampledFrom([]string{"", "", "slots = 4\n", conf.Line("ports", port2.String()), "rdma_cm_port = 7\n"}).Draw(t, "top")
	ports := rapid.Permutation([]int{1, 2, 3, 4, 5, 6}).Draw(t, "ports")
	for i, name := range []string{"a", "b", "c"} {
		if count := rapid.IntRange(0, 2).Draw(t, "count"); count > 0 {
			text += declare(name, rapid.SampledFrom([]string{"1G", "1G", "4G", "33%", "auto"}).Draw(t, "size"), ports[2*i:][:count]...)
		}
	}
	return text
}

// Whatever is configured, and wherever an apply is killed, no step is unsafe and the host ends as configured.
func TestAnyHistoryIsSafeAndSettles(t *testing.T) {
	testkit.Check(t, func(t *rapid.T) {
		host := newHost()
		for range 5 {
			text, force := drawConfig(t), rapid.SampledFrom([]Force{{}, {}, {}, {}, {All: true}, {Client: "a"}}).Draw(t, "force")
			host.Drain = rapid.SampledFrom([]Drain{{}, {}, {}, {All: true}, {Names: []string{"b"}}}).Draw(t, "drain")
			if host.Exports[port2].Ours && rapid.IntRange(0, 3).Draw(t, "device replaced") == 0 {
				host.Replaced[port2] = true
			}
			for i := range host.Disks {
				asked := rapid.Bool().Draw(t, "asked to leave")
				host.changePieces(i, host.Disks[i].Pieces, func(piece *lio.Piece) { piece.Closing = asked })
			}
			c, planned := makePlan(t, host, text, force)
			perform(t, host, planned.Steps[:rapid.IntRange(0, len(planned.Steps)).Draw(t, "killed after")], force)
			if rapid.Bool().Draw(t, "run again") {
				planned = converge(t, host, text, force)
				if _, again := makePlan(t, host, text, force); len(again.Steps) > 0 && len(planned.Refusals) == 0 {
					t.Fatalf("a second apply would %v", again.Steps)
				}
				if len(planned.Pending)+len(planned.Refusals) == 0 {
					requireServed(t, host, c, planned)
				}
			}
			var lent size.Bytes
			for i, disk := range host.Disks {
				lent += claim(disk)
				host.swapOn(i)
				admitted := host.Exports[port2].ACLs[disk.Owners[0]] == disk.Name
				if admitted && rapid.Bool().Draw(t, "swaps on") {
					host.swapOn(i, disk.Owners[0])
				}
			}
			if lent > planned.Budget.Lendable {
				t.Fatalf("%s is lent", lent)
			}
		}
	})
}

func requireServed(t fataler, host *model, c config.Config, planned Plan) {
	want := map[address.InitiatorID]string{}
	for _, client := range c.Clients {
		if disk, _ := host.Disk(client.Name); !client.Size.IsAuto() && disk.Size != planned.Budget.SizeOf(client) {
			t.Fatalf("%s has %s", client.Name, disk.Size)
		}
		for _, id := range client.LaneIDs(len(planned.Ports)) {
			want[id] = client.Name
		}
	}
	if len(host.Disks) != len(c.Clients) || len(host.Exports) != len(planned.Ports) {
		t.Fatalf("the host has %+v", host)
	}
	for port, export := range host.Exports {
		if !export.Enabled || host.Replaced[port] || fmt.Sprint(export.ACLs) != fmt.Sprint(want) {
			t.Fatalf("port %s has %+v, want %v", port, export, want)
		}
	}
}

func TestOneClientComesAndGoesAlone(t *testing.T) {
	host, first := newHost(), "slots = 2\n"+declare("a", "auto", 1)
	apply(t, host, first)
	steps := slices.Concat(apply(t, host, first+declare("b", "1G", 2)).Steps, apply(t, host, first).Steps)
	if len(steps) != 6 || slices.ContainsFunc(steps, func(s Step) bool { return s.Client != "b" }) {
		t.Errorf("got %v", steps)
	}
}

func TestRefusalsAllocateNothing(t *testing.T) {
	for want, prepare := range map[string]func(*model) string{
		"target.toml:4: a: 10 GiB does not fit: 9 GiB may be lent": func(*model) string { return declare("a", "10G", 1) },
		"the smallest disk": func(*model) string { return declare("a", "0G", 1) },
		"memory that is free now": func(h *model) string {
			h.Memory.Available = 2 * size.GiB
			return declare("a", "2G", 1)
		},
		"set slots": func(h *model) string {
			apply(t, h, declare("a", "auto", 1))
			return declare("a", "auto", 1) + declare("b", "auto", 2)
		},
		"does not fit": func(h *model) string { // and the old disk stays
			apply(t, h, declare("a", "1G", 1))
			return declare("a", "10G", 1)
		},
	} {
		host := newHost()
		planned := apply(t, host, prepare(host))
		if !strings.Contains(fmt.Sprint(planned.Refusals), want) ||
			slices.ContainsFunc(planned.Steps, func(s Step) bool { return s.Action == Create || s.Action == Free }) {
			t.Errorf("want %q, got %v and %v", want, planned.Refusals, planned.Steps)
		}
	}
}

func TestPorts(t *testing.T) {
	host, text := newHost(), declare("a", "1G", 1)
	late := host.Ports[1]
	host.Ports = host.Ports[:1]
	if apply(t, host, text); host.Listener != 0 || host.Pinned != port1 {
		t.Errorf("on InfiniBand alone: %+v", host)
	}
	late.ByIPOnly = true
	host.Ports = append(host.Ports, late)
	if apply(t, host, text); host.Listener != 5555 || len(host.Exports[port2].ACLs) != 2 {
		t.Errorf("after a RoCE port came: %+v", host)
	}
	host.Disturbed[port2] = true
	if steps := apply(t, host, text).Steps; len(steps) != 1 || steps[0].Action != Enable {
		t.Errorf("after an empty TPG went: %v", steps)
	}
}

func TestForceForOneClientHarmsNoOther(t *testing.T) {
	host := newHost()
	apply(t, host, declare("a", "1G", 1)+declare("b", "1G", 2))
	for i, disk := range host.Disks {
		host.swapOn(i, disk.Owners...)
	}
	_, planned := makePlan(t, host, declare("b", "1G", 3), Force{Client: "a"})
	if len(planned.Steps) != 1 || planned.Steps[0].Client != "a" || len(planned.Pending) != 1 {
		t.Errorf("got %v, pending %v", planned.Steps, planned.Pending)
	}
}

func TestADrainIsTheLastWordOnEachClient(t *testing.T) {
	testkit.Check(t, func(t *rapid.T) {
		drain, want := Drain{}, map[string]bool{"a": false, "b": false, "added later": false}
		for range 6 {
			names := rapid.SliceOfDistinct(rapid.SampledFrom([]string{"a", "b"}), rapid.ID).Draw(t, "names")
			drained := rapid.Bool().Draw(t, "drained")
			drain = drain.Set(names, drained)
			for name := range want {
				if len(names) == 0 || slices.Contains(names, name) {
					want[name] = drained
				}
				if drain.Has(name) != want[name] {
					t.Fatalf("%+v is wrong about %s", drain, name)
				}
			}
		}
	})
}

func TestWhatIsLackingHasItsOwnCause(t *testing.T) {
	served := declare("a", "1G", 1)
	for _, c := range []struct {
		plant      func(*model)
		text, want string
	}{
		{func(*model) {}, served, ""},
		{func(h *model) { clear(h.Exports[port1].ACLs); clear(h.Exports[port2].ACLs) }, served, "acl-mismatch "},
		{func(h *model) { h.Disturbed[port1] = true }, served, "port-not-enabled "},
		{func(*model) {}, "rdma_cm_port = 7\n" + served, "no-listener "},
		{func(*model) {}, served + declare("b", "1G", 2), "not-applied "},
		{func(*model) {}, served + declare("b", "9G", 2), "not-enough-memory "},
		{func(h *model) { h.Memory.Available = size.GiB }, served + declare("b", "1G", 2), "not-enough-memory "},
		{func(*model) {}, served + declare("b", "0.001%", 2), "bad-input "},
	} {
		host, got := newHost(), ""
		apply(t, host, served)
		c.plant(host)
		_, planned := makePlan(t, host, c.text, Force{})
		for _, note := range slices.Concat(planned.Lacks()) {
			got += note.Cause + " "
		}
		if got != c.want {
			t.Errorf("%s gives %q, want %q", c.text, got, c.want)
		}
	}
}
