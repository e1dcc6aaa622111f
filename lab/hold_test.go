//go:build lab

package lab

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"ramswap/lab/internal/rig"
)

func (p pair) number(command string) int {
	p.T.Helper()
	number, err := strconv.Atoi(p.node.Run(command))
	if err != nil {
		p.T.Fatalf("%s: %v", command, err)
	}
	return number
}

func (p pair) requireNoKill(t *testing.T) {
	t.Helper()
	expect(t, p.node, "journalctl -q -o cat | grep -iE 'Killed process|oomd killed|Killed /' || true", 0, "^$")
}

// awaitHeld fails at once if the witness is killed instead.
func (p pair) awaitHeld(t *testing.T, witness *rig.Witness) {
	t.Helper()
	p.Await(witness.Unit()+" to be held", time.Minute, func() bool {
		p.Sleep(2 * time.Second)
		if strings.Contains(p.node.Console(), "Killed process") {
			t.Fatalf("the OOM killer struck, and status says %+v", p.node.ClientStatus())
		}
		return slices.Contains(p.node.ClientStatus().Held, witness.Unit())
	})
}

// stallShortOfMemory returns once the host is held, with the ballast that made it short.
func (p pair) stallShortOfMemory() *rig.Witness {
	ballast := p.ballast(48)
	ballast.AwaitFilled(0)
	p.node.PullCable()
	p.Sleep(12 * time.Second)
	p.node.LogInAgain()
	p.Await("the hold", time.Minute, func() bool { return p.node.ClientStatus().ReserveReleased })
	return ballast
}

func (p pair) adminSetsSysctls(t *testing.T) {
	const sysctls = "echo $(cat /proc/sys/vm/{min_free_kbytes,watermark_scale_factor,swappiness,watermark_boost_factor})"
	reserve := p.node.ClientStatus().ReserveBytes >> 10
	p.node.Run(`printf 'vm.min_free_kbytes=5000\nvm.swappiness=33\n' >/etc/sysctl.d/admin.conf; sysctl -q --system || true; sleep 6`)
	expect(t, p.node, sysctls, 0, fmt.Sprintf("^%d 10 33 15000$", 5000+reserve))

	// With no owner to put it back, status must not claim a reserve.
	p.node.Run("systemctl kill -s STOP ramswap@store1; sysctl -q vm.min_free_kbytes=6000")
	if status := p.node.ClientStatus(); status.ReserveBytes != 0 {
		t.Errorf("the reserve is gone, yet status says %+v", status)
	}
	p.node.Run("systemctl kill -s KILL ramswap@store1")
	p.awaitOutput(p.node, sysctls, fmt.Sprintf("%d 10 33 15000", 6000+reserve))

	ballast := p.stallShortOfMemory()
	p.node.Run("sysctl -q vm.swappiness=44 vm.watermark_scale_factor=20")
	p.awaitOutput(p.node, sysctls, "4096 1 0 0")
	p.node.PlugCable()
	p.node.AwaitState("store1", "active")
	p.awaitOutput(p.node, sysctls, fmt.Sprintf("%d 20 44 15000", 6000+reserve))
	ballast.Stop()
	expect(t, p.node, "ramswap-client down >/dev/null; "+sysctls, 0, "6000 20 44 15000$")
}

func (p pair) outageWithOtherSwap(t *testing.T) {
	p.node.Run("fallocate -l 300M /swap; chmod 600 /swap; mkswap -q /swap; swapon -p 32767 /swap")
	ballast := p.ballast(48)
	large, limited := p.node.Start(rig.Load{MiB: 20, MoreMiB: 64}), p.node.Start(rig.Load{MiB: 30, MoreMiB: 16, LimitMiB: 24})
	for _, witness := range []*rig.Witness{ballast, large, limited} {
		witness.AwaitFilled(0)
	}
	p.node.PullCable()
	p.Sleep(12 * time.Second)
	p.node.LogInAgain()
	p.node.AwaitState("store1", "stalled")
	nothingHeld := func() {
		if status := p.node.ClientStatus(); len(status.Held) > 0 || status.ReserveReleased {
			t.Fatalf("nothing may be held: %+v\n%s", status, p.node.Run("cat /proc/swaps"))
		}
	}
	nothingHeld()
	p.node.Grow(large, limited)
	large.AwaitFilled(0)
	limited.AwaitFilled(0)
	nothingHeld()
	t.Log(p.node.Run("cat /proc/swaps"))
	p.node.PlugCable()
	p.node.AwaitState("store1", "active")
	p.requireNoKill(t)
}

