//go:build lab

package lab

import (
	"fmt"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"ramswap/lab/internal/rig"
)

const textfiles = "/var/lib/prometheus/node-exporter"

func (p pair) monitoring(t *testing.T) {
	p.startTimers(t)
	p.figuresUnderPaging(t)
	p.monitorsTakeNoNetworkLock(t)
	p.monitorsInAHold(t)
	p.timersLogOnlyFailures(t)
	p.removalTakesTheFiles(t)
}

// shows is expect for a command that must succeed, and lets the scenario go on.
func shows(t *testing.T, g *rig.Guest, command string, patterns ...string) string {
	t.Helper()
	output, code := g.Try(command)
	for _, pattern := range patterns {
		if code != 0 || !regexp.MustCompile(pattern).MatchString(output) {
			t.Errorf("%s# %s\n%s\nexit %d, want 0 and %s", g.Name, command, output, code, pattern)
		}
	}
	return output
}

// scrape has promtool check a command's metrics, and returns their values by series.
func (p pair) scrape(t *testing.T, g *rig.Guest, command string) map[string]int64 {
	t.Helper()
	text, values := g.Run(command)+"\n", map[string]int64{}
	promtool := exec.Command(p.Source("scripts/promtool.sh"), "check", "metrics")
	promtool.Stdin = strings.NewReader(text)
	if output, err := promtool.CombinedOutput(); err != nil {
		t.Errorf("promtool: %v\n%s\n%s", err, output, text)
	}
	for _, match := range regexp.MustCompile(`(?m)^ramswap_(\S+) (\d+)$`).FindAllStringSubmatch(text, -1) {
		values[match[1]], _ = strconv.ParseInt(match[2], 10, 64)
	}
	return values
}

// The client has no node_exporter, and so no directory yet.
func (p pair) startTimers(t *testing.T) {
	p.node.Run("rm -r /var/lib/prometheus")
	p.store.Run("systemctl start prometheus-node-exporter")
	for side, g := range map[string]*rig.Guest{"client": p.node, "target": p.store} {
		timer := "ramswap-" + side + "-metrics.timer"
		shows(t, g, "systemctl show -P UnitFileState -P ActiveState "+timer+" | sort", "^disabled\ninactive$")
		g.Run("systemctl enable --now " + timer)
		p.awaitOutput(g, "grep -h ^ramswap_.*_healthy "+textfiles+"/*.prom", "ramswap_"+side+"_healthy 1")
	}
	p.store.Run("ssh node1 cat " + textfiles + "/ramswap-client.prom >" + textfiles + "/other-side.prom")
	shows(t, p.store, `exec 3<>/dev/tcp/127.0.0.1/9100; printf 'GET /metrics?collect[]=textfile HTTP/1.0\r\n\r\n' >&3
		grep -E '^(ramswap|node_textfile)' <&3; rm `+textfiles+"/other-side.prom",
		"node_textfile_scrape_error 0", "ramswap_client_healthy 1", "ramswap_target_healthy 1")
}

func (p pair) figuresUnderPaging(t *testing.T) {
	const swap, disk = `{swap="store1"}`, `{client="node1"}`
	node0, store0 := p.scrape(t, p.node, "ramswap-client metrics"), p.scrape(t, p.store, "ramswap-target metrics")
	witness := p.filled(thrashing)
	const rates = ` +[\d.]+ [KM]iB/s +[\d.]+ [KM]iB/s +`
	const untilBothRates = "timeout 2m ramswap-%s status --watch --interval 5 | sed '/iB.s .*iB.s/q'"
	t.Log(shows(t, p.node, fmt.Sprintf(untilBothRates, "client"), `store1 +active .*`+rates+`\d+%`, `^[^\x1b]*$`))
	t.Log(shows(t, p.store, fmt.Sprintf(untilBothRates, "target"), `node1 +in-use .*`+rates+`\d+%`))
	// script gives the watch a terminal, on which Ctrl-C is typed after the first frame.
	const onTerminal = `rm -f /tmp/screen; { until grep -qs store1 /tmp/screen; do sleep 1; done; printf '\3'; } |
		%s script -qefc 'exec ramswap-client status --watch' /tmp/screen`
	shows(t, p.node, fmt.Sprintf(onTerminal, "TERM=xterm"), `\x1b\[32mstore1 .*\[#+ +\]`)
	shows(t, p.node, fmt.Sprintf(onTerminal, "TERM=xterm NO_COLOR=1"), `\nstore1 .*\[#+ +\]`)
	shows(t, p.node, fmt.Sprintf(onTerminal, "TERM=dumb"), `^[^\x1b#]*store1[^\x1b#]*$`)

	// Once the witness is frozen the figures stand still, and can be compared.
	p.node.Run("systemctl freeze " + witness.Unit())
	const asNobody = "setpriv --reuid=nobody --regid=nogroup --clear-groups "
	node, store := p.scrape(t, p.node, asNobody+"ramswap-client metrics"), p.scrape(t, p.store, asNobody+"ramswap-target metrics")
	atNode, atStore := p.node.ClientStatus().Swaps[0], p.store.TargetClient("node1")
	for what, figures := range map[string][2]int64{
		"size":                    {node["client_swap_size_bytes"+swap], atNode.SizeBytes},
		"use":                     {node["client_swap_used_bytes"+swap], atNode.UsedBytes},
		"read":                    {node["client_swap_read_bytes_total"+swap], atNode.ReadBytes},
		"written":                 {node["client_swap_written_bytes_total"+swap], atNode.WrittenBytes},
		"size at the target":      {store["target_client_size_bytes"+disk], atStore.SizeBytes},
		"read at the target":      {store["target_client_read_bytes_total"+disk], atStore.ReadBytes},
		"written at the target":   {store["target_client_written_bytes_total"+disk], atStore.WrittenBytes},
		"read, by either side":    {atNode.ReadBytes, atStore.ReadBytes},
		"written, by either side": {atNode.WrittenBytes, atStore.WrittenBytes},
	} {
		if t.Log(what, figures); figures[0] == 0 || max(figures[0]-figures[1], figures[1]-figures[0]) > 2<<20 {
			t.Errorf("%s: %d and %d must agree", what, figures[0], figures[1])
		}
	}
	for _, way := range []string{"read", "written"} {
		here, there := "client_swap_"+way+"_bytes_total"+swap, "target_client_"+way+"_bytes_total"+disk
		if node[here] <= node0[here] || store[there] <= store0[there] {
			t.Errorf("the bytes %s must rise: %d to %d, and %d to %d", way, node0[here], node[here], store0[there], store[there])
		}
	}
	p.node.Run("systemctl thaw " + witness.Unit())
	witness.Stop()
}

