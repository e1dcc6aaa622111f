//go:build lab

package lab

import (
	"strings"
	"testing"

	"ramswap/lab/internal/rig"
)

// takeNode1sPort gives node2 the MAC of node1, and leaves it its own IP address.
const takeNode1sPort = `cd /etc/systemd/network; rm 20-node1.network; sed -i s/01:03/01:02/ 20-node2.network
	ip link set eth1 address 52:54:00:00:01:02; systemctl restart systemd-networkd; ramswap-client init --soft-roce eth1`

func (p pair) keepsItsPages(t *testing.T) {
	other := p.addClient()
	p.resize(tightMiB) // since all of it is searched
	witness, same := p.pagesInSwap(), p.sameSwap(t)
	found := func(device string) string {
		return p.node.Run("dd if=" + device + " bs=1M iflag=direct status=none | { grep -aoF " + witness.Marker() + " || true; } | wc -l")
	}
	above, below := found("/dev/mapper/ramswap-store1"), found("/dev/"+swapDisk(p.node))
	if t.Logf("the witness's marker is %s times in the swap, and %s times on the disk", above, below); above == "0" || below != "0" {
		t.Error("the pages must be in the swap, and unreadable on the disk")
	}

	// The other host has the client's MAC, and so its port, and all of its config but the secret.
	refused := func() {
		output, code := other.Try("ramswap-client add --timeout 12s - <<END\n" + p.store.Run("ramswap-target client-config node1 | grep -v initiator_ext") + "\nEND")
		if t.Log(output); code != 1 || !strings.Contains(output, "has no disk for port "+p.port("node1")) || len(remoteDisks(other)) != 0 {
			t.Errorf("the other host must be refused, and has the disks %v", remoteDisks(other))
		}
		other.Run("ramswap-client remove store1")
		expect(t, p.store, "dmesg | grep -c Relogin || true", 0, "^0$")
	}
	log := logSince(p.node)
	expect(t, other, "ramswap-client init --soft-roce eth1; "+takeNode1sPort, 0, p.port("node1"))
	refused()
	expect(t, p.store, "ramswap-target doctor", 0, "another host claims its port")
	expect(t, p.node, log+" -u ramswap@store1 | grep -i stall || true", 0, "^$")

	// A new device also has the client's node GUID and queue pair number. The target's kernel then takes the client's
	// connection for a stale one, before SRP sees the login.
	other.Run(removeDevice + "; ramswap-client init --soft-roce eth1")
	refused()
	t.Log(p.node.Run(log + " -u ramswap@store1"))
	same()
	intact(t, witness)

	// Nor does the secret show while something is amiss.
	secret := p.store.Run(`ramswap-target client-config node1 | sed -n 's/^initiator_ext = "0x\(.*\)"/\1/p'`)
	p.node.Run("ramswap-client down")
	p.store.Run(stopService + removeACL)
	p.refused("acl-mismatch")
	for _, g := range []*rig.Guest{p.store, p.node} {
		if shown, _ := g.Try("set +e; for command in status 'status --json' metrics; do " + program(g) + " $command; done"); strings.Contains(shown, secret) {
			t.Errorf("%s shows the secret %q:\n%s", g.Name, secret, shown)
		}
	}
}
