//go:build lab

package lab

import (
	"regexp"
	"strings"
	"testing"
	"time"

	"ramswap/lab/internal/rig"
)

// freezesWithoutRescue is a control: if the same outage did not freeze a client with no rescue, the others would prove nothing.
func (p pair) freezesWithoutRescue(t *testing.T) {
	p.node.MayCrash = true
	p.node.Run("ramswap-client down; systemctl stop ramswap@store1")
	p.node.Put(p.Build("cmd/ramswap-client", "sabotage_norescue"), "/usr/sbin/ramswap-client")
	p.node.Run("ramswap-client up")
	// The deadlock is a race: now and then the reconnect gets its memory without writing a page to swap.
	const mostOutages = 3
	for outage := 1; !p.staysStuckAfterOutage(t); outage++ {
		if outage == mostOutages {
			t.Fatalf("the client came through %d outages", outage)
		}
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

// staysStuckAfterOutage leaves a client that came through ready for another outage.
func (p pair) staysStuckAfterOutage(t *testing.T) bool {
	ballast, witness := p.pullWhileFilling(t, func(*rig.Witness) {})
	stuckAt := witness.FilledMiB()
	p.Sleep(time.Minute)
	if witness.FilledMiB() == stuckAt {
		return true
	}
	t.Logf("the witness went on from %d to %d MiB", stuckAt, witness.FilledMiB())
	ballast.Stop()
	witness.Stop()
	return false
}

// corruptsWithFixedLUN is a control: if the target's reset did not corrupt memory with a fixed LUN and no stamps, the main job would prove nothing.
func (p pair) corruptsWithFixedLUN(t *testing.T) {
	p.node.MayCrash = true
	p.unlend()
	p.store.Put(p.Build("cmd/ramswap-target", "sabotage_fixedlun"), "/usr/sbin/ramswap-target")
	p.node.Put(p.Build("cmd/ramswap-client", "sabotage_fixedlun"), "/usr/sbin/ramswap-client")
	p.store.Run("systemctl restart ramswap-target")
	p.lend(64, false)
	_, found := p.readAcrossReset()
	if t.Log(found); found.Wrong == 0 {
		t.Error("the witness read no wrong bytes")
	}
}
