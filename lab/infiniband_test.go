//go:build lab

package lab

import (
	"fmt"
	"strings"
	"testing"

	"ramswap/internal/client"
	"ramswap/internal/plumbing/report"
	"ramswap/lab/internal/rig"
)

const addCard = "rdma link add softib_00 type rxe netdev eth2"

func (p pair) manageSecondSubnet() {
	if p.onInfiniBand() {
		p.store.Ports[1].RunManager()
	}
}

// secondPortAndCard has only the subnet between the target's port 2 and the client's second card.
func (p pair) secondPortAndCard(t *testing.T) {
	p.awaitOutput(p.store, "ramswap-target doctor | grep -c '^info.*also tries a path from port "+p.node.Ports[2].GUID+"'", "1")
	oldSecret := p.node.Run("grep -o '0x[0-9a-f]*' /etc/ramswap/client.d/store1.toml")
	p.unlend()
	p.node.Ports[0].Pull()
	p.awaitOutput(p.node, "cat /sys/class/infiniband/*/ports/*/state | xargs", "1: DOWN 1: DOWN 4: ACTIVE")
	expect(t, p.store, "ssh node1 ibstat | ramswap-target add node1 - 64MiB; cat /etc/ramswap/target.d/node1.toml", 0, `port = "`+p.node.Ports[2].GUID)
	p.store.Run("ramswap-target client-config node1 | ssh node1 ramswap-client add -")
	expect(t, p.node, "cd /sys/class/scsi_host; cat $(dirname $(grep -lx ib_srp */proc_name))/{sgid,dgid}", 0, p.node.Ports[2].GUID+`\n.*`+p.store.Ports[1].GUID)
	witness, same := p.pagesInSwap(), p.sameSwap(t)
	p.store.Ports[1].Pull()
	p.node.AwaitState("store1", "stalled")
	p.store.Ports[1].Plug()
	same()
	intact(t, witness)
	for _, finding := range examine(t, p.store) {
		if finding.Severity != report.Info && !strings.Contains(finding.Reason, oldSecret) {
			t.Errorf("the target is healthy, and doctor finds %+v", finding)
		}
	}
	clean(t, p.node)
}

func (p pair) cardRemovedAndAdded(t *testing.T) {
	witness, same := p.pagesInSwap(), p.sameSwap(t)
	for _, g := range []*rig.Guest{p.node, p.store} {
		// opensm would keep the card from going.
		g.Run("systemctl stop 'opensm@*'; " + removeDevice)
		p.node.AwaitState("store1", "stalled")
		g.Run(addCard)
		p.store.Ports[0].RunManager()
		same()
	}
	intact(t, witness)
}

// setPartitions has opensm read new rules, and waits for a host's table to show it.
func (p pair) setPartitions(rules string, g *rig.Guest, table string) {
	p.T.Helper()
	p.store.Run(fmt.Sprintf("cat >/etc/opensm/partitions.conf <<'END'\n%s\nEND\npkill -HUP opensm", rules))
	p.awaitOutput(g, "cat /sys/class/infiniband/*/ports/1/pkeys/? | grep -v 0x0000 | sort | xargs", table)
}

func (p pair) partitions(t *testing.T) {
	const open = "Default=0x7fff : ALL=full ;\n"
	member := func(g *rig.Guest, membership string) string {
		return fmt.Sprintf("ramswap=0x8004 : %s=%s ;\n", g.Ports[0].Hex(), membership)
	}
	p.node.Run("ramswap-client remove store1")
	expect(t, p.store, "ramswap-target client-config node1 --pkey 0x8004 | ssh node1 ramswap-client add --timeout 3s -", 1, "not in partition 0x8004")
	first(t, p.node, report.Error, "pkey-mismatch", p.port("node1")+".* is not in partition 0x8004")

	for _, targets := range []string{"", member(p.store, "limited")} {
		p.node.Run("ramswap-client down")
		p.setPartitions(open+member(p.node, "limited")+targets, p.store, map[bool]string{true: "0xffff", false: "0x0004 0xffff"}[targets == ""])
		p.awaitOutput(p.node, "grep -lx 0x0004 /sys/class/infiniband/*/ports/1/pkeys/? | wc -l", "1")
		p.refused("pkey-mismatch")
		first(t, p.node, report.Error, "pkey-mismatch", "no path .* in partition 0x8004.*limited")
	}

	// These are the lines that the target's doctor prints.
	rules := p.store.Run("ramswap-target doctor | grep -o 'ramswap=.*;'")
	p.setPartitions(open+rules, p.store, "0x8004 0xffff")
	p.node.Run("ramswap-client up")
	clean(t, p.store)
	clean(t, p.node)
	expect(t, p.node, "ramswap-client discover --pkey 0x8004; cat /sys/class/scsi_host/*/pkey", 0, "pkey 0x(8|0)004", "store1", "\n0x8004$")

	// The partition goes under a program that pages, and comes back.
	witness, same := p.node.Start(thrashing), p.sameSwap(t)
	witness.AwaitFilled(0)
	p.setPartitions(open+member(p.node, "limited"), p.store, "0xffff")
	p.node.AwaitState("store1", "stalled")
	first(t, p.node, report.Error, "pkey-mismatch", "in partition 0x8004")
	p.setPartitions(open+rules, p.store, "0x8004 0xffff")
	same()
	witness.LiftLimit()
	intact(t, witness)
}

