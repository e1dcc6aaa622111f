//go:build lab

package lab

import (
	"fmt"
	"testing"

	"ramswap/internal/client"
	"ramswap/lab/internal/rig"
)

// installPrevious comes before the README's commands, so that the last release is set up with its own defaults.
func (p pair) installPrevious() {
	p.store.InstallFile(p.PreviousPackage("ramswap-target"))
	p.node.InstallFile(p.PreviousPackage("ramswap-client"))
	if p.store2 != nil {
		p.store2.InstallFile(p.PreviousPackage("ramswap-target"))
	}
}

func (p pair) upgradeTargetFirst(t *testing.T) { p.upgrade(t, p.store, p.node) }
func (p pair) upgradeClientFirst(t *testing.T) { p.upgrade(t, p.node, p.store) }

func (p pair) install(t *testing.T, g *rig.Guest) {
	g.InstallFile(p.Package(map[*rig.Guest]string{p.store: "ramswap-target", p.store2: "ramswap-target", p.node: "ramswap-client"}[g]))
	expect(t, g, "readlink /proc/$(pgrep -f '^/usr/sbin/ramswap-.* hook (own|serve)')/exe", 0, `^/usr/sbin/ramswap-\w+$`)
}

func (p pair) upgrade(t *testing.T, order ...*rig.Guest) {
	witness, same := p.pagesInSwap(), p.sameSwap(t)
	for _, guest := range order {
		expect(t, guest, "dpkg-query -W 'ramswap-*'", 0, `\s0\.2\.0`)
		p.install(t, guest)
		same()
		p.pullBriefly()
	}
	t.Logf("after the upgrade:\n%s\n%s", p.store.Run("ramswap-target status"), expect(t, p.node, "ramswap-client status", 0, "is to be encrypted"))
	expect(t, p.node, "journalctl -o cat | grep -cE '^(Adding .* swap|swapoff)'; test -s /run/ramswap/client/store1.stamp", 0, "^1$")
	intact(t, witness)
	p.node.Run("ramswap-client down; ramswap-client up")
	p.node.AwaitSwap("store1", "encrypted", func(s client.Swap) bool { return s.State == "active" && s.Encrypted && s.Reason == "" })
}

// upgradeAndResize changes the swap and the disk that the last release made.
func (p pair) upgradeAndResize(t *testing.T) {
	witness := p.pagesInSwap()
	p.install(t, p.store)
	p.install(t, p.node)
	p.node.Run("modprobe md_mod; echo 1 >/sys/module/md_mod/parameters/start_ro") // as with mdadm, and nothing writes to this swap
	same := p.neverOff(t)
	for _, mib := range []int{336, 64} {
		t.Log(p.store.Run(fmt.Sprintf("ramswap-target set node1 --size %dMiB", mib)))
		p.node.AwaitSwap("store1", "resized", func(s client.Swap) bool { return s.State == "active" && (s.SizeBytes+1<<19)>>20 == int64(mib) })
	}
	same()
	intact(t, witness)
}

// upgradeEncryptedMirror then has each copy carry the pages alone, the second after a fill from the first.
func (p pair) upgradeEncryptedMirror(t *testing.T) {
	p.mirror(true)
	witness, same := p.pagesInSwap(), p.sameMirror(t)
	for _, guest := range []*rig.Guest{p.store, p.node, p.store2} {
		expect(t, guest, "dpkg-query -W 'ramswap-*'", 0, `\s0\.2\.0`)
		p.install(t, guest)
		p.awaitCopies("whole whole")
	}
	t.Log(expect(t, p.node, "ramswap-client status && ramswap-client plan --json", 0, "mirror, encrypted +active", `"changed": false`, `"pending": \[\]`))
	p.store.Run("ramswap-target drain; ramswap-target resume")
	p.awaitOutput(p.node, "journalctl -o cat -u ramswap@safe | grep -c '^filling the copy on store1'", "1")
	p.awaitCopies("whole whole")
	p.store2.Run("ramswap-target drain")
	p.awaitCopies("whole missing")
	same()
	intact(t, witness)
}

func (p pair) reinstallAndRemove(t *testing.T) {
	witness, ballast := p.pagesThatDoNotFit()
	same := p.sameSwap(t)
	for _, guest := range []*rig.Guest{p.store, p.node, p.store, p.node} {
		p.install(t, guest)
	}
	p.store.Run("systemctl is-active ramswap-target-drain")
	t.Log(expect(t, p.node, "dpkg --remove ramswap-client", 1, "store1 stays on: .* do not fit"))
	t.Log(expect(t, p.store, "dpkg --remove ramswap-target", 1, "node1 stays, because its pages do not fit"))
	p.awaitAtTarget("in-use")
	p.awaitOutput(p.node, "ramswap-client status | grep -c 'memory back'", "0")
	same()

	ballast.Stop()
	t.Log(expect(t, p.store, "dpkg --remove ramswap-target", 0, "node1: has left"))
	intact(t, witness)
	p.store.InstallFile(p.Package("ramswap-target"))
	p.node.Run("ramswap-client up")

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
