//go:build lab

package lab

import (
	"testing"
	"time"

	"ramswap/lab/internal/rig"
)

func (p pair) ownersLog(t *testing.T) {
	t.Log(p.node.Run("journalctl -u ramswap@store1 -o short-monotonic --no-hostname"))
}

func (p pair) bounceUnderPressure(t *testing.T) {
	same, ballast := p.sameSwap(t), p.ballast(40)
	ballast.AwaitFilled(0)
	witness := p.filled(rig.Load{MiB: 72, Thrash: true})
	p.node.Run("systemd-run -q -u bounce -p MemorySwapMax=0 sh -c 'ip link set eth1 down; sleep 12; ip link set eth1 up'")
	p.Sleep(12 * time.Second)
	up, stuckAt := p.Now(), witness.Pulses()
	p.Await("the witness to go on", 90*time.Second, func() bool { return witness.Pulses() > stuckAt+1 })
	t.Logf("paging went on %s after the interface was up", p.Since(up).Round(time.Second))
	ballast.Stop()
	t.Log(witness.RequireIntact(pagedMiB))
	same()
	p.ownersLog(t)
}

func (p pair) deviceRemovedAndAdded(t *testing.T) {
	witness, same := p.pagesInSwap(), p.sameSwap(t)
	p.node.Run("rdma link delete rxe_eth1")
	p.node.AwaitState("store1", "stalled")
	witness.StartCheck()
	p.node.Run("systemctl restart ramswap@store1; sleep 2; rdma link add rxe_eth1 type rxe netdev eth1")
	if found := witness.AwaitCheck(); found.Intact != witness.Pages() {
		t.Fatal(found)
	}
	same()
	p.ownersLog(t)
	p.node.Run("ramswap-client down")
	expect(t, p.node, sessionsAndMaps, 0, "^$")
}

func (p pair) portReturnsToOtherPages(t *testing.T) {
	p.store.Snapshot()
	witness := p.pagesInSwap()
	p.node.Run("rdma link delete rxe_eth1")
	p.store.Rollback()
	p.node.Run("rdma link add rxe_eth1 type rxe netdev eth1")
	p.neverWrong(t, witness)
}
