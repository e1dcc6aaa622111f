//go:build lab

package lab

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"ramswap/internal/client"
	"ramswap/lab/internal/rig"
)

func (p pair) secondClient(t *testing.T, other *rig.Guest) {
	// Its image got both packages in a chroot, and must carry nothing of any one host.
	other.Run("test ! -e /etc/ramswap; test ! -e /etc/modprobe.d/ramswap-target.conf; " + other.Init("ramswap-client"))
	const add = "ramswap-target client-config --shared | ssh node2 ramswap-client add --timeout 10s -"
	other.Run("mv /lib/modules/*/kernel/drivers/infiniband/ulp/srp /var/tmp")
	expect(t, p.store, add, 1, "module ib_srp cannot be loaded.*generic kernel")
	other.Run("test ! -e /etc/ramswap/client.d/store1.toml; mv /var/tmp/srp /lib/modules/*/kernel/drivers/infiniband/ulp")
	expect(t, p.store, add, 1, "keeps trying")
	t.Log(expect(t, other, "ramswap-client status", 1, "waiting", "ramswap-target add node2 "+p.port("node2")+" SIZE"))
	if disks := remoteDisks(other); len(disks) != 0 {
		t.Errorf("the undeclared client sees %v", disks)
	}

	const sessions = "ls /sys/class/srp_remote_ports; journalctl -k -o cat | grep -c ib_srp"
	before := p.node.Run(sessions)
	p.store.Run("ramswap-target add node2 " + p.port("node2") + " 10% --initiator-ext " + p.node1ACL()[:18])
	other.AwaitState("store1", "active")
	const rescan = "for host in /sys/class/srp_host/*; do echo '- - -' >$host/device/scsi_host/*/scan; done"
	p.node.Run(rescan)
	other.Run(rescan)
	first, second := remoteDisks(p.node), remoteDisks(other)
	own := func(name string) []string {
		return []string{p.store.Run("cut -d: -f2 /sys/kernel/config/target/core/*/ramswap-" + name + "/wwn/vpd_unit_serial")}
	}
	if !slices.Equal(first, own("node1")) || !slices.Equal(second, own("node2")) || slices.Equal(first, second) {
		t.Errorf("node1 sees %v and node2 sees %v", first, second)
	}

	p.store.Run("ramswap-target set node2 --size 32MiB")
	other.AwaitSwap("store1", "smaller", func(swap client.Swap) bool { return swap.State == "active" && swap.SizeBytes < 32<<20 })
	p.store.Run("ramswap-target remove --force node2")
	if swap := other.AwaitState("store1", "waiting"); swap.LastLoss == nil {
		t.Errorf("node2 was not told of its loss: %+v", swap)
	}
	other.Run("ramswap-client remove store1")
	if after := p.node.Run(sessions); after != before {
		t.Errorf("node1's session was disturbed: %q, then %q", before, after)
	}
}

func (p pair) diskInUse(t *testing.T) {
	expect(t, p.store, "ramswap-target remove node1", 0, "pending: node1 is no longer declared")
	p.store.Run("systemctl restart ramswap-target; ramswap-target apply")
	if got := p.store.TargetClient("node1"); got.State != "pending" || got.SizeBytes != storyMiB<<20 {
		t.Errorf("the target shows %+v", got)
	}
	expect(t, p.store, fmt.Sprintf("ramswap-target add --json node1 %s %dMiB", p.port("node1"), storyMiB), 0, `"steps": \[\s*"store /etc/ramswap/target.d/node1.toml"\s*\]`)
}

func (p pair) replays(t *testing.T) {
	before := p.swapUUID()
	p.node.Run(`for action in add change; do udevadm trigger --settle --action=$action -s block -s infiniband; done
		systemctl start ramswap-client.service ramswap@store1.service
		systemctl restart ramswap-client-prepare.service ramswap-teardown.service ramswap@store1.service
		ramswap-client up
		systemctl kill -s KILL ramswap@store1.service
		sleep 2
		ramswap-client up`)
	p.node.Run("ramswap-client add - </etc/ramswap/client.d/store1.toml")
	if after := p.swapUUID(); after != before {
		t.Errorf("the swap's UUID went from %s to %s", before, after)
	}
	expect(t, p.node, "journalctl -k -o cat | grep -c '^Adding .* swap on /dev/dm'", 0, "^1$")
}

// handMade exports two sparse files on node2 as ramswap would, to node1 under two initiator extensions.
// Only the first has a serial like ramswap's.
func (p pair) handMade() string {
	return `modprobe -a ib_srpt target_core_file; mkdir -p ` + p.handMadeGroup() + `; cd /sys/kernel/config/target; tpg=$(echo srpt/*/tpgt_1)
	for n in 1 2; do
		disk=core/fileio_0/disk$n acl=$tpg/acls/0x000000000000000${n}` + hex(p.port("node1")) + `/lun_0
		truncate -s 128M /var/tmp/disk$n
		mkdir -p $disk $tpg/lun/lun_$n $acl
		echo fd_dev_name=/var/tmp/disk$n,fd_dev_size=134217728 >$disk/control; echo 1 >$disk/enable
		echo ramswap >$disk/wwn/product_id
		echo 0123456789abcdef0123456789abcdef-ramswap | cut -c $n- >$disk/wwn/vpd_unit_serial
		ln -s $PWD/$disk $tpg/lun/lun_$n/link; ln -s $PWD/$tpg/lun/lun_$n $acl/link
	done
	echo 5555 >srpt/discovery_auth/rdma_cm_port; echo 1 >$tpg/enable`
}

func (p pair) handMadeGroup() string {
	return "/sys/kernel/config/target/srpt/0xfe80000000000000" + hex(p.port("node2")) + "/tpgt_1"
}