func (p pair) outageWithFullRun(t *testing.T) {
	witness := p.filled(rig.Load{MiB: 20, MoreMiB: 24, LimitMiB: 32})
	// The loop takes each page that another program frees.
	p.node.Run(`mount -o remount,size=$(($(df --output=used /run | tail -1) + 256))k /run
		systemd-run -q -u filler sh -c 'while :; do cat /dev/zero >>/run/filler 2>/dev/null; sleep 0.5; done'`)
	p.awaitOutput(p.node, "df --output=avail /run | tail -1", "0")
	p.node.PullCable()
	p.Sleep(12 * time.Second)
	p.node.Grow(witness)
	p.awaitHeld(t, witness)
	t.Log(expect(t, p.node, "ramswap-client status", 1, "stalled"))
	p.goOn(t, p.node, witness)
	witness.AwaitFilled(0)
	p.node.AwaitState("store1", "active")
	p.awaitOutput(p.node, "cat /sys/fs/cgroup/system.slice/"+witness.Unit()+"/memory.{max,high}", "33554432\nmax")
	p.requireNoKill(t)
}

func (p pair) outageUnderOomd(t *testing.T) {
	const frozen = "cat /sys/fs/cgroup/system.slice/systemd-oomd.service/cgroup.freeze"
	witness := p.filled(rig.Load{MiB: 8, MoreMiB: 24, Properties: []string{"MemoryHigh=24M", "Slice=watched.slice"}})
	// These are Debian's settings for each user's units.
	p.node.Run("systemctl start systemd-oomd; systemctl set-property --runtime watched.slice ManagedOOMMemoryPressure=kill ManagedOOMMemoryPressureLimit=50%")
	p.node.PullCable()
	p.node.AwaitState("store1", "stalled")
	p.node.Grow(witness)
	p.Sleep(42 * time.Second)
	p.requireNoKill(t)
	t.Log(expect(t, p.node, "cat /sys/fs/cgroup/watched.slice/memory.pressure", 0, `full avg10=[5-9]\d\.`))
	if held := p.node.ClientStatus().Held; len(held) > 0 {
		t.Errorf("%v are listed as held", held)
	}
	p.node.PlugCable()
	witness.AwaitFilled(0)
	p.awaitOutput(p.node, frozen, "0")
	expect(t, p.node, "sleep 3; systemctl is-active systemd-oomd "+witness.Unit(), 0, "^active\nactive$")
	p.requireNoKill(t)
}

func (p pair) loginWhileTheLastEnds(t *testing.T) {
	p.node.Run("systemd-run -q --user -p RemainAfterExit=yes -p 'ExecStop=/bin/sleep 15' true")
	p.ballast(48).AwaitFilled(0)
	p.node.LogInAgain()
	p.Sleep(10 * time.Second) // then logind stops the user's manager
	p.node.PullCable()
	p.Sleep(18 * time.Second)
	start := p.Now()
	p.node.Run("true")
	took := p.Since(start).Round(time.Second)
	status := p.node.ClientStatus()
	if t.Logf("the login took %s, with %v held", took, status.Held); took > 20*time.Second || !status.ReserveReleased {
		t.Errorf("it must be quick, in a hold: %+v", status)
	}
	expect(t, p.node, "journalctl -q -o cat -u user@0", 0, "Stopped user@0")
	p.node.PlugCable()
}

func (p pair) smallServicesGoOn(t *testing.T) {
	const tick = `sh -c 'while sleep 1; do echo "<3>%s ticks" >/dev/kmsg; done'`
	// The second is laid out as LXC does it, outside every unit.
	p.node.Run(fmt.Sprintf("systemd-run -q -u ticker "+tick+`
		cd /sys/fs/cgroup; mkdir -p lxc/100; echo +memory >lxc/cgroup.subtree_control
		(echo $BASHPID >lxc/100/cgroup.procs; setsid -f `+tick+` </dev/null &>/dev/null)`, "service", "container"))
	grower := p.filled(rig.Load{MiB: 1, MoreMiB: 32})
	p.awaitOutput(p.node, "systemctl service-watchdogs", "yes")
	calm := p.node.Run(rescued)
	ballast := p.stallShortOfMemory()
	if held := p.node.ClientStatus().Held; !slices.Equal(held, []string{ballast.Unit()}) {
		t.Fatalf("only the ballast may be held: %v", held)
	}
	before := len(p.node.Console())
	p.node.Grow(grower)
	p.awaitHeld(t, grower)
	later := p.node.Start(rig.Load{MiB: 24})
	p.awaitHeld(t, later)
	t.Log(p.node.Run("cd /sys/fs/cgroup/system.slice; grep '' witness*/memory.{current,high}; ramswap-client status || true"))
	for _, name := range []string{"service", "container"} {
		if ticks := strings.Count(p.node.Console()[before:], name+" ticks"); ticks < 2 {
			t.Errorf("the small %s ticked %d times during the hold", name, ticks)
		}
	}
	p.node.Run("systemctl kill -s KILL ramswap@store1")
	p.node.PlugCable()
	p.node.AwaitState("store1", "active")
	ballast.Stop()
	grower.AwaitFilled(0)
	later.AwaitFilled(0)
	p.awaitOutput(p.node, rescued, calm)
	p.requireNoKill(t)
}

