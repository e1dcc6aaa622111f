//go:build lab

package lab

import (
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"ramswap/lab/internal/rig"
)

// pullWhileFilling starts a witness larger than the client's RAM, under no limit, and pulls the cable once it pages.
func (p pair) pullWhileFilling(t *testing.T, mib int, duringOutage func(*rig.Witness)) *rig.Witness {
	const outage = 40 * time.Second
	p.lend("800MiB")
	witness := p.node.StartWitness(mib, 0)
	witness.AwaitFilled(p.node.MemoryMiB)
	p.node.PullCable()
	pulled := time.Now()
	time.Sleep(outage / 2)
	stuckAt := witness.FilledMiB()
	duringOutage(witness)
	time.Sleep(time.Until(pulled.Add(outage)))
	if filled := witness.FilledMiB(); filled != stuckAt || filled == mib {
		t.Fatalf("memory did not run out: the witness went from %d to %d MiB", stuckAt, filled)
	}
	p.node.PlugCable()
	t.Logf("the cable was out for %s, with the witness at %d MiB", time.Since(pulled).Round(time.Second), stuckAt)
	return witness
}

func TestOutageWithNoFreeMemory(t *testing.T) {
	inBothPairings(t, func(t *testing.T, releases pairing) {
		p := boot(t, releases)
		witness := p.pullWhileFilling(t, 2*nodeMiB, func(witness *rig.Witness) {
			p.node.LogInAgain()
			expect(t, p.node, "ip -brief address show eth1", 0, "DOWN .*192.0.2.2")
			status := p.node.ClientStatus()
			t.Logf("held: %v", status.Held)
			if status.Swaps[0].State != "stalled" || !slices.Contains(status.Held, witness.Unit()) {
				t.Errorf("during the outage: %+v", status)
			}
		})
		plugged := time.Now()
		witness.AwaitFilled(witness.FilledMiB() + 32)
		t.Logf("the witness had filled more %s after the cable was back", time.Since(plugged).Round(time.Second))
		witness.AwaitFilled(0)
		t.Log(witness.RequireIntact(nodeMiB))
		if status := p.node.ClientStatus(); !status.Healthy || len(status.Held) > 0 || status.Swaps[0].LastLoss != nil {
			t.Errorf("afterwards: %+v", status)
		}
		t.Log(p.node.Run("journalctl -u ramswap@store1 -o short-monotonic --no-hostname"))
		expect(t, p.node, "grep VmSwap /proc/1/status; journalctl -k -o cat | grep -c 'Out of memory' || true", 0, `\s0 kB\n0$`)
	})
}

// A real client has several channels, huge pages, and watermarks that lie further apart than the reserve is large.
func TestOutageOnALargerHost(t *testing.T) {
	p := pair{Lab: rig.New(t)}
	p.store = p.Add(rig.Spec{Name: "store1", Release: rig.Debian12, MemoryMiB: 1536})
	p.node = p.Add(rig.Spec{Name: "node1", Release: rig.Debian13, MemoryMiB: 768, CPUs: 2})
	// kswapd now starts about 50 MiB above the minimum, as it does by default with 48 GiB of RAM.
	p.node.Run("sysctl vm.watermark_scale_factor=700")
	witness := p.pullWhileFilling(t, 928, func(*rig.Witness) {})
	witness.AwaitFilled(0)
	t.Log(p.node.Run("journalctl -u ramswap@store1 -o short-monotonic --no-hostname"))
	expect(t, p.node, "ramswap-client status; sysctl vm.watermark_scale_factor", 0, "rescue reserve: 34 MiB\n", "= 700")
}

// The same outage must freeze a client that has no rescue, or the tests above would prove nothing.
func TestOutageFreezesWithoutRescue(t *testing.T) {
	p := boot(t, pairing{rig.Debian13, rig.Debian12})
	p.node.MayCrash = true
	p.node.Put(p.Build("cmd/ramswap-client", "sabotage_norescue"), "/usr/sbin/ramswap-client")
	witness := p.pullWhileFilling(t, 2*nodeMiB, func(*rig.Witness) {})
	stuckAt := witness.FilledMiB()
	time.Sleep(90 * time.Second)
	if filled := witness.FilledMiB(); filled != stuckAt {
		t.Fatalf("the witness went on from %d to %d MiB", stuckAt, filled)
	}
	// The caller is the reconnect timer or, if the connection died silently, the SCSI error handler.
	deadlock := regexp.MustCompile(`(?s)(blk_mq_get_tag|mempool_alloc).*swap_writepage.*try_to_free_pages.*srp_reconnect_rport.*`)
	for task := range strings.SplitSeq(p.node.BlockedTasks(), "task:") {
		if stack := deadlock.FindString(task); stack != "" {
			t.Log(regexp.MustCompile(`(?m)^\[.*?\]|\+0x.*\s*`).ReplaceAllString(stack, ""))
			return
		}
	}
	t.Error("no task has the stack of the reconnect deadlock")
}

// With a fixed LUN and no stamps the reset of TestMainJob must corrupt memory, or that test would prove nothing.
func TestResetCorruptsWithFixedLUN(t *testing.T) {
	inBothPairings(t, func(t *testing.T, releases pairing) {
		p := boot(t, releases)
		p.node.MayCrash = true
		p.store.Put(p.Build("cmd/ramswap-target", "sabotage_fixedlun"), "/usr/sbin/ramswap-target")
		p.node.Put(p.Build("cmd/ramswap-client", "sabotage_fixedlun"), "/usr/sbin/ramswap-client")
		p.store.Run("systemctl restart ramswap-target")
		p.lend("128MiB")
		_, found := p.readAcrossReset()
		if t.Log(found); found.Wrong == 0 {
			t.Error("the witness read no wrong bytes")
		}
	})
}

func TestShutdownEndsWithTheTargetGone(t *testing.T) {
	p := boot(t, pairing{rig.Debian12, rig.Debian13})
	p.lend("128MiB")
	// These pages outlast every service, so swapoff itself meets the dead link.
	p.node.Run("systemd-run -q --wait -p MemoryMax=32M dd if=/dev/urandom of=/dev/shm/filler bs=1M count=48 status=none")
	p.node.PullCable()
	p.node.AwaitState("store1", "stalled")
	expect(t, p.node, "ramswap-client down", 1, "store1 stays on: the target does not answer")
	took := p.node.PowerOff()
	if t.Logf("the client powered off in %s", took.Round(time.Second)); took > 90*time.Second {
		t.Error("something ran into systemd's timeout")
	}
	// The key that it could not take back must not keep it out.
	p.node.PowerOn()
	p.node.AwaitState("store1", "active")
	t.Log(expect(t, p.node, "journalctl -b -1 -u ramswap@store1 -o short-monotonic --no-hostname", 0, "(?s)lost: this host is shutting down.*swapoff: "))
}
