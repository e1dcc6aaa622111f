//go:build lab

package lab

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"ramswap/lab/internal/rig"
)

const (
	shortOutage = 30 * time.Second
	longOutage  = 15 * time.Minute
	// goOnWithin is the promise, from the link's return.
	goOnWithin = 15 * time.Second
)

// rescued prints all that a rescue changes.
const rescued = `cat /proc/sys/vm/{min_free_kbytes,watermark_scale_factor,swappiness}; systemctl service-watchdogs
	cd /sys/fs/cgroup; grep -rlx 1 --include=cgroup.freeze . || true; grep -r '^[0-9]' --include=memory.max --include=memory.high . || true`

// workload is several units with more to allocate than the client has free.
type workload struct {
	pair
	ballast, limited *rig.Witness
	witnesses        []*rig.Witness
	log, calm        string
}

func (p pair) startWorkload() workload {
	w := workload{pair: p, log: logSince(p.node), ballast: p.ballast(112)}
	w.limited = p.node.Start(rig.Load{MiB: 26, MoreMiB: 8, LimitMiB: 24})
	w.witnesses = []*rig.Witness{
		p.node.Start(rig.Load{MiB: 8, MoreMiB: 64, Properties: []string{"WatchdogSec=20"}}),
		p.node.Start(rig.Load{MiB: 8, MoreMiB: 64, InSession: true}),
		w.limited,
	}
	for _, witness := range append(w.witnesses, w.ballast) {
		witness.AwaitFilled(0)
	}
	p.awaitOutput(p.node, "systemctl service-watchdogs", "yes")
	w.calm = p.node.Run(rescued)
	return w
}

// awaitHold logs in afresh, as the earlier login is held too.
func (w workload) awaitHold(t *testing.T) {
	w.Sleep(14 * time.Second)
	w.node.LogInAgain()
	w.Await("the hold", time.Minute, func() bool { return w.node.ClientStatus().ReserveReleased })
	status := w.node.ClientStatus()
	for _, witness := range w.witnesses {
		if status.Swaps[0].State != "stalled" || !slices.Contains(status.Held, witness.Unit()) {
			t.Fatalf("%s must be held: %+v", witness.Unit(), status)
		}
	}
}

// plugIn returns once the link is back, which on InfiniBand takes a sweep of the subnet manager.
func (p pair) plugIn(cable *rig.Guest) {
	p.T.Helper()
	if cable.PlugCable(); p.onInfiniBand() {
		p.Await("the subnet manager's sweep", time.Minute, cable.Ports[0].Active)
	}
}

// goOn plugs a cable in, and times how long the slowest witness takes to get another MiB done.
func (p pair) goOn(t *testing.T, cable *rig.Guest, witnesses ...*rig.Witness) {
	t.Helper()
	var stuckAt []int
	for _, witness := range witnesses {
		stuckAt = append(stuckAt, witness.Pulses())
	}
	p.plugIn(cable)
	plugged := p.Now()
	for i, witness := range witnesses {
		p.Await(witness.Unit()+" to go on", 2*time.Minute, func() bool { return witness.Pulses() > stuckAt[i] })
	}
	took := p.Since(plugged).Round(time.Second)
	if t.Logf("all went on %s after the cable was back", took); took > goOnWithin {
		t.Errorf("that is over %s", goOnWithin)
	}
}

func (w workload) finish(t *testing.T, cable *rig.Guest) {
	w.goOn(t, cable, w.witnesses...)
	w.awaitMore(w.witnesses[0])
	w.ballast.Stop()
	for _, witness := range w.witnesses {
		witness.AwaitFilled(0)
	}
	w.awaitOutput(w.node, rescued, w.calm)
	for _, witness := range w.witnesses {
		if witness == w.limited {
			witness.LiftLimit()
		}
		witness.RequireIntact(0)
		witness.Stop()
	}
	t.Log(w.node.Run(w.log + " -u ramswap@store1 -o short-monotonic --no-hostname"))
	expect(t, w.node, w.log+" | grep -iE 'oom-kill|out of memory|Watchdog timeout .limit|result .watchdog' | grep -v Ignoring || true", 0, "^$")
}

func (p pair) clientsCable(t *testing.T)     { p.outageUnderLoad(t, p.node, shortOutage) }
func (p pair) targetsCable(t *testing.T)     { p.outageUnderLoad(t, p.store, shortOutage) }
func (p pair) clientsCableLong(t *testing.T) { p.outageUnderLoad(t, p.node, longOutage) }
func (p pair) targetsCableLong(t *testing.T) { p.outageUnderLoad(t, p.store, longOutage) }