func (p pair) loginByIPoIB(t *testing.T) {
	for i, g := range []*rig.Guest{p.store, p.node} {
		g.Run(fmt.Sprintf("modprobe ib_ipoib; udevadm settle; ip address add 198.51.100.%d/24 dev ib0; ip link set ib0 up", i+1))
	}
	p.awaitOutput(p.node, "cat /sys/class/net/ib0/carrier", "1")
	p.node.Run("ramswap-client remove store1")
	p.store.Run(`echo 'rdma_cm_port = 5555' >/etc/ramswap/target.toml; ramswap-target apply
		ramswap-target client-config node1 | sed 's/^port = .*/address = "198.51.100.1"/' | ssh node1 ramswap-client add -`)
	expect(t, p.node, "ramswap-client status", 0, "198.51.100.1:5555.* active")
	witness, same := p.pagesInSwap(), p.sameSwap(t)
	p.reconnect()
	same()
	intact(t, witness)
	clean(t, p.node)
}

func (p pair) discovers(t *testing.T) {
	expect(t, p.node, "ramswap-client discover", 0, "port "+p.port("store1"), "store1")
	expect(t, p.node, "ramswap-client discover --json --pkey 8004", 1, `"targets": \[\]`, `"pkey-mismatch"`)
	p.unlend()
	p.store.Run("ramswap-target add node1 " + p.port("node1") + " 64MiB --initiator-ext 0")
	p.node.Run("rmmod ib_umad") // as on a host without rdma-core's rules
	_, command, _ := strings.Cut(expect(t, p.node, "ramswap-client discover", 0, "service "+p.port("store1")[:17]+"00"), "\n")
	p.node.Run(command + " --name store1")
	p.node.AwaitState("store1", "active")
	p.node.Run("ramswap-client remove store1; ibsrpdm -c | ramswap-client add --name store1 -")
	p.node.AwaitState("store1", "active")
}

func (p pair) srpDaemonKnocks(t *testing.T) {
	const refusals = "dmesg | grep -c 'Rejected login' || true"
	// It leaves a port alone while it has a session, anyone's.
	p.node.Run("ramswap-client down; echo 'a queue_size=64' >/etc/srp_daemon.conf; systemctl enable --now srp_daemon")
	p.awaitOutput(p.store, "dmesg | grep -c -m 1 'Rejected login'", "1")
	p.node.Run("ramswap-client up")
	rule := "d ioc_guid=" + serviceGUID(p.store)
	first(t, p.node, report.Warning, "srp-daemon-running", rule)
	first(t, p.store, report.Warning, "srp-daemon-running", p.port("node1"))
	t.Log(expect(t, p.node, "ramswap-client doctor --fix", 0, "added rules"))
	expect(t, p.node, "ramswap-client doctor --fix >/dev/null; cat /etc/srp_daemon.conf /etc/srp_daemon.conf?*", 0, "^"+rule+"\na queue_size=64\na queue_size=64$")

	// The daemon has started anew, and one more scan follows.
	before := p.store.Run(refusals)
	p.node.Run("systemctl is-active 'srp_daemon_port@*'; ramswap-client down; srp_daemon -e -c -n -o")
	expect(t, p.store, refusals, 0, "^"+before+"$")
	p.node.Run("ramswap-client up")
	clean(t, p.node)
	expect(t, p.node, "journalctl -o cat -u ramswap@store1 | grep -c stalled || true", 0, "^0$")
}

func (p pair) infiniBandCables(t *testing.T) {
	p.node.PullCable()
	p.node.AwaitSwap("store1", "stalled by its own port", func(s client.Swap) bool { return s.State == "stalled" && s.Cause == "port-down" })
	first(t, p.node, report.Error, "port-down", "check the cable")
	p.node.PlugCable()
	p.node.AwaitState("store1", "active")

	// The manager must outlast the target's cable.
	p.killManager()
	p.node.Ports[0].RunManager()
	p.awaitOutput(p.store, "cat /sys/class/infiniband/*/ports/1/sm_lid", p.node.Run(ownLID))
	p.store.PullCable()
	p.node.AwaitSwap("store1", "stalled by the target", func(s client.Swap) bool { return s.State == "stalled" && s.Cause == "link-lost" })
	first(t, p.store, report.Error, "port-down", "check the cable")
	lines := first(t, p.node, report.Error, "path-lookup-failed", "knows no path.*ibping").Details
	p.plugIn(p.store)
	p.node.AwaitState("store1", "active")
	p.store.Run("systemd-run -q " + strings.TrimPrefix(lines[0], "on the target: ") + "; sleep 1")
	expect(t, p.node, strings.TrimPrefix(lines[1], "then here: "), 0, " 0% packet loss")

	p.node.Run("ramswap-client down")
	p.store.PullCable()
	p.refused("path-lookup-failed")
	p.store.PlugCable()
	p.node.Run("ramswap-client up; echo 5000 >/sys/module/softib/parameters/symbol_errors")
	first(t, p.node, report.Warning, "poor-link", "5000 errors")
	p.node.Run("echo 0 >/sys/module/softib/parameters/symbol_errors")
}

func (p pair) noListenerOnInfiniBand(t *testing.T) {
	p.node.Run("ramswap-client down")
	p.store.Run("ramswap-target drain; " + stopService + inTPG + "cd ..; echo 0 >ramswap/enable; rmdir ramswap $PWD; cd /; rmdir /sys/kernel/config/target/srpt; rmmod ib_srpt")
	p.refused("no-listener")
	first(t, p.node, report.Error, "no-listener", p.port("store1"))
	p.store.Run("systemctl start ramswap-target; ramswap-target resume")
}

func (p pair) noPortGUID(t *testing.T) {
	p.node.Run("ramswap-client down; " + removeDevice + "; echo 1 >/sys/module/softib/parameters/without_guids; " + addCard)
	first(t, p.node, report.Error, "no-port-guid", "has no GUID")
}
