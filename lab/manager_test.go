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

const ownLID = "cat /sys/class/infiniband/*/ports/1/lid"

// killManager leaves the ports as they are, which is active.
func (p pair) killManager() {
	p.store.Run(fmt.Sprintf("systemctl disable %[1]s; systemctl kill -s KILL %[1]s; systemctl stop %[1]s", p.store.Ports[0].Manager()))
}

// signalManager with STOP makes it silent, as if its host were away. The host of one that has ended answers for it.
func (p pair) signalManager(signal string) { p.store.Run("pkill -" + signal + " opensm") }

// restartManager adds a line to opensm's config first.
func (p pair) restartManager(setting string) {
	p.store.Run(fmt.Sprintf("echo '%s' >>/etc/opensm/opensm.conf; systemctl restart %s", setting, p.store.Ports[0].Manager()))
}

// reconnect has the swap go through an outage that is long enough to need a new connection.
func (p pair) reconnect() {
	p.T.Helper()
	p.node.PullCable()
	p.node.AwaitState("store1", "stalled")
	p.awaitOutput(p.node, "cat /sys/class/srp_remote_ports/*/state", "fail-fast")
	p.node.PlugCable()
}

// interruptedLogin ends logins in each way while they wait for a path. ib_srp would free what the query still uses.
func (p pair) interruptedLogin(t *testing.T) {
	const inLookup = `timeout 60 sh -c 'until grep -qs "srp_lookup_path\|srp_connect_ch" /proc/$0/task/*/stack; do :; done' $(systemctl show -P MainPID ramswap@store1)`
	p.node.Run("ramswap-client down")
	p.signalManager("STOP")
	// The owner outlasts the signal by as long as a query may take, and the next round must watch its successor.
	const terminate = `old=$(systemctl show -P MainPID ramswap@store1); kill $old
		while [[ $(systemctl show -P MainPID ramswap@store1) =~ ^(0|$old)$ ]]; do sleep 1; done`
	for _, end := range []string{"ramswap-client down", terminate, "systemctl restart ramswap@store1"} {
		p.node.Run("ramswap-client down; ramswap-client up --timeout 0 &>/dev/null || true")
		p.node.Run(inLookup + "; " + end + "; sleep 3")
		if strings.Contains(p.node.Console(), "srp_path_rec_completion") {
			t.Fatalf("the kernel crashed after %s", end)
		}
	}
	expect(t, p.node, "journalctl -u ramswap@store1 | grep 'context canceled'", 1)
	p.signalManager("CONT")
	p.node.Run("ramswap-client up")
}

func (p pair) lateManager(t *testing.T) {
	p.node.Run("ramswap-client down")
	p.killManager()
	for _, g := range []*rig.Guest{p.store, p.node} {
		g.PullCable()
		p.awaitOutput(g, "cat /sys/class/infiniband/*/ports/1/state", "1: DOWN")
		g.PlugCable()
		p.awaitOutput(g, "cat /sys/class/infiniband/*/ports/1/state", "2: INIT")
	}
	p.unlend()
	p.store.Run("ramswap-target add node1 " + p.port("node1") + " 64MiB")
	expect(t, p.store, "ramswap-target client-config node1 | ssh node1 ramswap-client add --timeout 3s -", 1, "no subnet manager")
	first(t, p.node, report.Error, "port-down", "no subnet manager")
	advice := first(t, p.store, report.Error, "port-down", "no subnet manager.*opensm@"+p.store.Ports[0].Hex())

	// Without ib_umad, Debian's unit is skipped. The advice must work all the same.
	p.store.Run("rm -r /etc/systemd/system/opensm@.service.d; systemctl daemon-reload; rmmod ib_umad; systemctl start " + p.store.Ports[0].Manager())
	expect(t, p.store, "pgrep opensm", 1)
	p.store.Run(strings.Join(advice.Details[1:], "\n")) // the first line installs opensm
	p.node.AwaitState("store1", "active")
	intact(t, p.pagesInSwap())
}

