package srpdaemon

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"ramswap/internal/kernel/sysfs"
	"ramswap/internal/plumbing/address"
	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/report"
	"ramswap/internal/plumbing/testkit"
)

const (
	ourPort   = "fe80000000000000248a070300aa0011"
	otherPort = "fe80000000000000248a070300aa0012"
	deny      = "d ioc_guid=248a070300aa0010"
)

var (
	store = Target{"store1", 0x248a070300aa0010, []address.GID{{Prefix: address.DefaultPrefix, GUID: 0x248a070300aa0011}}}
	byIP  = Target{Name: "store1", Service: store.Service}
)

func TestRulesReadAsTheDaemonReadsThem(t *testing.T) {
	for text, want := range map[string]struct {
		allowed, allowedByIP bool
		badLine              int
	}{
		"":                                     {true, true, 0},
		"#d\n\n":                               {true, true, 0},
		"D\n":                                  {false, false, 0},
		"A\nd\n":                               {true, true, 0},
		"a queue_size=9 max_sect=8\nd\n":       {true, true, 0},
		"d\tioc_guid=248A070300AA0010\na\n":    {false, false, 0},
		"d id_ext=248a070300aa0010 pkey=\n":    {false, false, 0},
		deny + ",service_id=66\n":              {true, true, 0},
		"a ioc_guid=1\nd\n":                    {false, false, 0},
		"d dgid=" + ourPort + "\n":             {false, true, 0},
		"d dgid=248a070300aa0011\n":            {true, true, 0},
		"a dgid=" + otherPort + "\nd\n":        {false, true, 0},
		"d pkey=ffff\n":                        {true, true, 0},
		"a pkey=8004\nd\n":                     {true, true, 0},
		"# saved on Windows\r\n" + deny + "\r": {false, false, 2},
		"d ioc_guid=0x248a070300aa0010\n":      {true, true, 1},
		"d queue_size=9\n":                     {true, true, 1},
		"#\n" + deny:                           {false, false, 2},
		"d\n# no newline":                      {false, false, 0},
		strings.Repeat("#", 300) + "\n":        {true, true, 0},
		"#" + strings.Repeat("x", 254) + "\n":  {true, true, 1},
		"d" + strings.Repeat(" ", 253) + "\n":  {false, false, 1},
		"deny\n":                               {true, true, 1},
	} {
		all := parseRules(text)
		if all.allow(store) != want.allowed || all.allow(byIP) != want.allowedByIP || all.badLine != want.badLine {
			t.Errorf("%q: got %t, %t, line %d; want %+v", text, all.allow(store), all.allow(byIP), all.badLine, want)
		}
	}
}

// fakeHost has the service in one state, and notes each restart.
type fakeHost struct {
	host
	root     sysfs.Dir
	restarts int
}

func newHost(t *testing.T, state string, files ...map[string]string) *fakeHost {
	f := &fakeHost{root: testkit.Tree(t, files...)}
	f.host = host{f.root.Sub("sys"), f.root.Sub("proc"), f.root.Path("rules"), func(args ...string) (string, error) {
		if args[0] == "try-restart" {
			f.restarts++
		}
		return state, nil
	}}
	return f
}

func (f *fakeHost) expect(t *testing.T, target Target, fix bool, want ...report.Severity) []report.Finding {
	t.Helper()
	findings, err := f.examine([]Target{target, target}, fix)
	if err != nil || !slices.EqualFunc(findings, want, func(got report.Finding, want report.Severity) bool {
		return got.Severity == want && got.Is(fault.SRPDaemon)
	}) {
		t.Fatalf("got %+v, %v; want %v", findings, err, want)
	}
	return findings
}

func TestOnlyAWantedServiceIsNamed(t *testing.T) {
	for _, state := range []string{"disabled", "masked", "inactive", ""} {
		newHost(t, state).expect(t, store, true)
	}
	for _, state := range []string{"enabled", "enabled-runtime", "active"} {
		f := newHost(t, state)
		if found := f.expect(t, store, false, report.Warning); !slices.Equal(found[0].Details, []string{deny}) || f.root.Sub("rules").Exists() {
			t.Errorf("%s: %+v", state, found)
		}
		f.expect(t, store, true, report.Info)
		f.expect(t, store, false)
	}
}

func TestFixKeepsModeAndBackupsAndWorksOnce(t *testing.T) {
	f := newHost(t, "enabled", map[string]string{"real": "a queue_size=64", "real.ramswap.bak": "older"})
	if err := os.Symlink("real", f.defaultRules); err != nil {
		t.Fatal(err)
	}
	if err := os.Chmod(f.defaultRules, 0o660); err != nil {
		t.Fatal(err)
	}
	f.expect(t, store, true, report.Info)
	f.expect(t, store, true)
	for name, want := range map[string]string{
		"real": deny + "\na queue_size=64", "real.ramswap.bak": "older", "real.ramswap.2.bak": "a queue_size=64", "real.ramswap.3.bak": "",
	} {
		if got := f.root.Text(name); got != want {
			t.Errorf("%s has %q, want %q", name, got, want)
		}
	}
	if info, err := os.Stat(f.defaultRules); err != nil || info.Mode() != 0o660 || f.restarts != 1 {
		t.Errorf("%v, %v, %d restarts", info, err, f.restarts)
	}
}

