//go:build lab

package lab

import (
	"fmt"
	"strings"
	"testing"

	"ramswap/lab/internal/rig"
)

const (
	sharedMiB = 128
	theirTPG  = "/sys/kernel/config/target/srpt/0x*/tpgt_1"
	// Their first initiator has no initiator_ext, and the kernel logs each of its logins.
	theirLogins = "dmesg | grep -c 'SRP_LOGIN_REQ with i_port_id 0000:0000:0000:0000:'"
)

// exportTheirs admits three initiator_exts of node1's: one for fio, and the others to try a fresh login.
func (p pair) exportTheirs() {
	p.store.Run(strings.NewReplacer("PORT", "ib.fe80000000000000"+hex(p.port("store1")), "CLIENT", hex(p.port("node1"))).Replace(`targetcli <<-END
		/backstores/fileio create theirs /var/tmp/theirs 16M
		/srpt create PORT
		/srpt/PORT/luns create /backstores/fileio/theirs
		/srpt/PORT/acls create ib.0000000000000000CLIENT
		/srpt/PORT/acls create ib.0000000000000001CLIENT
		/srpt/PORT/acls create ib.0000000000000002CLIENT
		exit
	END
	test -d ` + theirTPG + `/lun/lun_0`))
}

func (p pair) logInToTheirs(extension int) {
	p.node.Run(fmt.Sprintf("modprobe ib_srp; echo %s,ch_count=1,initiator_ext=%d%s", p.loginLine(p.store, serviceGUID(p.store), 5555), extension, addTarget))
}

// verifyTheirs has fio write and verify until the function that it returns is called.
func (p pair) verifyTheirs(t *testing.T) func() {
	p.logInToTheirs(0)
	p.node.Run(`until disk=$(grep -ls theirs /sys/block/sd*/device/model); do sleep 1; done; disk=/dev/$(echo $disk | cut -d/ -f4); udevadm wait $disk
		systemd-run -q -u verify -r -p MemorySwapMax=0 sh -ec "until test -e /run/enough; do
			fio --name=theirs --filename=$disk --direct=1 --rw=randwrite --bs=16k --size=2M --rate_iops=30 --verify=crc32c --verify_backlog=8 \
				--randrepeat=0 --verify_state_save=0 --thread --output=/run/fio.log; echo >>/run/passes; done"`)
	logins := expect(t, p.store, theirLogins, 0, "^1$")
	return func() {
		p.node.Run("touch /run/enough")
		p.awaitOutput(p.node, "systemctl show --value -p SubState verify", "exited")
		t.Logf("fio made %s passes", expect(t, p.node, "grep -q 'err= 0' /run/fio.log; wc -l </run/passes", 0, "^([2-9]|[1-9][0-9]+)$"))
		expect(t, p.store, theirLogins, 0, "^"+logins+"$")
		expect(t, p.node, "dmesg | grep -E 'I/O error|reconnect' || true", 0, "^$")
	}
}

func (p pair) useDrainAndPurge(t *testing.T, witness *rig.Witness) {
	expect(t, p.store, "ramswap-target add thief "+p.port("node1")+" 8MiB --initiator-ext 0", 1, "tpgt_1 has an ACL for the ID")
	expect(t, p.store, "targetcli ls >/dev/null; ramswap-target apply; ramswap-target status; ramswap-target drain; ramswap-target resume", 0, "node1 +in-use", "has left")
	intact(t, witness)
	p.logInToTheirs(1)
	p.node.AwaitState("store1", "active")
	expect(t, p.store, "dpkg --purge ramswap-target >/dev/null; dpkg --purge ramswap-client >/dev/null; cd /sys/kernel/config/target; ls -d srpt/0x*/*/lun core/*_*/*/; cat "+theirTPG+"/enable", 0,
		`core/fileio_0/theirs/\nsrpt/0x\w+/tpgt_1/lun\n1$`)
	p.logInToTheirs(2)
	expect(t, p.store, targetDisks, 0, "^$")
}

func (p pair) targetcliComesFirst(t *testing.T) {
	p.store.Run(`dpkg --purge ramswap-target; modprobe -a rdma_rxe ib_srpt; rdma link add rxe0 type rxe netdev eth1
		mkdir -p /sys/kernel/config/target/srpt; echo 5555 >/sys/kernel/config/target/srpt/discovery_auth/rdma_cm_port`)
	p.exportTheirs()
	p.node.Run(p.node.Init("ramswap-client"))
	p.store.InstallFile(p.Package("ramswap-target"))
	expect(t, p.store, "echo 0 | tee "+theirTPG+"/enable; ramswap-target add node1 "+p.port("node1")+" 8MiB", 1, "the disabled export")
	p.store.Run("echo 1 | tee " + theirTPG + "/enable; dpkg --purge ramswap-target")

	verified := p.verifyTheirs(t)
	p.store.InstallFile(p.Package("ramswap-target"))
	p.lend(sharedMiB, false)
	p.useDrainAndPurge(t, p.pagesInSwap())
	verified()
}

func (p pair) ramswapComesFirst(t *testing.T) {
	p.lend(sharedMiB, false)
	witness, same := p.pagesInSwap(), p.sameSwap(t)
	p.exportTheirs()
	p.store.Run("echo 0 | tee " + theirTPG + "/enable")
	p.awaitOutput(p.store, "ramswap-target status | grep -c 'shows as disabled, but takes logins' || true", "1")
	p.awaitRead(t)
	// rtslib clears before it restores, and stops at our TPG.
	p.store.Run("targetcli ls >/dev/null; targetcli saveconfig; " + startRtslib + "; systemctl restart rtslib-fb-targetctl || true")
	expect(t, p.store, "ls /sys/kernel/config/target/srpt/0x*/*/lun -d", 0, `^\S+/ramswap/lun$`)
	expect(t, p.store, "rm /etc/rtslib-fb-target/saveconfig.json; targetcli clearconfig confirm=True", 1, "Directory not empty")
	p.exportTheirs()
	// The service enables the port again after targetcli's changes, and refuses logins for that instant.
	p.awaitOutput(p.store, "ramswap-target status >/dev/null && echo applied", "applied")
	same()
	p.node.Run("dmesg --clear")

	verified := p.verifyTheirs(t)
	p.useDrainAndPurge(t, witness)
	verified()
}
