//go:build lab

package lab

import (
	"testing"
	"time"
)

// pullBriefly shows that an outage only pauses.
func (p pair) pullBriefly() {
	p.T.Helper()
	p.node.PullCable()
	p.node.AwaitState("store1", "stalled")
	p.Sleep(5 * time.Second)
	p.node.PlugCable()
	if swap := p.node.AwaitState("store1", "active"); swap.LastLoss != nil {
		p.T.Fatalf("lost %+v", swap.LastLoss)
	}
}

func (p pair) mapRenamedAndHidden(t *testing.T) {
	witness := p.pagesInSwap()
	p.node.Run("dmsetup rename ramswap-store1 other; sleep 3; systemctl restart ramswap@store1; sleep 3")
	expect(t, p.node, "ramswap-client status --json", 0, `"device": "/dev/mapper/other"`)
	p.node.Run("mount -t tmpfs none /sys/block/dm-0/dm; sleep 5; umount /sys/block/dm-0/dm")
	p.pullBriefly()
	intact(t, witness)
	expect(t, p.node, "ramswap-client down >/dev/null 2>&1; "+sessionsAndMaps, 0, "^$")
}

func (p pair) strayMarks(t *testing.T) {
	witness, same := p.pagesInSwap(), p.sameSwap(t)
	p.node.Run("cd /run/ramswap/client; touch store1.force _shutdown; echo junk >store1.stamp; systemctl restart ramswap@store1; sleep 3")
	p.pullBriefly()
	same()
	intact(t, witness)
}

func (p pair) forcedDownTells(t *testing.T) {
	witness := p.pagesOverTheirLimit()
	t.Log(expect(t, p.node, "ramswap-client down --force", 0, `store1: lost \d.* MiB`, "had pages in swap: .*"+witness.Unit()))
	witness.LiftLimit()
	lost(t, witness)
}

func (p pair) lossOutlastsRemove(t *testing.T) {
	witness := p.pagesOverTheirLimit()
	p.node.Run("ramswap-client remove store1 --force")
	t.Log(expect(t, p.node, "ramswap-client status; ramswap-client metrics | grep ^ramswap_client_swap_last_loss_bytes", 0,
		`store1 \(removed\): lost \d.* MiB`, witness.Unit(), `swap="store1"`))
}
