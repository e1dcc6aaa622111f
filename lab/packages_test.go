//go:build lab

package lab

import (
	"testing"

	"ramswap/lab/internal/rig"
)

func TestPackages(t *testing.T) {
	installPrevious := func(p pair) {
		p.store.InstallFile(p.PreviousPackage("ramswap-target"))
		p.node.InstallFile(p.PreviousPackage("ramswap-client"))
	}
	bare := rig.Spec{Bare: true}
	hosts{store: bare, node: bare, prepare: installPrevious}.meet(t, event{"upgrade and removal", pair.upgradeAndRemove})
}

func (p pair) upgradeAndRemove(t *testing.T) {
	witness, same := p.pagesThatDoNotFit(), p.sameSwap(t)
	expect(t, p.store, "ramswap-target --version", 0, "0.1.0")
	for _, what := range []string{"upgrade", "reinstall"} {
		p.store.Install("ramswap-target")
		p.node.Install("ramswap-client")
		same()
		for _, guest := range []*rig.Guest{p.store, p.node} {
			expect(t, guest, "readlink /proc/$(pgrep -f '^/usr/sbin/ramswap-.* hook (own|serve)')/exe", 0, `^/usr/sbin/ramswap-\w+$`)
		}
		t.Logf("after the %s:\n%s\n%s", what, p.store.Run("ramswap-target status"), p.node.Run("ramswap-client status"))
	}
	expect(t, p.node, "journalctl -o cat | grep -cE '^(Adding .* swap|swapoff|stalled)'; cat /sys/block/sda/queue/nr_requests", 0, "^1\n16$")
	p.store.Run("systemctl is-active ramswap-target-drain")

	t.Log(expect(t, p.node, "dpkg --remove ramswap-client", 1, "store1 stays on: the pages of witness.* do not fit"))
	t.Log(expect(t, p.store, "dpkg --remove ramswap-target", 1, "node1 stays, because its pages do not fit"))
	p.awaitAtTarget("in-use")
	p.awaitOutput(p.node, "ramswap-client status | grep -c 'memory back'", "0")
	same()

	// Having networkd keep the address would have broken the session, so that waits for the first drain.
	const keepsAddress = "grep -sc IgnoreCarrierLoss /run/systemd/network/20-store1.network.d/ramswap.conf"
	expect(t, p.store, "journalctl -o cat -u ramswap-target; ! "+keepsAddress, 0, "may not outlast a pulled cable: .*ramswap-target drain")
	witness.LiftLimit()
	p.store.Run("ramswap-target drain")
	intact(t, witness)
	p.awaitOutput(p.store, keepsAddress, "1")
	p.store.Run("ramswap-target resume")
	p.node.AwaitState("store1", "active")

	witness = p.pagesInSwap()
	t.Log(expect(t, p.store, "dpkg --remove ramswap-target", 0, "node1: has left"))
	intact(t, witness)
	// The previous release kept no note of the Soft-RoCE ports that it made, so a purge would leave those.
	p.store.Run(removeDevice)
	p.node.Run("ramswap-client down; " + removeDevice)
	p.store.Install("ramswap-target")
	p.node.Run("ramswap-client up")
	p.node.AwaitState("store1", "active")

	witness = p.pagesInSwap()
	p.node.Run("dpkg --purge ramswap-client")
	intact(t, witness)
	p.store.Run("dpkg --purge ramswap-target")
	for _, guest := range []*rig.Guest{p.store, p.node} {
		expect(t, guest, `find /etc /run /var /usr /sys/kernel/config -iname '*ramswap*' -not -path '/run/udev/*'
			find /var/target /etc/target /sys/kernel/config/target/{srpt,core/rd_mcp_*} -maxdepth 0 2>/dev/null || true
			ls /sys/class/infiniband; pgrep ramswap || true; systemctl list-units --no-legend 'ramswap*'`, 0, "^$")
	}
	expect(t, p.node, "tail -n +2 /proc/swaps; ls /sys/class/srp_remote_ports; cat /sys/fs/cgroup/init.scope/memory.swap.max", 0, "^max$")
}
