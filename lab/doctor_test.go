//go:build lab

package lab

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"ramswap/internal/client"
	"ramswap/internal/plumbing/report"
	"ramswap/lab/internal/rig"
)

// planted checks that a fault leaves no trace once its scenario has mended it.
func planted(plant func(pair, *testing.T)) func(pair, *testing.T) {
	return func(p pair, t *testing.T) {
		plant(p, t)
		p.store.Run("systemctl start ramswap-target; ramswap-target apply")
		p.node.Run("ramswap-client up")
		p.node.AwaitState("store1", "active")
		clean(t, p.store)
		clean(t, p.node)
	}
}

const (
	stopService = "systemctl stop ramswap-target\n"
	inTPG       = "cd /sys/kernel/config/target/srpt/*/ramswap\n"
	removeACL   = inTPG + "rm acls/*/lun_*/disk; rmdir acls/*/lun_* acls/*\n"
)

// node1ACL starts with the secret that add has drawn.
func (p pair) node1ACL() string {
	return p.store.Run(`ramswap-target check | awk '$1 == "node1" { print $NF }'`)
}

func program(g *rig.Guest) string {
	if g.Name == "store1" {
		return "ramswap-target"
	}
	return "ramswap-client"
}

// diagnose runs a command that ends in doctor or explain.
func diagnose(t *testing.T, g *rig.Guest, command string) []report.Finding {
	t.Helper()
	var diagnosis report.Diagnosis
	output, code := g.Try(command + " --json")
	if json.Unmarshal([]byte(output), &diagnosis) != nil || len(diagnosis.Findings) == 0 || diagnosis.HasError() != (code != 0) {
		t.Fatalf("%s# %s\n%s\nexit %d", g.Name, command, output, code)
	}
	return diagnosis.Findings
}

func examine(t *testing.T, g *rig.Guest) []report.Finding {
	t.Helper()
	return diagnose(t, g, program(g)+" doctor")
}

func clean(t *testing.T, g *rig.Guest) {
	t.Helper()
	if worst := examine(t, g)[0]; worst.Severity != report.Info {
		t.Errorf("%s is healthy, and doctor finds %+v", g.Name, worst)
	}
}

// first checks the finding that doctor lists first. The pattern is for all its text.
func first(t *testing.T, g *rig.Guest, severity report.Severity, cause, pattern string) report.Finding {
	t.Helper()
	findings := examine(t, g)
	got := findings[0]
	if t.Logf("%s: %+v", g.Name, got); got.Severity != severity || got.Cause != cause || !regexp.MustCompile(pattern).MatchString(fmt.Sprint(got)) {
		t.Errorf("want the %s %s with %s first, among %+v", severity, cause, pattern, findings)
	}
	return got
}

// refused has the client try again, and returns once its status gives the cause.
func (p pair) refused(cause string) {
	p.T.Helper()
	p.node.Try("ramswap-client up --timeout 1")
	p.node.AwaitSwap("store1", "refused with "+cause, func(s client.Swap) bool { return s.Cause == cause })
}

func (p pair) healthyPair(t *testing.T) {
	limit := func(name string) string {
		return p.node.Run("ibv_devinfo -v | sed -n 's/^\\s*" + name + ":\\s*//p'")
	}
	t.Log(expect(t, p.node, "ramswap-client doctor --json", 0, "is active: Soft-RoCE on eth1", "the "+limit("max_qp")+" queue pairs",
		"its "+limit("max_qp_wr")+" work requests", "its "+limit("max_mr")+" registrations", "has "+limit("max_sge")+" scatter-gather"))
	t.Log(expect(t, p.store, "ramswap-target doctor --json", 0, `is at most 1 x 4 x 128, which takes 4 of the \d+ queue pairs`))
	expect(t, p.node, "ramswap-client explain </dev/null", 0, "every login in the log worked")
	expect(t, p.store, "ramswap-target explain --json </dev/null", 0, `"healthy": false`, "does not log whether it was completed")
	expect(t, p.store, "{ dmesg; ssh node1 journalctl -b; } | ramswap-target explain --json", 0, `"healthy": true`)
	for _, g := range []*rig.Guest{p.store, p.node} {
		expect(t, g, program(g)+" doctor | grep -c 'queue pairs' || true", 0, "^0$")
		expect(t, g, "setpriv --reuid nobody "+program(g)+" doctor", 0, "log was not checked")
	}
}

func (p pair) noACL(t *testing.T) {
	node1ACL := p.node1ACL()
	p.node.Run("ramswap-client down")
	p.store.Run(stopService + removeACL)
	p.refused("acl-mismatch")
	first(t, p.node, report.Error, "acl-mismatch", "ramswap-target add node1 "+p.port("node1"))
	first(t, p.store, report.Error, "acl-mismatch", "no ACL that maps the disk of node1 to "+p.port("node1"))
	expect(t, p.store, "ramswap-target status --json", 1, `"cause": *"acl-mismatch"`)

	p.store.Run("ssh node1 dmesg >/root/clients.log")
	for _, log := range []string{
		"dmesg", "dmesg -T", "dmesg -t", "dmesg -x", "dmesg --time-format iso", "dmesg -e --color=always", "dmesg -r", "dmesg -d",
		"journalctl -k", "journalctl -k -r", "dmesg | tac", "journalctl -o short-iso-precise", "journalctl -k -o short-monotonic", "journalctl -k -o cat", "dmesg | fold -sw 60 | sed 's/^/> > /'",
	} {
		got := diagnose(t, p.store, "{ "+log+"; cat /root/clients.log; } | ramswap-target explain")
		if len(got) != 1 || got[0].Cause != "acl-mismatch" || got[0].ACL != node1ACL || got[0].Client != p.port("node1") || got[0].Target != p.port("store1") {
			t.Errorf("%s gives %+v", log, got)
		}
	}
}