func (p pair) deadManager(t *testing.T) {
	witness, same := p.pagesInSwap(), p.sameSwap(t)
	p.killManager()
	for _, g := range []*rig.Guest{p.store, p.node} {
		first(t, g, report.Error, "no-subnet-manager", "does not answer")
	}
	t.Log(witness.RequireIntact(swappedMiB)) // a connection that exists needs no manager

	p.store.Run(stopService + inTPG + "echo 0 >enable; echo 1 >enable")
	p.node.AwaitState("store1", "stalled")
	p.awaitOutput(p.node, "dmesg | grep -c -m 1 'path rec status -22'", "1")
	first(t, p.node, report.Error, "no-subnet-manager", "does not answer")
	p.store.Ports[0].RunManager()
	same()

	p.signalManager("STOP")
	p.node.Run("dmesg --clear")
	p.store.Run(inTPG + "echo 0 >enable; echo 1 >enable")
	p.awaitOutput(p.node, "dmesg | grep -c -m 1 'path rec status -110'", "1")
	first(t, p.node, report.Error, "no-subnet-manager", "does not answer")
	if got := diagnose(t, p.node, "ramswap-client explain </dev/null"); !strings.Contains(fmt.Sprint(got), "no subnet manager answered") {
		t.Errorf("explain finds %+v", got)
	}
	p.signalManager("CONT")
	same()

	p.node.Run("ramswap-client down")
	p.killManager()
	p.refused("no-subnet-manager")
	p.store.Ports[0].RunManager()
}

func (p pair) managerMoves(t *testing.T) {
	const timeout = "cat /sys/block/sda/device/timeout"
	witness, same, before := p.pagesInSwap(), p.sameSwap(t), p.number(timeout)
	p.node.Ports[0].RunManager()
	p.awaitOutput(p.node, "sminfo -D 0 | grep -o 'STANDBY'", "STANDBY")
	p.killManager()
	p.awaitOutput(p.store, "cat /sys/class/infiniband/*/ports/1/sm_lid", p.node.Run(ownLID))
	clean(t, p.store)
	p.reconnect()
	same()
	intact(t, witness)
	if after := p.number(timeout); before <= 30 || after != before {
		t.Errorf("the disk's timeout, which ib_srp fits to the fabric, went from %d to %d s", before, after)
	}
}

// managerOnTheClient needs opensm to bring the port back while the host has no memory to spare.
func (p pair) managerOnTheClient(t *testing.T) {
	p.killManager()
	p.node.Ports[0].RunManager()
	p.awaitOutput(p.store, "cat /sys/class/infiniband/*/ports/1/sm_lid", p.node.Run(ownLID))
	p.outageWithNoFreeMemory(t)
}

func (p pair) newLIDs(t *testing.T) {
	same := p.sameSwap(t)
	witness := p.filled(thrashing)
	p.store.Run(fmt.Sprintf("systemctl stop %[1]s; printf '%[2]s 0x21 0x21\\n\\n%[3]s 0x22 0x22\\n\\n' >/var/cache/opensm/guid2lid",
		p.store.Ports[0].Manager(), p.store.Ports[0].Hex(), p.node.Ports[0].Hex()))
	p.restartManager("honor_guid2lid_file TRUE")
	p.awaitOutput(p.node, ownLID, "0x22")
	p.awaitOutput(p.node, "dmesg | grep -c -m 1 'reconnect succeeded'", "1")
	p.awaitPaging(witness)
	witness.LiftLimit()
	intact(t, witness)
	same()
	p.ownersLog(t)
}

// otherPrefix changes it twice, as ib_srpt goes on knowing the port by the one that it saw first.
func (p pair) otherPrefix(t *testing.T) {
	setPrefix := func(prefix string) {
		p.restartManager("subnet_prefix 0x" + prefix + "000000000000")
		for _, g := range []*rig.Guest{p.store, p.node} {
			p.awaitOutput(g, "cut -d: -f1 /sys/class/infiniband/*/ports/1/gids/0", prefix)
		}
	}
	for _, prefix := range []string{"fec0", "fed0"} {
		p.unlend()
		setPrefix(prefix)
		p.lend(64, false)
		clean(t, p.store)
		expect(t, p.store, "ramswap-target apply", 0, "nothing to change")
		// From here on, ib_srpt knows the port by this prefix.
		p.store.PullCable()
		p.awaitOutput(p.store, "cat /sys/class/infiniband/*/ports/1/state", "1: DOWN")
		p.plugIn(p.store)
		p.node.AwaitState("store1", "active")
	}
	intact(t, p.pagesInSwap())

	// The client's config now has a prefix that is gone.
	p.node.Run("ramswap-client down")
	setPrefix("fee0")
	p.node.Run("ramswap-client up")
	p.node.AwaitSwap("store1", "on the new prefix", func(s client.Swap) bool { return s.State == "active" && strings.HasPrefix(s.Target, "fee0:") })
}
