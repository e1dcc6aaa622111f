//go:build lab

package lab

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"ramswap/lab/internal/rig"
)

// A build with sabotage_kill counts its changes to the host in this file, and kills itself at zero.
const countdown = "/run/kill-at"

// killedAt runs a command with a kill due at a step, then the rest. It returns where the kill fell, or "".
func killedAt(g *rig.Guest, step int, command, rest string) (where, output string) {
	output = g.Run(fmt.Sprintf("echo %d >%[2]s; (RAMSWAP_KILL_AT=%[2]s %[3]s; true) &>/dev/null || true; where=$(cat %[2]s); rm %[2]s; echo \"$where\"; %[4]s",
		step, countdown, command, rest))
	where, output, _ = strings.Cut(output, "\n")
	if !strings.HasPrefix(where, "killed") {
		where = ""
	}
	return where, output
}

func (p pair) killApply(t *testing.T) {
	witness, same := p.pagesInSwap(), p.sameSwap(t)
	p.store.Put(p.Build("cmd/ramswap-target", "sabotage_kill"), "/usr/local/bin/doomed")
	// The service would mend the damage before the next run could.
	const dropIn = "/run/systemd/system/ramswap-target.service.d"
	p.store.Run("mkdir " + dropIn + `; printf '[Service]\nType=exec\nExecStart=\nExecStart=/bin/sleep infinity\n' >` + dropIn + `/idle.conf
		systemctl daemon-reload; systemctl restart ramswap-target`)
	const kernelState = `cd /sys/kernel/config/target; shopt -s nullglob
		printf '%s\n' srpt/*/*/enable srpt/*/*/{lun/*,lun/*/disk,acls/*,acls/*/lun_*,acls/*/lun_*/disk} | sed -E 's/lun_[0-9]+/lun/' | sort
		grep -o -e 'PAGES.*\*' -e '^[01]$' -e '^ramswap1' core/*/ramswap-*/{info,alias,alua/*/preferred} srpt/*/*/enable`
	declare := func(size string, ports ...string) string {
		return fmt.Sprintf(`printf '[[client]]\nname="node2"\nsize="%s"\nport=["%s"]' >/etc/ramswap/target.d/node2.toml`, size, strings.Join(ports, `","`))
	}
	edits := []string{
		declare("2MiB", p.port("node2")), declare("2MiB", p.port("node2"), "5054:00ff:fe00:0104"),
		declare("4MiB", p.port("node2")), "rm /etc/ramswap/target.d/node2.toml",
	}
	const apply = "ramswap-target apply &>/dev/null; "
	var want []string
	for _, edit := range edits {
		want = append(want, p.store.Run(edit+"; "+apply+kernelState))
	}
	random, kills, unfinished := rand.New(rand.NewPCG(7277, 8)), 0, []bool{true, true, true, true}
	for step := 0; strings.Contains(fmt.Sprint(unfinished), "true"); step++ {
		for i, edit := range edits {
			if !unfinished[i] {
				p.store.Run(edit + "; " + apply)
				continue
			}
			// The run that follows is killed too, somewhere.
			again := fmt.Sprintf("echo %d >%[2]s; (RAMSWAP_KILL_AT=%[2]s doomed apply; true) &>/dev/null || true; ", random.IntN(12), countdown)
			p.store.Run(edit)
			where, got := killedAt(p.store, step, "doomed apply", again+apply+kernelState)
			if got != want[i] {
				t.Fatalf("%s, %s: the kernel has\n%s\nwant\n%s", edit, where, got, want[i])
			}
			if unfinished[i] = where != ""; unfinished[i] {
				kills++
			}
		}
	}
	if t.Logf("killed at each of %d steps", kills); kills < 40 {
		t.Error("the kills have stopped working")
	}
	p.store.Run("rm -r " + dropIn + "; systemctl daemon-reload; systemctl restart ramswap-target")
	same()
	intact(t, witness)
}

// clientState prints all that up makes and down must take away.
const clientState = `grep -c ^/dev /proc/swaps || true; ls /sys/class/srp_remote_ports | wc -l; dmsetup ls | cut -f 1 | sort
	cat /proc/sys/vm/min_free_kbytes /sys/fs/cgroup/init.scope/memory.swap.max; find /run/systemd -name '*ramswap.conf' | wc -l`

func (p pair) killUpAndDown(t *testing.T) {
	witness, same := p.pagesInSwap(), p.sameSwap(t)
	p.node.Put(p.Build("cmd/ramswap-client", "sabotage_kill"), "/usr/local/bin/doomed")
	const dropIn = "/run/systemd/system/ramswap@second.service.d"
	p.node.Run("mkdir " + dropIn + `; printf '[Service]\nEnvironment=RAMSWAP_KILL_AT=` + countdown +
		`\nRestartSec=0\nExecStart=\nExecStart=/usr/local/bin/doomed hook own second\n' >` + dropIn + "/doomed.conf; systemctl daemon-reload")
	p.addSecondArea()
	keys := map[string]string{"up": "1", "down": "0"}
	want := map[string]string{"up": p.node.Run(clientState)}
	p.node.Run("ramswap-client down second")
	want["down"] = p.node.Run(clientState)
	kills := 0
	for step, killed := 0, true; killed; step++ {
		killed = false
		for _, verb := range []string{"up", "down"} {
			where, got := killedAt(p.node, step, "doomed "+verb+" second", "ramswap-client "+verb+" second &>/dev/null; "+clientState)
			if got != want[verb] {
				t.Fatalf("%s, %s: the client has\n%s\nwant\n%s", verb, where, got, want[verb])
			}
			expect(t, p.store, "grep -c Key: /sys/kernel/config/target/core/*/ramswap-second/pr/res_pr_registered_i_pts || true", 0, "^"+keys[verb]+"$")
			if where != "" {
				killed, kills = true, kills+1
				t.Logf("%s: %s", verb, where)
			}
		}
	}
	if t.Logf("killed at each of %d steps", kills); kills < 25 {
		t.Error("the kills have stopped working")
	}
	p.removeSecondArea()
	same()
	intact(t, witness)
}

// killAtRandom uses the packaged programs, and the only area, so that making the host safe and putting it back are hit too.
func (p pair) killAtRandom(t *testing.T) {
	random := rand.New(rand.NewPCG(7277, 8))
	want := map[string]string{"up": p.node.Run(clientState)}
	p.node.Run("ramswap-client down")
	want["down"] = p.node.Run(clientState)
	for range 3 {
		var witness *rig.Witness
		for _, verb := range []string{"up", "down"} {
			got := p.node.Run(fmt.Sprintf(`(ramswap-client %[1]s & sleep %.1[2]f; kill -KILL $!; systemctl kill -s KILL ramswap@store1) &>/dev/null || true
				ramswap-client %[1]s &>/dev/null; %[3]s`, verb, 0.5+6*random.Float64(), clientState))
			if got != want[verb] {
				t.Fatalf("after %s the client has\n%s\nwant\n%s", verb, got, want[verb])
			}
			if witness == nil {
				witness = p.pagesInSwap()
			}
		}
		intact(t, witness)
		p.awaitAtTarget("ready")
	}
	p.node.Run("ramswap-client up")
}