func (p pair) fe80ACL(t *testing.T) {
	wrong := "0xfe80000000000000" + hex(p.port("node1"))
	node1ACL := p.node1ACL()
	p.node.Run("ramswap-client down")
	p.store.Run(stopService + removeACL + fmt.Sprintf("mkdir -p acls/%[1]s/lun_0; ln -s $PWD/lun/lun_* acls/%[1]s/lun_0/mine", wrong))
	p.refused("acl-mismatch")
	fix := first(t, p.store, report.Error, "acl-mismatch", wrong+".*starts with the fe80.*"+node1ACL).Fix
	// A mapping that was made by hand may carry pages, so only its maker removes it.
	expect(t, p.store, "ramswap-target apply", 1)
	expect(t, p.store, inTPG+"ls acls/*/lun_*/mine -d", 0, wrong)
	p.store.Run(strings.Split(fix, "`")[1])
	expect(t, p.store, "ramswap-target apply &>/dev/null\n"+inTPG+"ls acls", 0, "^"+node1ACL+"$")
}

func (p pair) wrongServiceGUID(t *testing.T) {
	const file = "/etc/ramswap/client.d/store1.toml"
	p.node.Run(`ramswap-client down; sed -i.right 's/^service_guid.*/service_guid = "5054:00ff:fe00:0777"/' ` + file)
	p.refused("wrong-service-guid")
	first(t, p.node, report.Error, "wrong-service-guid", "5054:00ff:fe00:0777")
	// On InfiniBand the service GUID is also what the target listens on, so ib_srpt never sees the login.
	if !p.onInfiniBand() {
		first(t, p.store, report.Warning, "wrong-service-guid", "5054:00ff:fe00:0777.*node1")
	}
	p.node.Run("mv " + file + ".right " + file)
}

// disabledPort has live swap, whose reconnects only the log tells of.
func (p pair) disabledPort(t *testing.T) {
	witness := p.pagesInSwap()
	p.store.Run(stopService + inTPG + "echo 0 >enable")
	first(t, p.store, report.Error, "port-not-enabled", p.port("store1"))
	p.node.AwaitState("store1", "stalled")
	p.awaitOutput(p.node, "dmesg | grep -c -m1 'reason 0x00010001' || true", "1")
	first(t, p.node, report.Error, "port-not-enabled", "the reconnect is refused")
	p.store.Run("ramswap-target apply")
	p.node.AwaitState("store1", "active")
	intact(t, witness)
}

func (p pair) noListener(t *testing.T) {
	p.node.Run("ramswap-client down")
	p.store.Run(stopService + "echo 0 >/sys/kernel/config/target/srpt/discovery_auth/rdma_cm_port")
	p.refused("no-listener")
	first(t, p.node, report.Error, "no-listener", "192.0.2.1")
	first(t, p.store, report.Error, "no-listener", "5555")
}

func (p pair) cableOut(t *testing.T) {
	p.node.PullCable()
	p.node.AwaitState("store1", "stalled")
	first(t, p.node, report.Error, "port-down", "check the cable")
	if text, _ := p.node.Try("ramswap-client doctor"); strings.Contains(text, "subnet manager") {
		t.Errorf("RoCE has no subnet manager:\n%s", text)
	}
	p.node.PlugCable()
	p.node.AwaitState("store1", "active")

	p.store.PullCable()
	p.node.AwaitState("store1", "stalled")
	first(t, p.store, report.Error, "port-down", "check the cable")
	lines := first(t, p.node, report.Error, "link-lost", "ib_send_bw").Details
	p.store.PlugCable()
	p.node.AwaitState("store1", "active")

	// The default is too much traffic for an emulated link.
	const brief = " -s 1024 -n 50"
	if len(lines) != 2 {
		t.Fatalf("the test of the link is %q", lines)
	}
	// ib_send_bw connects twice, and gives its server only a moment to listen for the second time.
	const tooEarly, tries = "RDMA_CM_EVENT_REJECTED; error: 8", 4
	for try := 1; ; try++ {
		unit := fmt.Sprint("link-test-", try)
		p.store.Run("systemd-run --unit " + unit + " -p StandardOutput=null -p StandardError=null " + strings.TrimPrefix(lines[0], "on the target: ") + brief)
		p.awaitOutput(p.store, "rdma resource show cm_id | grep -c 'LISTEN.*ib_send_bw'", "1")
		output, code := p.node.Try(strings.TrimPrefix(lines[1], "then here: ") + brief)
		if t.Log(output); code == 0 && regexp.MustCompile(`1024 +50 `).MatchString(output) {
			return
		}
		if !strings.Contains(output, tooEarly) || try == tries {
			t.Fatalf("the test of the link exits with %d", code)
		}
		p.store.Try("systemctl stop " + unit) // it may have ended by itself
	}
}