// reclaimPastTheCipher looks for tasks that wait for dm-crypt's count of swap writes, which no release ends.
func (p pair) reclaimPastTheCipher(t *testing.T) {
	ballast, witness := p.ballast(64), p.node.Start(rig.Load{MiB: 40, MoreMiB: 72})
	ballast.AwaitFilled(0)
	witness.AwaitFilled(0)
	p.node.PullCable()
	p.node.Grow(witness)
	p.Sleep(25 * time.Second)
	p.node.LogInAgain()
	p.awaitHeld(t, witness)
	t.Log(p.node.Run("grep -E '^(MemFree|Writeback):' /proc/meminfo; cat /sys/module/dm_mod/parameters/swap_bios"))
	stuck := p.node.Run(`for stack in $(grep -ls swap_writepage /proc/[0-9]*/task/*/stack); do
		echo $(cat ${stack%stack}comm; cut -d' ' -f2 $stack | cut -d+ -f1); done`)
	if t.Log(stuck); strings.Contains(stuck, " down ") {
		t.Error("a task waits for the cipher until the link is back")
	}
	p.goOn(t, p.node, witness)
	ballast.Stop()
	witness.AwaitFilled(0)
	p.requireNoKill(t)
}

func (p pair) outageOfABoundJob(t *testing.T) {
	const bound = "AllowedMemoryNodes=1"
	free := p.number(`sync; echo 1 >/proc/sys/vm/drop_caches; sed -nE 's/.*MemFree: *([0-9]+).*/\1/p' /sys/devices/system/node/node1/meminfo`) >> 10
	// The node counts as short below about 40 MiB, and what is free there after the start varies by 20 MiB.
	ballast := p.node.Start(rig.Load{MiB: free - 96, Properties: []string{bound, "MemorySwapMax=0"}})
	job := p.node.Start(rig.Load{MiB: 20, MoreMiB: 88, Properties: []string{bound}})
	ballast.AwaitFilled(0)
	job.AwaitFilled(0)
	const showNode = `sed -n '/^Node 1, zone *Normal/,/protection/p' /proc/zoneinfo | grep -E 'pages free|  (boost|min|low|high) |nr_(anon|file)_pages'`
	before := p.node.Run(showNode)
	p.node.PullCable()
	p.node.AwaitState("store1", "stalled")
	released := p.node.ClientStatus().ReserveReleased
	p.node.LogInAgain() // the old login may be held
	if t.Logf("before the stall:\n%s\nand in it:\n%s", before, p.node.Run(showNode)); released {
		t.Fatal("memory was short before the job grew")
	}
	p.node.Grow(job)
	p.Sleep(8 * time.Second)
	p.node.LogInAgain()
	p.awaitHeld(t, job)
	t.Log(p.node.Run("grep -h MemFree /sys/devices/system/node/node*/meminfo; grep -E '^(MemAvailable|Writeback):' /proc/meminfo"))
	p.goOn(t, p.node, job)
	ballast.Stop()
	job.AwaitFilled(0)
	t.Log(job.RequireIntact(0))
	p.requireNoKill(t)
}

func (p pair) outageWithKeptMemory(t *testing.T) {
	// usable prints the MiB that are free beyond what each zone keeps from the kernel's ordinary allocations.
	const usable = `tr -d '(,)' </proc/zoneinfo | { sum=0; while read -r a b c d _; do case "$a $b" in
		"pages free") free=$c;; protection:*) sum=$((sum + (free > d ? free - d : 0)));; esac; done; echo $((sum / 256)); }`
	// DMA32 now keeps 80 MiB, as it does by default on a host with 20 GiB.
	p.node.Run("sysctl -q vm.lowmem_reserve_ratio='256 2 32 0 0'; dd if=/dev/zero of=/big bs=1M count=128 oflag=direct status=none")
	p.stallShortOfMemory()
	p.node.Run("cat /big >/dev/null; sleep 4")
	free := p.number(usable)
	if t.Logf("%d MiB are usable after a large read, with %s", free, p.node.Run("grep MemFree /proc/meminfo")); free < 16 {
		t.Error("page cache has eaten the reserve")
	}
	expect(t, p.node, "sysctl -n vm.watermark_boost_factor", 0, "^0$")
	p.node.PlugCable()
	p.node.AwaitState("store1", "active")
	p.awaitOutput(p.node, "sysctl -n vm.watermark_boost_factor", "15000")
	p.requireNoKill(t)
}
