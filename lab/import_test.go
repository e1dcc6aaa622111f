//go:build lab

package lab

import (
	"regexp"
	"strings"
	"testing"

	"ramswap/lab/internal/rig"
)

// The target's part of a swap made by hand. targetcli saves neither the Soft-RoCE link nor the listener.
func (p pair) exportWithTargetcli() string {
	link := "ExecStart=modprobe rdma_rxe\nExecStart=rdma link add rxe0 type rxe netdev eth1"
	if p.onInfiniBand() {
		link = ""
	}
	return strings.NewReplacer("LINK", link, "TARGET", hex(p.port("store1")), "CLIENT", hex(p.port("node1"))).Replace(`cat >/etc/systemd/system/fabric.service <<'END'
[Unit]
After=network.target sys-kernel-config.mount
Before=rtslib-fb-targetctl.service
[Service]
Type=oneshot
LINK
ExecStart=modprobe ib_srpt
ExecStart=mkdir -p /sys/kernel/config/target/srpt
ExecStart=sh -c 'echo 5999 >/sys/kernel/config/target/srpt/discovery_auth/rdma_cm_port'
END
systemctl start fabric; systemctl enable --now rtslib-fb-targetctl
targetcli <<END
/backstores/ramdisk create swap0 96M
/srpt create ib.fe80000000000000TARGET
/srpt/ib.fe80000000000000TARGET/luns create /backstores/ramdisk/swap0
/srpt/ib.fe80000000000000TARGET/acls create ib.0000000000000000CLIENT
saveconfig
exit
END
grep -q swap0 /etc/rtslib-fb-target/saveconfig.json; systemctl is-enabled rtslib-fb-targetctl`)
}

// The client's part. The unit's stop action would end any session, ramswap's too.
func (p pair) logInByHand() string {
	link := "modprobe rdma_rxe; [ -e /sys/class/infiniband/rxe0 ] || rdma link add rxe0 type rxe netdev eth1"
	if p.onInfiniBand() {
		link = p.node.Init("")
	}
	return `cat >/usr/local/sbin/old-swap <<'END'
#!/bin/sh -e
modprobe ib_srp
` + link + `
echo ` + p.loginLine(p.store, serviceGUID(p.store), 5999) + `,ch_count=1` + addTarget + `
END
cat >/etc/systemd/system/old-swap.service <<'END'
[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=/usr/local/sbin/old-swap
ExecStop=sh -c 'touch /var/tmp/stop-action-ran; echo 1 | tee /sys/class/srp_remote_ports/*/delete'
[Install]
WantedBy=multi-user.target
END
chmod +x /usr/local/sbin/old-swap; systemctl enable --now old-swap
udevadm wait -t 120 /dev/sda; disk=$(ls /dev/disk/by-id/wwn-0x6001405*)
mkswap $disk; echo "$disk none swap nofail 0 0" >>/etc/fstab; swapon -a`
}

type importStep struct {
	host    *rig.Guest
	command string
}

// importSteps cuts the steps out of the text, as a user would.
func (p pair) importSteps() (steps []importStep) {
	output := p.store.Run("ramswap-target import")
	p.T.Logf("%s", regexp.MustCompile(`(?s)bash -eu .*?\nEND`).ReplaceAllString(output, "bash ..."))
	for _, text := range strings.Split(output, "\n\n# Step ")[1:] {
		title, command, _ := strings.Cut(text, "\n")
		step := importStep{p.store, command}
		if strings.HasSuffix(title, p.port("node1")) {
			step.host = p.node
		}
		steps = append(steps, step)
	}
	return steps
}

func stepWith(t *testing.T, steps []importStep, text string) string {
	for _, step := range steps {
		if strings.Contains(step.command, text) {
			return step.command
		}
	}
	t.Fatalf("no step has %q", text)
	return ""
}

func (p pair) follow(steps []importStep) {
	for i, step := range steps {
		p.T.Logf("step %d on %s: %s", i+1, step.host.Name, step.host.Run(step.command))
	}
}

func (p pair) importAndReboot(t *testing.T) {
	p.chapter(t, "from targetcli", p.importFromTargetcli)
	p.chapter(t, "both reboot", p.rebootAfterImport)
}

func (p pair) importEachKind(t *testing.T) {
	p.chapter(t, "from targetcli", p.importFromTargetcli)
	p.chapter(t, "from configfs", p.importFromConfigfs)
}

func (p pair) importFromTargetcli(t *testing.T) {
	expect(t, p.store, "ramswap-target import", 0, "^nothing to import")
	p.store.Run(p.exportWithTargetcli())
	p.node.Run(p.logInByHand())
	witness := p.pagesOverTheirLimit()

	const state = `find /sys/kernel/config/target \( -type d -o -type l \) -printf '%p %i\n' | md5sum
		find /etc /run/ramswap* -type f -printf '%p %T@\n' 2>&1 | md5sum || true; cut -d' ' -f1 /proc/modules | md5sum`
	before := p.store.Run(state)
	steps := p.importSteps()
	expect(t, p.store, "ramswap-target import --json", 0, `"size_bytes": 100663296`, `"blocked": \[\]`, `"warnings": \[\]`)
	if after := p.store.Run(state); after != before {
		t.Errorf("import changed the target from\n%s\nto\n%s", before, after)
	}

	// Steps that come too early, or on the wrong host, stop.
	expect(t, p.store, stepWith(t, steps, "saveconfig"), 1, "has not swapped off")
	expect(t, p.store, stepWith(t, steps, "swapoff"), 1, "has no port")
	expect(t, p.node, stepWith(t, steps, "swapoff"), 1, "do not fit under .*"+witness.Unit())
	witness.LiftLimit()

	p.follow(steps)
	intact(t, witness)
	p.requireImported(t)
}

