//go:build lab

package lab

import (
	"strings"
	"testing"
)

func (p pair) discoversNothingOnRoCE(t *testing.T) {
	if output := expect(t, p.node, "ramswap-client discover", 1, "RoCE", "client-config"); strings.Contains(output, "opensm") {
		t.Errorf("it blames the subnet manager: %s", output)
	}
	expect(t, p.node, "modprobe ib_umad; ibsrpdm -c -d /dev/infiniband/umad0 2>&1 | tee /dev/stderr | ramswap-client add -", 2, "no target", "RoCE")
}

func (p pair) addsALoginLine(t *testing.T) {
	discovered := p.loginLine(p.store, serviceGUID(p.store), 5555)
	line := discovered + ",initiator_ext=" + p.node1ACL()[2:18]
	expect(t, p.node, "ramswap-client add "+line, 2, "already used at /etc/ramswap/client.d/store1.toml")
	p.node.Run("ramswap-client remove store1")
	expect(t, p.node, "ramswap-client add --timeout 10s --name store1 "+discovered, 1, "wants the initiator_ext", "client-config node1")
	p.node.Run("ramswap-client remove store1")

	byHand := "'echo " + line + ",max_sect=8 > /sys/class/infiniband_srp/srp-rxe0-1/add_target'"
	t.Log(expect(t, p.node, "ramswap-client add --timeout 4min --name store1 "+byHand, 0, "swap is on", "left out max_sect"))
	p.node.AwaitState("store1", "active")
	p.node.Run("grep -w $(readlink -e /dev/mapper/ramswap-store1) /proc/swaps")
	expect(t, p.node, "echo "+line+" | ramswap-client add --name store1 -", 0, "nothing to change")
}
