//go:build lab

package lab

import (
	"fmt"
	"testing"
	"time"

	"ramswap/lab/internal/rig"
)

const (
	removeDevice = "rdma link delete $(ls /sys/class/infiniband)"
	addDevice    = "modprobe rdma_rxe; rdma link add card0 type rxe netdev eth1"
)

// withoutSoftRoCE leaves making the device to the scenario, as if it were a card.
func withoutSoftRoCE(side string) string {
	return fmt.Sprintf("rm -f /etc/ramswap/%[1]s.d/_soft-roce.toml; ramswap-%[1]s apply; sleep 3", side)
}

func (p pair) deviceRenamed(t *testing.T) {
	witness, same := p.pagesInSwap(), p.sameSwap(t)
	for _, guest := range []*rig.Guest{p.store, p.node} {
		guest.Run("rdma dev set $(ls /sys/class/infiniband) name renamed0")
	}
	p.node.PullCable()
	p.node.AwaitState("store1", "stalled")
	p.node.PlugCable()
	same()
	intact(t, witness)
	p.node.Run("ramswap-client down; ramswap-client up")
}

func (p pair) deviceReplaced(t *testing.T) {
	witness, same := p.pagesInSwap(), p.sameSwap(t)
	p.store.Run(withoutSoftRoCE("target") + "; " + removeDevice)
	p.node.AwaitState("store1", "stalled")
	t.Log(expect(t, p.store, "ramswap-target status", 1, "node1 +in-use", "has gone"))
	p.store.Run(addDevice)
	same()

	// Exporting again clears the client's key. With its cable out, it cannot put that back before a change would free the disk.
	p.store.Run("ramswap-target set node1 --port " + p.port("node2"))
	p.node.PullCable()
	p.store.Run(removeDevice + "; " + addDevice)
	const keys = "grep -c Key: /sys/kernel/config/target/core/*/ramswap-node1/pr/res_pr_registered_i_pts"
	p.awaitOutput(p.store, keys, "0")
	p.Sleep(40 * time.Second)
	p.node.PlugCable()
	same()
	p.awaitOutput(p.store, keys, "1")
	expect(t, p.store, "ramswap-target set node1 --port "+p.port("node1")+"; ramswap-target init --soft-roce eth1", 0)
	intact(t, witness)
}

// startRtslib does what installing targetcli would.
const startRtslib = "systemctl enable --now rtslib-fb-targetctl"

func (p pair) besideTargetcli(t *testing.T) {
	witness, same, log := p.pagesInSwap(), p.sameSwap(t), logSince(p.node)
	p.store.Run(startRtslib)
	const port = "ib.fe80000000000000505400fffe000109"
	p.store.Run("echo 'ports = [\"" + p.port("store1") + `"]' >/etc/ramswap/target.toml; ramswap-target apply
		ip link add other0 address 52:54:00:00:01:09 up type dummy; rdma link add other type rxe netdev other0
		targetcli <<-END
			/backstores/ramdisk create theirs 8M
			/srpt create ` + port + `
			/srpt/` + port + `/luns create /backstores/ramdisk/theirs
			/srpt/` + port + `/acls create ib.0000000000000000505400fffe000108
			exit
		END`)
	const theirs = `cd /sys/kernel/config/target; cat core/*/theirs/wwn/vpd_unit_serial srpt/*0109/*/enable
		ls -di core/*/theirs srpt/*0109/* srpt/*0109/*/{lun/*,acls/*,acls/*/lun_*}`
	before := p.store.Run(theirs)
	expect(t, p.store, "ramswap-target add node2 "+p.port("node2")+" 8MiB; ramswap-target drain node2; ramswap-target resume; ramswap-target remove node2", 0)
	if after := p.store.Run(theirs); after != before {
		t.Errorf("targetcli's objects went from\n%s\nto\n%s", before, after)
	}

	// A second session shows that the port takes logins, and leaves the first alone.
	p.addSecondArea()
	for _, command := range []string{
		"targetcli ls; targetcli saveconfig", "targetcli clearconfig confirm=True", "targetctl restore",
		"targetctl clear; targetcli ls", "systemctl restart rtslib-fb-targetctl",
	} {
		output, code := p.store.Try("set +e; (" + command + ") 2>&1 | tail -n 1")
		t.Logf("%s: exit %d: %s", command, code, output)
		// Clearing disables the port, which stalls the client for a moment, and down refuses during a stall.
		p.awaitOutput(p.node, "ramswap-client down second >/dev/null 2>&1 && echo off", "off")
		p.node.Run("ramswap-client up second")
		same()
	}
	expect(t, p.node, log+" -u ramswap@store1 | grep -vE '^(stalled|the target store1 answers again|active)' || true", 0, "^$")
	intact(t, witness)
	p.removeSecondArea()

	// The saved config has our disk, and the boot restores it as an empty one.
	witness = p.pagesInSwap()
	p.store.Run("grep -q ramswap-node1 /etc/rtslib-fb-target/saveconfig.json; rm /etc/ramswap/target.toml; sync")
	p.store.Reset()
	p.store.Run("true")
	p.awaitLoss(t, "active", witness)
	lost(t, witness)
	t.Log(expect(t, p.store, "journalctl -b -o cat -u ramswap-target; ls -d /sys/kernel/config/target/core/*/theirs", 0, "an empty copy of our disk"))
	expect(t, p.store, targetDisks+"; rm /etc/rtslib-fb-target/saveconfig.json", 0, "^ramswap-node1$")
}

// addSecondArea lends node1 a second, small disk, which its programs do not use while the first has room.
func (p pair) addSecondArea() {
	p.store.Run(`ramswap-target add second ` + p.port("node1") + ` 8MiB --initiator-ext 1
		ramswap-target client-config second --via ` + p.port("store1") + ` --priority 1 --encrypt=false | sed 's/"store1"/"second"/' | ssh node1 ramswap-client add -`)
}

func (p pair) removeSecondArea() {
	p.node.Run("ramswap-client remove second")
	p.store.Run("ramswap-target remove second")
}

func (p pair) deviceLate(t *testing.T) {
	p.node.Run(withoutSoftRoCE("client"))
	p.store.Run(withoutSoftRoCE("target"))
	awaitNode, awaitStore := p.node.BeginPowerOff(), p.store.BeginPowerOff()
	awaitNode()
	awaitStore()
	p.store.PowerOn()
	p.node.PowerOn()
	expect(t, p.node, "systemctl is-system-running --wait; ramswap-client status", 1, "^running", "waiting", "no RDMA port")
	expect(t, p.store, "systemctl is-system-running --wait; ramswap-target status", 1, "^running", "no RDMA port")
	p.Sleep(20 * time.Second)
	p.node.Run(addDevice)
	p.store.Run(addDevice)
	p.node.AwaitState("store1", "active")
	intact(t, p.pagesInSwap())
}
