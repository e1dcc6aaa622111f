//go:build lab

package lab

import (
	"fmt"
	"testing"
)

const (
	readahead = "cat /proc/sys/vm/page-cluster /sys/kernel/mm/swap/vma_ra_enabled | xargs"
	zramOn    = "modprobe zram; echo 32M >/sys/block/zram0/disksize; mkswap -q /dev/zram0; swapon -p 100 /dev/zram0"
	zramOff   = "swapoff /dev/zram0; udevadm settle; echo 1 >/sys/block/zram0/reset"
)

func (p pair) profiles(t *testing.T) {
	same := p.sameSwap(t)
	name := func(profile, planned, want string) {
		t.Helper()
		// Just after an apply the service reads the config once more, which could leave nothing to plan.
		expect(t, p.node, fmt.Sprintf(`systemctl kill -s STOP ramswap@store1; echo '%s' >/etc/ramswap/client.toml; ramswap-client plan`, profile), 0, planned)
		expect(t, p.node, "systemctl kill -s CONT ramswap@store1; ramswap-client apply &>/dev/null; "+readahead, 0, "^"+want+"$")
	}
	expect(t, p.node, readahead, 0, "^5 true$")
	p.node.Run(zramOn)
	p.awaitOutput(p.node, readahead, "3 true")
	name(`profile = "throughput"`, "set vm.page-cluster=7 with vma_ra_enabled off for all swap on this host, in place of vm.page-cluster=3", "7 false")
	name("", "put vm.page-cluster=3 back, as it would also hold for the swap on /dev/zram0", "3 true")
	p.node.Run(zramOff)
	p.awaitOutput(p.node, readahead, "5 true")
	p.node.Run("systemctl kill -s KILL ramswap@store1")
	same()
	expect(t, p.node, "ramswap-client down &>/dev/null; "+readahead, 0, "^3 true$")

	expect(t, p.node, "sysctl -q vm.page-cluster=1; ramswap-client up &>/dev/null; "+readahead, 0, "^1 true$")
	name(`profile = "latency"`, "set vm.page-cluster=0 .* in place of vm.page-cluster=1", "0 true")
	expect(t, p.node, "ramswap-client down &>/dev/null; "+readahead, 0, "^1 true$")
	expect(t, p.node, "rm /etc/ramswap/client.toml; sysctl -q vm.page-cluster=3; ramswap-client up &>/dev/null; "+readahead, 0, "^5 true$")
}

func (p pair) overrides(t *testing.T) {
	const file = "/etc/ramswap/client.d/store1.toml"
	const show = `cd /sys/block/sda; cat queue/{scheduler,nr_requests,max_sectors_kb,max_segments,nomerges,rq_affinity,wbt_lat_usec} device/queue_depth \
		/sys/class/srp_host/*/device/scsi_host/*/{can_queue,cmd_sg_entries} | sed 's/.*\[\(.*\)\].*/\1/' | xargs`
	// Prints how many registrations some writes of one page take.
	const registrations = `cd /sys/kernel/tracing; echo 'p:r ib_map_mr_sg' >kprobe_events; echo 1 >events/kprobes/r/enable
		systemctl stop ramswap@store1; swapoff -a; udevadm settle; read -r _ before _ <kprobe_profile; exec 3>>/dev/sda
		dd if=/dev/zero bs=4k count=100 oflag=direct status=none >&3; read -r _ after _ <kprobe_profile; exec 3>&-
		echo 0 >events/kprobes/r/enable; echo $(((after - before) / 100)); ramswap-client down &>/dev/null`
	expect(t, p.node, show, 0, "^mq-deadline 16 512 128 0 1 0 8 127 12$")
	expect(t, p.node, registrations, 0, "^1$")
	p.node.Run("ramswap-client up; cp " + file + " /root/usual.toml")
	expect(t, p.node, "echo 'max_sect = 4096' >>"+file+"; ramswap-client apply", 2, "from 128 to 2048")
	expect(t, p.node, "cat /root/usual.toml - >"+file+` <<END
queue_size = 64
max_cmd_per_lun = 3
max_sect = 2048
cmd_sg_entries = 128
immediate_data = true
scheduler = "none"
in_flight = "6MiB"
nomerges = 1
rq_affinity = 2
wbt_lat_usec = 50000
END
		ramswap-client apply`, 0, "next login")
	const overridden = "^none 6 1024 256 1 2 50000 3 64 128$"
	expect(t, p.node, "ramswap-client down; ramswap-client up; ("+show+") >/tmp/shown", 0)
	expect(t, p.node, "cat /tmp/shown", 0, overridden)

	// Neither a new owner nor a rescue may put the defaults back.
	witness := p.pagesInSwap()
	p.node.Run("systemctl restart ramswap@store1")
	p.store.PullCable()
	p.node.AwaitState("store1", "stalled")
	p.store.PlugCable()
	p.node.AwaitState("store1", "active")
	intact(t, witness)
	expect(t, p.node, show, 0, overridden)
	expect(t, p.node, "ramswap-client bench", 0, "likely limit +settings: .* 3 at a time")
	expect(t, p.node, registrations, 0, "^0$")
}