func (p pair) outageUnderLoad(t *testing.T, cable *rig.Guest, outage time.Duration) {
	w, same := p.startWorkload(), p.sameSwap(t)
	cable.PullCable()
	pulled := p.Now()
	p.node.Grow(w.witnesses...)
	w.awaitHold(t)
	t.Log("the hold is in place")
	p.SleepUntil(pulled.Add(outage))
	t.Logf("the cable was out for %s", p.Since(pulled).Round(time.Second))
	w.finish(t, cable)
	same()
}

func (p pair) outageWithoutOwner(t *testing.T) {
	w := p.startWorkload()
	p.node.PullCable()
	pulled := p.Now()
	p.node.Grow(w.witnesses...)
	w.awaitHold(t)
	old := p.node.Run("pid=$(pgrep -f '^/usr/sbin/ramswap-client hook own'); kill -KILL $pid; echo $pid")
	p.awaitOutput(p.node, fmt.Sprintf(`grep -cE '"pid":(0|%s),' /run/ramswap/client/store1.json`, old), "0")
	p.SleepUntil(pulled.Add(shortOutage))
	w.finish(t, p.node)
}

func (p pair) outageAtEase(t *testing.T) {
	p.node.LogInAgain() // the old login may have pages in swap
	witness := p.pagesInSwap()
	busy := p.filled(rig.Load{MiB: 8, LimitMiB: 64, Thrash: true, Properties: []string{"CPUQuota=20%"}})
	const watermarks = "cat /proc/sys/vm/{min_free_kbytes,watermark_scale_factor,swappiness}"
	before := p.node.Run(watermarks)
	p.node.PullCable()
	p.node.AwaitState("store1", "stalled")
	for start := p.Now(); p.Since(start) < shortOutage; p.Sleep(5 * time.Second) {
		pulses := busy.Pulses()
		p.Await("a program that needs no swap to go on", goOnWithin, func() bool { return busy.Pulses() > pulses })
		if status := p.node.ClientStatus(); len(status.Held) > 0 || status.ReserveReleased || p.node.Run(watermarks) != before {
			t.Fatalf("nothing may be held: %+v", status)
		}
	}
	busy.Stop()
	p.node.PlugCable()
	intact(t, witness)
}

func (p pair) outageWithOneLimit(t *testing.T) {
	p.node.LogInAgain() // the old login may have pages in swap
	// One is at its limit when the cable goes, and the other reaches it during the stall.
	early, late := p.node.Start(rig.Load{MiB: 28, MoreMiB: 12, LimitMiB: 24}), p.node.Start(rig.Load{MiB: 4, MoreMiB: 40, LimitMiB: 32})
	early.AwaitFilled(0)
	late.AwaitFilled(0)
	p.awaitOutput(p.node, "systemctl service-watchdogs", "yes")
	calm := p.node.Run(rescued)
	p.store.PullCable()
	p.node.Grow(early)
	p.node.AwaitState("store1", "stalled")
	p.node.Grow(late)
	p.Sleep(shortOutage - 10*time.Second)
	status := p.node.ClientStatus()
	if want := []string{early.Unit(), late.Unit()}; !slices.Equal(status.Held, slices.Sorted(slices.Values(want))) || status.ReserveReleased {
		t.Errorf("only %v may be held: %+v", want, status)
	}
	t.Log(expect(t, p.node, "ramswap-client status", 1, "stalled", "held: witness"))
	p.goOn(t, p.store, early, late)
	early.AwaitFilled(0)
	late.AwaitFilled(0)
	p.awaitOutput(p.node, rescued, calm)
	for _, witness := range []*rig.Witness{early, late} {
		witness.LiftLimit()
		intact(t, witness)
	}
}

func (p pair) giveUp(t *testing.T) {
	p.node.Run(`echo 'give_up_after = "20s"' >/etc/ramswap/client.toml; ramswap-client apply`)
	witness, log := p.pagesInSwap(), logSince(p.node)
	p.node.PullCable()
	if loss := p.awaitLoss(t, "waiting", witness); loss.Cause != "abandoned" {
		t.Errorf("lost %+v", loss)
	}
	t.Log(expect(t, p.node, log+" -u ramswap@store1", 0, "within give_up_after", "these units had pages in swap: .*"+witness.Unit()))
	lost(t, witness)
	p.node.PlugCable()
	// A change in the midst of the next login must count too.
	p.node.Run("until compgen -G '/sys/class/srp_remote_ports/*'; do sleep 0.1; done; rm /etc/ramswap/client.toml; ramswap-client apply")
	p.node.AwaitState("store1", "active")
	p.awaitOutput(p.node, `grep -o '"give_up_after":[0-9]*' /run/ramswap/client/store1.json`, `"give_up_after":0`)
	intact(t, p.pagesInSwap())
}