// monitorsTakeNoNetworkLock counts calls, since a stall only sometimes leaves a task stuck with that lock.
// id reads a port's state, and shows that the probe works.
func (p pair) monitorsTakeNoNetworkLock(t *testing.T) {
	for side, g := range map[string]*rig.Guest{"client": p.node, "target": p.store} {
		shows(t, g, `ln -sf /usr/sbin/ramswap-`+side+` /tmp/probed; cd /sys/kernel/tracing
			echo 'p:lock rtnl_lock' >kprobe_events; echo 1 >events/kprobes/lock/enable
			{ /tmp/probed metrics; /tmp/probed status --watch | head -n 1; } >/dev/null; grep -c probed- trace || true
			/tmp/probed id >/dev/null; grep -c probed- trace
			echo 0 >events/kprobes/lock/enable; : >kprobe_events`, "^0\n[1-9]")
	}
}

func (p pair) monitorsInAHold(t *testing.T) {
	w := p.startWorkload()
	p.store.PullCable()
	p.node.Grow(w.witnesses...)
	w.awaitHold(t)
	node, store := p.scrape(t, p.node, "ramswap-client metrics"), p.scrape(t, p.store, "ramswap-target metrics")
	if node[`client_swap_state{swap="store1",state="stalled"}`] != 1 || node["client_held_units"] == 0 || node["client_healthy"] != 0 ||
		store[`target_problem{cause="port-down"}`] != 1 || store["target_healthy"] != 0 {
		t.Errorf("the metrics must show the stall:\n%v\n%v", node, store)
	}
	t.Log(shows(t, p.node, "ramswap-client status --watch | head -n 12", "store1 +stalled .* 0 B/s", "held: "))
	p.awaitOutput(p.node, "grep -h ^ramswap_client_reserve_released "+textfiles+"/*.prom", "ramswap_client_reserve_released 1")
	p.store.PlugCable()
	p.node.AwaitState("store1", "active")
	p.awaitOutput(p.node, "grep -h ^ramswap_client_held_units "+textfiles+"/*.prom", "ramswap_client_held_units 0")
	for _, witness := range append(w.witnesses, w.ballast) {
		witness.Stop()
	}
}

func (p pair) timersLogOnlyFailures(t *testing.T) {
	const file, log = textfiles + "/ramswap-client.prom", "journalctl -q -o cat -u ramswap-client-metrics -u ramswap-target-metrics"
	shows(t, p.store, log, "^$")
	shows(t, p.node, log, "^$")
	p.node.Run("ln -sf elsewhere " + file)
	p.awaitOutput(p.node, log+" | grep -om 1 'not a regular file' || true", "not a regular file")
	t.Logf("with its timer on, the client went down for a reboot in %s", p.node.Reboot())
	p.node.Run("rm " + file)
	p.awaitOutput(p.node, "grep ^ramswap_client_healthy "+file, "ramswap_client_healthy 1")
}

func (p pair) removalTakesTheFiles(t *testing.T) {
	for _, side := range []struct {
		name  string
		guest *rig.Guest
	}{{"ramswap-client", p.node}, {"ramswap-target", p.store}} {
		// A run that has failed, or that the removal cuts short, must leave no unit behind.
		side.guest.Run(fmt.Sprintf("ln -sf elsewhere %s/%[2]s.prom; ! systemctl start %[2]s-metrics; dpkg --remove %[2]s", textfiles, side.name))
		shows(t, side.guest, "ls -A "+textfiles+"; systemctl list-units --no-legend 'ramswap*metrics*'", "^$")
		side.guest.Run("dpkg --purge " + side.name)
		shows(t, side.guest, "find /etc/systemd /var/lib/systemd -name '"+side.name+"*'", "^$")
	}
}