// serviceGUID is a target's, in hex digits.
func serviceGUID(g *rig.Guest) string {
	return strings.TrimPrefix(g.Run("cat /sys/module/ib_srpt/parameters/srpt_service_guid"), "0x")
}

// loginLine is what add_target takes for a login to a host, by its port or else its address and the given TCP port.
func (p pair) loginLine(g *rig.Guest, service string, listener int) string {
	line := fmt.Sprintf("id_ext=%[1]s,ioc_guid=%[1]s,", service)
	if p.onInfiniBand() {
		return line + "dgid=fe80000000000000" + hex(g.Ports[0].GUID) + ",pkey=ffff,service_id=" + service
	}
	return line + fmt.Sprintf("dest=%s:%d", g.Address(), listener)
}

const addTarget = " >$(ls /sys/class/infiniband_srp/*-1/add_target | head -n 1)"

func (p pair) lookAlikes(t *testing.T, other *rig.Guest) {
	if p.onInfiniBand() {
		other.Run("rdma link delete $(ls /sys/class/infiniband | tail -n 1)") // it comes back as the late port
	}
	other.Run(p.handMade())
	service := serviceGUID(other)
	p.node.Run("echo " + p.loginLine(other, service, 5555) + ",initiator_ext=1" + addTarget)
	p.Await("the hand-made disk", time.Minute, func() bool { return len(remoteDisks(p.node)) == 2 })
	expect(t, p.node, "udevadm trigger --settle --action=add -s block; lsblk -dbno SIZE,VENDOR,MODEL /dev/sd? | tr -d ' ' | uniq -c", 0,
		"^3 134217728LIO-ORGramswap$")

	// Not even when the config points at them: one is someone else's session, and the other has no ramswap serial.
	for extension, reason := range map[int]string{1: "already has a session", 2: "not an export of ramswap's"} {
		expect(t, p.node, fmt.Sprintf(`printf '[[target]]\nname="hand"\n%s\nservice_guid="0x%s"\ninitiator_ext="%d"' |
			ramswap-client add --timeout 12s -`, p.wayTo(other), service, extension), 1, reason)
		p.node.Run("ramswap-client remove hand")
	}
	if disks := remoteDisks(p.node); len(disks) != 2 {
		t.Errorf("the hand-made session must stay: %v", disks)
	}
	expect(t, other, "sync; stat -c %b /var/tmp/disk[12]", 0, `^0\n0$`)

	other.Run(`echo 'reserve = "256MiB"' >/etc/ramswap/target.toml`)
	log := logSince(p.node)
	other.Run("ramswap-target add node1 " + p.port("node1") + " 32MiB; ramswap-target remove node1")
	expect(t, p.node, "dd if=/dev/$(grep -l "+service+" /sys/block/sd*/device/../../scsi_host/*/ioc_guid | cut -d/ -f4) of=/dev/null count=1 iflag=direct status=none; "+
		log+" -k | grep -E 'DREQ|reconnect' || true", 0, "^$")
	p.node.Run(`host=$(dirname $(grep -ls ` + service + ` /sys/class/scsi_host/*/ioc_guid)); echo 1 >/sys/class/srp_remote_ports/port-${host##*host}:1/delete`)
}

func (p pair) secondTarget(t *testing.T, other *rig.Guest) {
	// An empty tpgt_1 stays, as `targetcli ls` would leave it.
	tpg := p.handMadeGroup()
	other.Run("cd " + tpg + "; echo 0 >enable; rm acls/*/lun_0/link; rmdir acls/*/lun_0 acls/*; rm lun/*/link; rmdir lun/*")
	other.Run("ramswap-target add node1 " + p.port("node1") + " auto; rmdir " + tpg)
	other.Run(map[rig.Fabric]string{
		rig.SoftRoCE:   "ip link add late0 up type dummy; rdma link add rxe_late type rxe netdev late0",
		rig.InfiniBand: "rdma link add late type rxe netdev eth3",
	}[p.Fabric])
	p.Await("the export on a late port", time.Minute, func() bool {
		return other.Run("cat /sys/kernel/config/target/srpt/*/ramswap/enable") == "1\n1"
	})
	// The first place in the list is out of the client's reach.
	if p.onInfiniBand() {
		other.Run(fmt.Sprintf("ramswap-target client-config node1 --via %s --via %s --priority 60 | ssh node1 ramswap-client add -", other.Ports[1].GUID, other.Ports[0].GUID))
	} else {
		expect(t, other, "ramswap-target client-config node1", 0, `address = "192.0.2.3:5555"`)
		expect(t, other, "ip address add 198.51.100.3/24 dev late0; ramswap-target client-config node1", 0, `address = \[.*192.0.2.3:5555`, "198.51.100.3:5555")
		other.Run(`ramswap-target client-config node1 --via eth1 --priority 60 |
			sed -E 's/^address = (.*)/address = ["192.0.2.4", \1]/' | ssh node1 ramswap-client add -`)
	}
	t.Log(expect(t, p.node, "ramswap-client status", 0, "node2 .* active", "store1 .* active"))
	withTwo := p.node.ClientStatus().ReserveBytes
	witness := p.node.StartWitness(48, 32)
	witness.AwaitFilled(0)
	if swap := p.node.AwaitState("node2", "active"); swap.UsedBytes < 16<<20 {
		t.Errorf("the swap of higher priority has %+v", swap)
	}
	p.node.Run("ramswap-client remove node2")
	witness.RequireIntact(16)
	witness.Stop()
	if withOne := p.node.ClientStatus().ReserveBytes; withTwo-withOne != 4<<20 {
		t.Errorf("the reserve went from %d to %d bytes", withTwo, withOne)
	}
}
