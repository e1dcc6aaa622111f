package takeover

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"ramswap/internal/kernel/lio"
	"ramswap/internal/kernel/sysfs"
	"ramswap/internal/plumbing/testkit"
)

// paste runs a script with some commands replaced by functions.
func paste(functions string, s script) (string, error) {
	output, err := exec.Command("sh", "-c", append(script{functions}, s...).String()).CombinedOutput()
	return string(output), err
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestRemovalStopsUnlessAllIsAsFoundAndLeft(t *testing.T) {
	const (
		disk, tpg = `core/rd_mcp_0/it's $(a) "b" *`, "srpt/0x11/my tpg"
		keys      = disk + "/pr/res_pr_registered_i_pts"
		left      = "srpt Node: " + acl1 + " Key: 0x" + leftKey + " PRgen: 0x00000000"
	)
	for _, c := range []struct {
		want         string
		files, links map[string]string
	}{
		{want: "passed"},
		{want: "passed", links: map[string]string{"iscsi/a/tpgt_1/lun/lun_0/x": "core/iblock_0/data"}},
		{want: "has not swapped off", files: map[string]string{keys: "None"}},
		{want: "has not swapped off", files: map[string]string{keys: strings.Replace(left, acl1, acl2, 1)}},
		{want: "still has a session", files: map[string]string{tpg + "/acls/" + acl2 + "/lun_0/statistics/scsi_att_intr_port/port_ident": "x"}},
		{want: "has changed", links: map[string]string{"iscsi/a/tpgt_1/lun/lun_0/x": disk}},
		{want: "has changed", links: map[string]string{tpg + "/lun/lun_0/y": "core/iblock_0/data"}},
		{want: "have changed", links: map[string]string{tpg + "/lun/lun_0/y": disk}},
	} {
		tree := testkit.Tree(t, map[string]string{
			keys: left, "core/iblock_0/data/info": "", tpg + "/lun/lun_0/alua": "", "iscsi/a/tpgt_1/lun/lun_0/alua": "",
		}, c.files)
		must(t, os.Symlink(tree.Path(disk), tree.Path(tpg+"/lun/lun_0/x")))
		for link, target := range c.links {
			must(t, os.Symlink(tree.Path(target), tree.Path(link)))
		}
		p := planner{disks: []lio.Backstore{{Dir: tree.Sub(disk), TakesKeys: true}}}
		p.moving = []lio.ForeignTPG{export(port1, p.disks...)}
		p.moving[0].Dir = tree.Sub(tpg)
		output, err := paste("sleep() { :; }", append(p.requireUnused(), "echo passed"))
		if !strings.Contains(output, c.want) || (err == nil) != (c.want == "passed") {
			t.Errorf("want %q, got %v and %q", c.want, err, output)
		}
	}
}

func TestNamesThatTargetcliWouldMisreadGoThroughConfigfs(t *testing.T) {
	for _, name := range []string{"it's", "a b", "$(false)", "-f", "name=x"} {
		disk := ramDisk(name)
		disk.Dir = sysfs.Dir(t.TempDir()).Sub("rd_mcp_0", name)
		must(t, os.MkdirAll(string(disk.Dir), 0o755))
		made := mustMake(t, input(t, export(port1, disk)))
		var removal script
		for _, step := range made.Steps {
			body := strings.TrimSuffix(strings.TrimPrefix(step.Command, "bash -eu -O nullglob <<'END'\n"), "\nEND")
			if output, err := exec.Command("bash", "-nc", body).CombinedOutput(); err != nil {
				t.Errorf("%q: %v: %s in %s", name, err, output, body)
			}
			for line := range strings.Lines(body) {
				if strings.HasPrefix(line, "rmdir ") {
					removal = append(removal, line)
				}
			}
		}
		if output, err := paste("", removal); err != nil || disk.Dir.Exists() {
			t.Errorf("%q: %v: %s", name, err, output)
		}
	}
}

func TestTheSRPDaemonRuleGoesFirstAndOnce(t *testing.T) {
	etc := testkit.Tree(t, map[string]string{"srp_daemon.conf": "a queue_size=128"})
	var s script
	s.setList("rules", []string{"d dgid=1", "d dgid=1"})
	s.include("srpdaemon")
	for i := range s {
		s[i] = strings.ReplaceAll(s[i], "/etc", string(etc))
	}
	output, err := paste(`systemctl() { echo "$@"; }`, s)
	if err != nil || strings.Count(output, "restart srp_daemon") != 1 ||
		etc.Text("srp_daemon.conf") != "d dgid=1\na queue_size=128" || etc.Text("srp_daemon.conf.before-ramswap") != "a queue_size=128" {
		t.Errorf("%v: %s, leaving %q", err, output, etc.Text("srp_daemon.conf"))
	}
}