func (p pair) moduleMissing(t *testing.T) {
	file := p.node.Run("modinfo -n ib_srp")
	p.node.Run("ramswap-client down; rmmod ib_srp; mv " + file + " /root/module")
	expect(t, p.node, "ramswap-client up", 1, "ib_srp cannot be loaded")
	first(t, p.node, report.Error, "module-missing", "ib_srp")
	p.node.Reboot()
	p.node.AwaitSwap("store1", "without its module", func(s client.Swap) bool { return s.Cause == "module-missing" })
	first(t, p.node, report.Error, "module-missing", "ib_srp")
	p.node.Run("echo install ib_srp /bin/true >/etc/modprobe.d/off.conf; mv /root/module " + file)
	first(t, p.node, report.Error, "module-missing", "install line")
	p.node.Run("rm /etc/modprobe.d/off.conf; systemctl restart ramswap-client-prepare")
}

func (p pair) tooLittleRAM(t *testing.T) {
	declare := func(size string) {
		p.store.Run(`printf '[[client]]\nname="node2"\nport="` + p.port("node2") + `"\nsize="` + size + `"\n' >/etc/ramswap/target.d/node2.toml`)
	}
	declare("4GiB")
	first(t, p.store, report.Error, "not-enough-memory", "may be lent")
	expect(t, p.store, "ramswap-target status --json", 1, `"cause": *"not-enough-memory"`)
	expect(t, p.store, "ramswap-target apply", 2, "does not fit")

	p.store.Run("mount -t tmpfs -o size=1G full /mnt; fallocate -l $(($(sed -nE 's/MemAvailable: *([0-9]+).*/\\1/p' /proc/meminfo) - 150000))K /mnt/full")
	declare("128MiB")
	first(t, p.store, report.Error, "not-enough-memory", "free now")
	p.store.Run("umount /mnt; rm /etc/ramswap/target.d/node2.toml")
}

// srpDaemonOnRoCE can find nothing, as there is no subnet manager to ask.
func (p pair) srpDaemonOnRoCE(t *testing.T) {
	p.node.Run("systemctl enable --now srp_daemon")
	clean(t, p.node)
}

func (p pair) undeclaredClient(t *testing.T) {
	p.node.Run("ramswap-client down")
	p.store.Run("mv /etc/ramswap/target.d/node1.toml /root; ramswap-target add node2 " + p.port("node2") + " 32MiB")
	p.refused("acl-mismatch")
	fix := first(t, p.store, report.Warning, "acl-mismatch", p.port("node1")+" is not declared").Fix
	p.store.Run(strings.Split(fix, "`")[1])
	p.node.Run("ramswap-client up")
	clean(t, p.store)
	p.node.Run("ramswap-client down")
	p.store.Run("rm /etc/ramswap/target.d/{host-*,node2}.toml; mv /root/node1.toml /etc/ramswap/target.d")
}

func (p pair) hostSettings(t *testing.T) {
	p.node.Run("dd if=/dev/zero of=/swapfile bs=1M count=4 status=none; chmod 600 /swapfile; mkswap -q /swapfile; swapon -p 60 /swapfile")
	first(t, p.node, report.Warning, "other-swap", "/swapfile")
	p.node.Run("swapoff /swapfile")

	const logind = "/sys/fs/cgroup/system.slice/systemd-logind.service"
	p.node.Run("echo max >" + logind + "/memory.swap.max; echo 16M >" + logind + "/memory.reclaim || true")
	p.node.Run(strings.Split(first(t, p.node, report.Warning, "essential-unit-swapped", "systemd-logind").Fix, "`")[1])

	p.store.Run(stopService)
	first(t, p.store, report.Warning, "not-running", "ramswap-target.service")
	expect(t, p.store, "umount /sys/kernel/config; ramswap-target status", 1, "configfs is not mounted")
	p.store.Run(strings.Split(first(t, p.store, report.Error, "configfs-missing", "mount").Fix, "`")[1])

	// 40 clients need more than the default of 4095 entries.
	p.node.Run("ramswap-client down")
	p.store.Run(inTPG + "echo 1 >attrib/use_srq; systemctl start ramswap-target")
	expect(t, p.store, "ramswap-target doctor", 0, "shared receive queue of 4095 entries.*cannot overflow")
	p.store.Run(`for i in $(seq 11 49); do printf '[[client]]\nname="c%s"\nport="5054:00ff:fe00:02%s"\nsize="1MiB"\n' $i $i; done >/etc/ramswap/target.d/many.toml
		ramswap-target apply`)
	first(t, p.store, report.Warning, "shared-receive-queue", "srpt_srq_size=20480")
	p.store.Run("rm /etc/ramswap/target.d/many.toml\n" + inTPG + "echo 0 >attrib/use_srq")
}