func (p pair) requireImported(t *testing.T) {
	p.node.AwaitState("store1", "active")
	expect(t, p.node, "tail -n +2 /proc/swaps; ls /sys/class/srp_remote_ports", 0, `^/dev/dm-\d.*\nport-\S+$`)
	expect(t, p.node, "! grep '^[^#].*swap' /etc/fstab && test ! -e /var/tmp/stop-action-ran", 0)
	expect(t, p.store, "cd /sys/kernel/config/target; ls -d core/*_*/*/; cat srpt/discovery_auth/rdma_cm_port", 0, `^core/rd_mcp_7277/ramswap-swap0/\n5999$`)
	expect(t, p.store, "ramswap-target status; ramswap-target import", 0, `swap0 +in-use +96 MiB`, "nothing to import")
}

func (p pair) rebootAfterImport(t *testing.T) {
	p.node.Reboot()
	p.store.Reboot()
	p.store.Run("systemctl is-system-running --wait || true")
	p.requireImported(t)
	t.Log(p.store.Run("journalctl -q -b -1 -o cat -u rtslib-fb-targetctl | tail -n 6"))
	expect(t, p.store, "systemctl is-active rtslib-fb-targetctl", 0)
	expect(t, p.node, "systemctl show -p ConditionResult -p ActiveState old-swap", 0, "ConditionResult=no", "=inactive")
	intact(t, p.pagesInSwap())
}

// importFromConfigfs has one disk of each other kind, with no serials or targetcli, and swap on a layer.
func (p pair) importFromConfigfs(t *testing.T) {
	p.node.Run("ramswap-client remove store1")
	p.store.Run(`ramswap-target remove swap0; mv /usr/bin/targetcli /root
		modprobe brd rd_nr=1 rd_size=16384; modprobe zram; echo 24M >/sys/block/zram0/disksize; modprobe -a target_core_iblock target_core_file
		cd /sys/kernel/config/target; tpg=srpt/0xfe80000000000000505400fffe000101/mine; acl=$tpg/acls/0x0000000000000000505400fffe000102
		lun() {
			mkdir -p "core/$2" $tpg/lun/lun_$1 $acl/lun_$1; echo -n "$3" >"core/$2/control"; echo 1 >"core/$2/enable"
			ln -s "$PWD/core/$2" $tpg/lun/lun_$1/a; ln -s $PWD/$tpg/lun/lun_$1 $acl/lun_$1/b
		}
		lun 0 "iblock_0/it's brd" udev_path=/dev/ram0
		lun 1 iblock_0/zram udev_path=/dev/zram0
		lun 2 fileio_0/tmpfs fd_dev_name=/dev/shm/swap,fd_dev_size=8388608
		echo 5999 >srpt/discovery_auth/rdma_cm_port; echo 1 >$tpg/enable`)
	p.node.Run(`/usr/local/sbin/old-swap; udevadm wait -t 120 /dev/sd{a,b,c}`)
	steps := p.importSteps()
	// Nothing goes on the zram disk, where a small write was lost on Linux 6.12.
	const disks = "lun() { echo /dev/$(ls /sys/class/scsi_device/*:0:0:$1/device/block); }; brd=$(lun 0) tmpfs=$(lun 2)\n"

	// Neither a file system, here only ext2's magic number, nor a disk that is out of reach is let go.
	p.node.Run(disks + `printf '\123\357' | dd of=$tmpfs bs=1 seek=1080 conv=fsync`)
	expect(t, p.node, stepWith(t, steps, "swapoff"), 1, "holds more than swap")
	const enable, linkIsUp = " >/sys/kernel/config/target/srpt/*/mine/enable", "grep -cx running /sys/class/srp_remote_ports/*/state || true"
	p.store.Run("echo 0" + enable)
	p.awaitOutput(p.node, linkIsUp, "0")
	expect(t, p.node, stepWith(t, steps, "swapoff"), 1, "the link is down")
	expect(t, p.store, stepWith(t, steps, "rmdir"), 1, "has not swapped off")
	p.store.Run("echo 1" + enable)
	p.awaitOutput(p.node, linkIsUp, "1")

	p.node.Run(disks + `mkswap -L old $tmpfs
		dmsetup create layer --table "0 16384 linear $brd 0"; dmsetup create unit --table "0 16384 linear $brd 16384"
		mkswap /dev/mapper/layer; mkswap /dev/mapper/unit; udevadm settle
		printf '%s none swap nofail 0 0\n' /dev/mapper/layer LABEL=old >>/etc/fstab; swapon -a
		printf '%s\n' [Swap] What=/dev/mapper/unit [Install] WantedBy=swap.target >/etc/systemd/system/dev-mapper-unit.swap
		systemctl enable --now dev-mapper-unit.swap`)
	expect(t, p.node, "grep -c ^/dev /proc/swaps", 0, "^3$")
	p.follow(steps)
	expect(t, p.node, "systemctl is-enabled dev-mapper-unit.swap", 1, "disabled")
	p.node.AwaitState("store1", "active")
	expect(t, p.node, "! grep '^[^#].*swap' /etc/fstab; dmsetup ls | sort; tail -n +2 /proc/swaps", 0, `^(ramswap-store1.*\n){2}/dev/dm-\d.*$`)
	expect(t, p.store, "ls /dev/shm; cat /sys/block/zram0/disksize; ramswap-target status", 0, `^0\n`, `in-use +48 MiB`)
}
