//go:build lab

package lab

import (
	"testing"
	"time"

	"ramswap/internal/plumbing/report"
	"ramswap/lab/internal/rig"
)

// awaitRead returns once the client can read its swap, whatever its status says.
func (p pair) awaitRead(t *testing.T) {
	t.Helper()
	start := p.Now()
	p.node.Run("rm -f /run/read; systemd-run -q -p MemorySwapMax=0 sh -c 'dd if=/dev/mapper/ramswap-store1 of=/dev/null bs=4096 count=1 iflag=direct && touch /run/read'")
	defer func() {
		if t.Failed() {
			t.Log(p.store.Run("rdma resource show qp; ramswap-target status || true; journalctl -o cat -n 20 -u ramswap-target"))
		}
	}()
	p.Await("a read of the swap", 80*time.Second, func() bool {
		p.Sleep(rig.Breather)
		_, code := p.node.Try("test -e /run/read")
		return code == 0
	})
	t.Logf("the swap answered after %s", p.Since(start).Round(time.Second))
}

const (
	bounceInterface = "ip link set eth1 down; sleep 5; ip link set eth1 up"
	exportedPorts   = "cd /sys/kernel/config/target/srpt; ls -d 0x*"
)

func (p pair) targetInterfaceBounces(t *testing.T) {
	witness, same := p.pagesInSwap(), p.sameSwap(t)
	p.store.Run(bounceInterface)
	p.awaitRead(t)
	same()
	t.Log(expect(t, p.store, "journalctl -o cat -u ramswap-target; ramswap-target status", 0, "made the Soft-RoCE port of eth1 anew", "node1 +in-use"))
	intact(t, witness)
}

func (p pair) doctorNamesABrokenPort(t *testing.T) {
	p.store.Run(stopService + bounceInterface)
	p.awaitOutput(p.store, "rdma resource show qp | grep -c 'GSI.*ERR' || true", "1")
	first(t, p.store, report.Error, "port-broken", "QP1.*eth1")
}

func (p pair) targetGetsANewMAC(t *testing.T) {
	witness, same := p.pagesInSwap(), p.sameSwap(t)
	// The lab's networkd goes by the MAC, and would take the address away.
	p.store.Run("systemctl stop systemd-networkd.socket systemd-networkd; ip link set eth1 address 52:54:00:00:01:77; sleep 5")
	expect(t, p.store, "ramswap-target id; ramswap-target apply; ramswap-target status; "+exportedPorts, 0,
		"^5054:00ff:fe00:0177", "nothing to change", `on 5054:00ff:fe00:0177\n0xfe80000000000000505400fffe000101$`)
	p.awaitRead(t)

	// On a new device the export takes the new name.
	p.store.Run(removeDevice)
	p.awaitOutput(p.store, exportedPorts, "0xfe80000000000000505400fffe000177")
	p.awaitRead(t)
	same()
	intact(t, witness)
}

// macChangesDuringInit holds the command between its plan and its first step, with a pipe that is full.
func (p pair) macChangesDuringInit(t *testing.T) {
	t.Log(expect(t, p.store, `ip link add eth2 address 52:54:00:00:01:70 up type dummy
		{ head -c 65536 /dev/zero; ramswap-target init --soft-roce eth2 2>&1; echo "exit $?"; } | {
			until grep -qs pipe_write /proc/[0-9]*/task/*/wchan; do sleep 1; done
			ip link set eth2 address 52:54:00:00:01:71; sleep 2; tail -c +65537
		}`, 0, "(?m)^preparing port 5054:00ff:fe00:0170", "admitting logins on port 5054:00ff:fe00:0171", "exit 0$"))
	expect(t, p.store, exportedPorts, 0, "^0xfe80000000000000505400fffe000101\n0xfe80000000000000505400fffe000171$")
}

func (p pair) secondSoftRoCE(t *testing.T) {
	p.node.Run("ramswap-client down")
	for _, g := range []*rig.Guest{p.store, p.node} {
		g.Run("ip link add eth2 up type dummy; " + program(g) + " init --soft-roce eth2")
		t.Log(g.Run("cat /etc/ramswap/*.d/_soft-roce.toml; sync"))
	}
	// As at a boot where the second interface is missing.
	p.store.Run(stopService + "ip link delete eth2; " + removeDevice + "; systemctl start ramswap-target")
	p.node.Reboot()
	p.node.Run("true")
	for _, g := range []*rig.Guest{p.store, p.node} {
		expect(t, g, "timeout 20 sh -c 'until test -e /sys/class/infiniband/rxe_eth1; do sleep 1; done'", 0)
	}
	p.node.AwaitState("store1", "active")
	for _, g := range []*rig.Guest{p.store, p.node} {
		g.Run("ip link add eth2 up type dummy")
		p.awaitOutput(g, "ls /sys/class/infiniband", "rxe_eth1\nrxe_eth2")
	}
	expect(t, p.store, "ramswap-target client-config node1", 0, `address = "192.0.2.1:5555"`)
}

func (p pair) forcedLossIsTold(t *testing.T) {
	const lost = "node1 lost the pages that it had here, as --force freed its disk"
	t.Log(expect(t, p.store, "ramswap-target remove --force node1", 0, "will kill the programs of node1", lost))
	t.Log(expect(t, p.store, "systemctl restart ramswap-target; ramswap-target status", 0, lost))
	expect(t, p.store, "ramswap-target status --json", 0, `"losses": \[\s+\{\s+"name": "node1"`)
}

func (p pair) reserveNotKept(t *testing.T) {
	p.store.Run(`echo 'reserve = "1GiB"' >/etc/ramswap/target.toml`)
	for _, command := range []string{"apply", "status", "doctor"} {
		t.Log(expect(t, p.store, "ramswap-target "+command, 0, "target.toml:1: the reserve of 1 GiB is not kept"))
	}

	// One that leaves something cuts the fixed size, now and at the next start.
	p.node.Run("ramswap-client down")
	const takes = `the reserve of 800 MiB takes \d+ MiB from node1, which gets 1\d\d MiB of its 320 MiB`
	t.Log(expect(t, p.store, `echo 'reserve = "800MiB"' >/etc/ramswap/target.toml; ramswap-target apply`, 0, takes))
	expect(t, p.store, "ramswap-target set node1 --size 321MiB", 2, "does not fit")
	expect(t, p.store, "ramswap-target drain; ramswap-target resume; ramswap-target status", 0, takes, `node1 +ready +1\d\d MiB`)
}

func (p pair) rootNotWritable(t *testing.T) {
	const dir = "$(cat /sys/kernel/config/target/dbroot)/pr"
	p.node.Run("ramswap-client down")
	p.store.Run("mount -t tmpfs -o size=4k small " + dir + "; echo >" + dir + "/filler")
	t.Log(expect(t, p.node, "ramswap-client up --timeout 8s", 1))
	first(t, p.store, report.Error, "root-not-writable", "is full")
	p.store.Run("rm " + dir + "/filler; mount -o remount,ro " + dir)
	first(t, p.store, report.Error, "root-not-writable", "is read-only")
	expect(t, p.store, "setpriv --reuid nobody ramswap-target status", 1, "is read-only")
	p.store.Run("umount " + dir)
	p.node.Run("ramswap-client up")
	clean(t, p.store)
}