func TestFixDoesNotRestartIntoABrokenFile(t *testing.T) {
	f := newHost(t, "enabled", map[string]string{"rules": "allow all"})
	if found := f.expect(t, store, true, report.Warning); f.restarts != 0 || !strings.Contains(found[0].Fix, "line 1") {
		t.Errorf("%+v, %d restarts", found, f.restarts)
	}
}

func TestAProcessHasItsOwnRulesFile(t *testing.T) {
	for _, flags := range []string{"-e\x00-f\x00own", "-fown", "-f\x00rules\x00-ecf\x00own"} {
		f := newHost(t, "disabled", map[string]string{"rules": "d", "own": "a", "proc/71/comm": "srp_daemon", "proc/71/cmdline": "srp_daemon\x00" + flags + "\x00"})
		if err := os.Symlink(string(f.root), f.proc.Path("71/cwd")); err != nil {
			t.Fatal(err)
		}
		if found := f.expect(t, store, true, report.Warning); f.root.Text("own") != deny+"\na" || !strings.Contains(found[0].Fix, "process 71") {
			t.Errorf("%q: %+v", flags, found)
		}
	}
}

func session(vector int, port, serial string) map[string]string {
	const dir = "sys/class/scsi_host/host4/"
	return map[string]string{
		dir + "proc_name": "ib_srp", dir + "ioc_guid": "0x" + store.Service.Hex(), dir + "comp_vector": fmt.Sprint(vector), dir + "orig_dgid": port,
		dir + "device/target4:0:0/4:0:0:1/block/sdb/size": "8", dir + "device/target4:0:0/4:0:0:1/vpd_pg80": "\x00\x80\x00\x29" + serial + "\x00",
	}
}

func TestFixCutsOffNobody(t *testing.T) {
	const narrow = deny + ",dgid=" + ourPort
	allowOther := map[string]string{"rules": "a id_ext=248a070300aa0010,dgid=" + otherPort}
	for name, c := range map[string]struct {
		target Target
		files  map[string]string
		added  string
	}{
		"our own session":              {store, session(1<<30+5, ourPort, "backup"), deny},
		"its session to our disk":      {store, session(0, ourPort, strings.Repeat("5a", 16)+"-ramswap"), deny},
		"a disk on our port":           {store, session(0, ourPort, "backup"), ""},
		"a disk by IP":                 {store, session(0, "", "backup"), ""},
		"a disk on another port":       {store, session(0, otherPort, "backup"), narrow},
		"a disk, and we have no ports": {byIP, session(0, otherPort, "backup"), ""},
		"a rule for another port":      {store, allowOther, narrow},
		"a rule, and we have no ports": {byIP, allowOther, ""},
	} {
		t.Run(name, func(t *testing.T) {
			f := newHost(t, "enabled", c.files)
			if c.added == "" {
				if found := f.expect(t, c.target, true, report.Warning); !strings.Contains(found[0].Fix, "cut off") {
					t.Errorf("%+v", found)
				}
			} else {
				f.expect(t, c.target, true, report.Info)
				f.expect(t, c.target, true)
			}
			if got, want := f.root.Text("rules"), strings.TrimSpace(c.added+"\n"+c.files["rules"]); got != want {
				t.Errorf("got %q, want %q", got, want)
			}
		})
	}
}

func TestADenialStopsItsTargetAlone(t *testing.T) {
	neighbour := Target{Service: 0x66, Ports: store.Ports}
	fields := rapid.SampledFrom([]string{"", "ioc_guid=66", deny[2:], "dgid=" + ourPort, "dgid=" + otherPort, "pkey=ffff"})
	h := newHost(t, "enabled")
	testkit.Check(t, func(t *rapid.T) {
		var text string
		for range rapid.IntRange(0, 4).Draw(t, "lines") {
			text += fmt.Sprintf("%s %s %s\n", rapid.SampledFrom([]string{"a", "D"}).Draw(t, "verb"), fields.Draw(t, "one"), fields.Draw(t, "two"))
		}
		before := parseRules(text)
		lines, _ := h.denial(store, before)
		if after := parseRules(strings.Join(lines, "\n") + "\n" + text); after.allow(store) || after.allow(neighbour) != before.allow(neighbour) {
			t.Fatalf("%q before %q", lines, text)
		}
	})
}

func FuzzRules(f *testing.F) {
	f.Add("a dgid=" + ourPort + ",pkey=ffff queue_size=1\r\n#\nd")
	f.Fuzz(func(t *testing.T, text string) {
		if parseRules(deny+"\n"+text).allow(store) || !parseRules("a\n"+text).allow(byIP) {
			t.Fatal("the first match did not win")
		}
	})
}
