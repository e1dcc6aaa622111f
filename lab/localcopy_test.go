//go:build lab

package lab

import (
	"fmt"
	"testing"
	"time"
)

// The first partition is for the copy, and the second for logical volumes.
var localPartitions = []int{oversizeSwapMiB + 40, 200}

const ownDisk = "/dev/$(basename $(dirname $(dirname $(grep -l QEMU /sys/block/sd*/device/vendor))))"

// localCopyRefusals gives add-disk each kind of device that it must leave as it is.
func (p pair) localCopyRefusals(t *testing.T, disk string) {
	p.node.Run(`pvcreate -qq ` + disk + `2; vgcreate -qq vg ` + disk + `2
for name in files swap theirs busy table; do lvcreate -qq -Zn -Wn -L 16M -n $name vg; done; vgmknodes
dd if=/dev/vda of=/dev/vg/files bs=1M count=4 status=none; mkswap -q /dev/vg/swap; mkswap -q /dev/vg/busy; swapon -p 0 /dev/vg/busy
dd if=` + disk + ` of=/dev/vg/table count=1 status=none
echo 0123456789abcdef0123456789abcdef >/run/other-id
unshare -m sh -c 'mount --bind /run/other-id /etc/machine-id; mount -t tmpfs none /etc/ramswap; ramswap-client add-disk theirs /dev/vg/theirs'
truncate -s 16M /var/tmp/file; losetup /dev/loop0 /var/tmp/file; lvcreate -qq -Zn -Wn -L 16M -n small vg; vgmknodes`)
	const state = "for name in files swap theirs table small; do md5sum /dev/vg/$name; done; md5sum /dev/loop0; ls /etc/ramswap/client.d"
	before := p.node.Run(state)
	for _, c := range [][2]string{
		{"/dev/vg/files", "has a signature: ext4"}, {"/dev/vg/swap", "has a signature: swap"},
		{"/dev/vg/theirs --force", "another host has labelled"}, {"/dev/vg/busy --force", "is in use"},
		{"/dev/vg/table --force", "has a partition table"}, {disk + " --force", "has partitions"}, {disk + "2 --force", "is in use"},
		{"/dev/loop0 --force", "loop device"}, {"/dev/null", "not a block device"}, {"/dev/mapper/ramswap-store1 --force", "ramswap's own"},
		{"/dev/vg/small --copy-of store1", "smaller than the swap"}, {"/dev/vg/files --force --copy-of store1", "smaller than the swap"},
		{"/dev/vg/small --copy-of stor1", `did you mean "store1"`},
	} {
		t.Log(expect(t, p.node, "ramswap-client add-disk ssd "+c[0], 2, c[1]))
	}
	if after := p.node.Run(state); after != before {
		t.Errorf("they were\n%s\nand are\n%s", before, after)
	}
	expect(t, p.node, "ramswap-client add-disk spare /dev/vg/files --force; wipefs /dev/vg/files; ramswap-client remove spare", 0, "labelling /dev/vg/files", "in no mirror")
	p.node.Run("swapoff /dev/vg/busy; vgchange -qq -an vg")
}

// readsOf counts the requests and the sectors that have been read from a partition, and from the swap's head.
func (p pair) readsOf(partition string) (local, all [2]int) {
	_, _ = fmt.Sscan(p.node.Run(`awk '{ print $1, $3 }' /sys/class/block/$(basename `+partition+`)/stat /sys/block/$(basename $(readlink -e /dev/mapper/ramswap-safe))/stat`),
		&local[0], &local[1], &all[0], &all[1])
	return local, all
}

func (p pair) localCopy(t *testing.T) {
	disk := p.node.Run("echo " + ownDisk)
	p.lend(oversizeSwapMiB, false)
	p.chapter(t, "refusals", func(t *testing.T) { p.localCopyRefusals(t, disk) })
	witness, same := p.oversize(), p.sameMirror(t)

	p.chapter(t, "it joins under load, and is not read", func(t *testing.T) {
		t.Log(p.node.Run("ramswap-client add-disk ssd " + disk + "1 --copy-of store1 --mirror safe; sync"))
		t.Log(expect(t, p.node, "ramswap-client status", 0, "safe +mirror +active", "ssd +"+disk+"1 +whole"))
		p.awaitPaging(witness)
		localBefore, allBefore := p.readsOf(disk + "1")
		p.Sleep(30 * time.Second)
		local, all := p.readsOf(disk + "1")
		for i, what := range []string{"requests", "sectors"} {
			share := float64(local[i]-localBefore[i]) / float64(all[i]-allBefore[i])
			if t.Logf("%d of %d %s were read from the local disk: %.3f%%", local[i]-localBefore[i], all[i]-allBefore[i], what, 100*share); !(share < 0.01) {
				t.Error("that is not under 1%")
			}
		}
	})
	p.chapter(t, "the target is killed, stays away, and returns", func(t *testing.T) {
		p.requireDrop(t, witness, "store1 crashed", p.store.Crash)
		p.awaitCopies("whole missing")
		p.Sleep(15 * time.Second)
		p.awaitPaging(witness)
		if t.Logf("the longest wait was %s", witness.LongestWait()); witness.LongestWait() > 20*time.Second {
			t.Error("that is over 20s")
		}
		p.store.PowerOn()
		p.resting(func() {
			p.store.Run("true")
			p.awaitCopies("whole whole")
		})
	})
	p.chapter(t, "the disk fails", func(t *testing.T) {
		p.node.Run("echo 1 >/sys/block/$(basename " + disk + ")/device/delete")
		p.awaitCopies("missing whole")
		oversizeIntact(t, witness)
		// Under another name, as its old one is taken by a disk that has no label.
		p.node.Run("modprobe scsi_debug dev_size_mb=1 add_host=3; for host in /sys/bus/virtio/devices/*/host*/scsi_host/*; do echo - - - >$host/scan; done")
		if swap := p.awaitCopies("whole whole"); swap.Mirror.Copies[0].Target == disk+"1" {
			t.Errorf("the disk has kept its name: %+v", swap.Mirror)
		}
		same()
	})
	p.chapter(t, "it boots with the target away", func(t *testing.T) {
		p.store.PullCable()
		p.node.Reboot()
		p.node.Run("true")
		if swap := p.awaitCopies("whole missing"); swap.Mirror.Copies[0].SizeBytes != oversizeSwapMiB<<20 {
			t.Errorf("got %+v", swap.Mirror)
		}
		witness := p.pagesInSwap()
		p.store.PlugCable()
		p.awaitCopies("whole whole")
		t.Log(expect(t, p.node, "ramswap-client remove ssd; ramswap-client status", 0, "store1 +\\S+ +active"))
		intact(t, witness)
		p.node.Run("ramswap-client down")
		p.awaitOutput(p.node, "{ "+sessionsAndMaps+"; ls /sys/block | grep md_; } | grep -v name:vg- || true", "")
	})
}