// smallCgroup slows the link, so that the program could queue all its pages before one is written.
func (p pair) smallCgroup(t *testing.T) {
	p.node.SlowLink(16)
	witness := p.node.StartWitness(64, 24)
	witness.AwaitFilled(0)
	witness.LiftLimit()
	intact(t, witness)
}

func (p pair) bench(t *testing.T) {
	witness, same := p.pagesInSwap(), p.sameSwap(t)
	start := p.Now()
	t.Log(expect(t, p.node, "ramswap-client bench", 0, `read +[\d.]+ [KM]iB/s, \d+% of the port's rate`, `write +[\d.]+ [KM]iB/s`, `fault +median \d+ µs, p99 \d+ µs`,
		`sparse fault +median \d+ µs`, `cipher +[\d.]+ µs to write a page .* would add \d+%`, "likely limit +cpu"),
		"\nin", p.Since(start))
	expect(t, p.node, zramOn+"; ramswap-client bench --json", 0, `"fault_seconds_median": null`, `"read_bytes_per_second": \d`, "its pages would go to /dev/zram0")
	p.node.Run(zramOff)

	// A stall ends a measurement that is under way, and refuses the next.
	p.node.Run("systemd-run -q -u bench -p RemainAfterExit=yes ramswap-client bench; until pgrep -f 'hook [b]ench' >/dev/null; do sleep 0.1; done")
	p.store.PullCable()
	p.node.AwaitState("store1", "stalled")
	p.awaitOutput(p.node, "systemctl show -P ExecMainStatus bench", "1")
	expect(t, p.node, "ramswap-client bench", 1, "store1 is stalled")
	p.store.PlugCable()
	same()
	intact(t, witness)
	p.awaitOutput(p.node, "pgrep -cf 'hook [b]ench'", "0")
	expect(t, p.node, "journalctl -o cat -u bench; ramswap-client down; ramswap-client bench", 1, "store1 is stalled", "store1 is not active")
}

// placement needs a target with two NUMA nodes.
func (p pair) placement(t *testing.T) {
	p.unlend()
	store := p.store
	free := func() (nodes [2]int) {
		if _, err := fmt.Sscan(store.Run(`sed -nE 's/.*MemFree: *([0-9]+).*/\1/p' /sys/devices/system/node/node?/meminfo`), &nodes[0], &nodes[1]); err != nil {
			t.Fatal(err)
		}
		return nodes
	}
	// The command runs on the other node's CPU, where the kernel would put the pages by itself.
	add := func(number, cpu, mib int) (taken [2]int) {
		before := free()
		store.Run(fmt.Sprintf("taskset -c %d ramswap-target add c%d 5849:560e:5915:030%[2]d %dMiB", cpu, number, mib))
		after := free()
		taken = [2]int{(before[0] - after[0]) >> 10, (before[1] - after[1]) >> 10}
		t.Logf("a disk of %d MiB took %v MiB from the nodes", mib, taken)
		return taken
	}
	if taken := add(1, 0, 512); taken[1] < 480 || taken[0] > 48 {
		t.Error("the disk is not on the card's node")
	}
	store.Run("echo 'numa_node = 0' >/etc/ramswap/target.toml")
	if taken := add(2, 1, 128); taken[0] < 96 {
		t.Error("the disk is not on the named node")
	}
	// Both nodes are emptied, and the disk is too large for either. A smaller one rightly goes to the one with room.
	store.Run("rm /etc/ramswap/target.toml; ramswap-target remove c1; ramswap-target remove c2")
	p.awaitOutput(store, targetDisks, "")
	if taken := add(3, 0, 1000); taken[1] < 400 || taken[0] < 400 {
		t.Error("the disk is not spread over both nodes")
	}
}