// pullsWithAnIdleChannel leaves a finished send unseen on one channel, which a reconnect with the cable out turns
// into a kernel BUG. It takes the first buffer of a connection, so the first pull is there to get a new one.
func (p pair) pullsWithAnIdleChannel(t *testing.T) {
	const pin = "taskset -a -p %d $(systemctl show -P MainPID ramswap@store1)"
	const limits = "cat /sys/class/scsi_disk/*/device/{queue_depth,timeout}"
	same, before := p.sameSwap(t), expect(t, p.node, limits, 0, "^15\n30$") // one less than a channel's requests
	p.node.Run(fmt.Sprintf(pin, 1))
	for _, cable := range []*rig.Guest{p.node, p.node, p.store} {
		p.node.Run("taskset 2 dd if=/dev/mapper/ramswap-store1 of=/dev/null bs=4096 count=1 iflag=direct")
		cable.PullCable()
		p.node.AwaitState("store1", "stalled")
		p.Sleep(35 * time.Second) // past the SCSI timeout
		cable.PlugCable()
		p.node.AwaitState("store1", "active")
	}
	p.node.Run(fmt.Sprintf(pin, 3))
	expect(t, p.node, limits, 0, "^"+before+"$")
	same()
	intact(t, p.pagesInSwap())
}

// pullAfterAShortStall meets the same BUG if the disk sends all its requests at once, so that a sweep has none to send.
func (p pair) pullAfterAShortStall(t *testing.T) {
	same := p.sameSwap(t)
	p.node.SlowLink(16)
	// The read waits until the owner has found the queue paused, and resumed it.
	p.node.Run(`dmsetup message ramswap-store1 0 fail_path /dev/sda
		dd if=/dev/mapper/ramswap-store1 of=/dev/null bs=4096 count=1 iflag=direct`)
	witness := p.node.StartWitness(48, 24)
	p.node.Run("until read -r _ writes </sys/block/sda/inflight; ((writes >= 7)); do sleep 0.1; done; sleep 0.5")
	p.node.PullCable()
	sent := p.number("read -r reads writes </sys/block/sda/inflight; echo $((reads + writes))")
	if t.Logf("%d requests were at the target", sent); sent > 8 {
		t.Error("that is more than the disk's depth")
	}
	p.node.AwaitState("store1", "stalled")
	p.awaitOutput(p.node, "xargs </sys/block/sda/inflight", "0 0")
	p.node.SlowLink(0)
	p.node.PlugCable()
	witness.AwaitFilled(0)
	witness.LiftLimit()
	intact(t, witness)
	same()
}

func (p pair) fivePulls(t *testing.T)   { p.randomPulls(t, 5) }
func (p pair) twentyPulls(t *testing.T) { p.randomPulls(t, 20) }

func (p pair) randomPulls(t *testing.T, pulls int) {
	other := p.addClient()
	other.Run(other.Init("ramswap-client"))
	p.store.Run("ramswap-target add node2 " + p.port("node2") + " 64MiB; ramswap-target client-config node2 | ssh node2 ramswap-client add -")
	expect(t, p.node, "cat /sys/class/srp_host/*/device/scsi_host/*/ch_count", 0, "^2$")
	neighbour := other.Start(overLimit)
	neighbour.AwaitFilled(0)

	same := p.sameSwap(t)
	ballast, witness := p.exhaust()
	random, slowest := rand.New(rand.NewPCG(7277, 8)), time.Duration(0)
	for pull := 1; pull <= pulls; pull++ {
		p.Sleep(time.Duration(random.Int64N(int64(6 * time.Second))))
		outage := time.Duration(random.Int64N(int64(20 * time.Second)))
		p.node.PullCable()
		if pull%5 == 0 {
			neighbour.StartCheck()
		}
		p.Sleep(outage)
		p.node.PlugCable()
		// The first pulse could be for pages that it had at hand.
		plugged, stuckAt := p.Now(), witness.Pulses()
		p.Await("the witness to go on", 3*time.Minute, func() bool { return witness.Pulses() > stuckAt+1 })
		took := p.Since(plugged).Round(time.Second)
		t.Logf("pull %d: out for %s, and paging again after %s", pull, outage.Round(time.Second), took)
		if slowest = max(slowest, took); pull%5 == 0 && neighbour.AwaitCheck().Intact != neighbour.Pages() {
			t.Fatal("the second client lost pages")
		}
	}
	t.Logf("the slowest return took %s, and the error handler reconnected %s times", slowest,
		p.node.Run("journalctl -k -o cat | grep -c 'reset_host called' || true"))
	ballast.Stop()
	t.Log(witness.RequireIntact(pagedMiB))
	same()
	neighbour.LiftLimit()
	intact(t, neighbour)
	expect(t, other, "journalctl -o cat -u ramswap@store1 | grep -c ^stalled || true", 0, "^0$")
	expect(t, p.node, "journalctl -k -o cat | grep -c 'Out of memory' || true", 0, "^0$")
}
