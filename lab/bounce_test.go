//go:build lab

package lab

import (
	"testing"
	"time"

	"ramswap/internal/plumbing/report"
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
	p.snapshotTheTarget()
	witness := p.pagesInSwap()
	p.node.Run("rdma link delete rxe_eth1")
	p.store.Rollback()
	p.node.Run("rdma link add rxe_eth1 type rxe netdev eth1")
	p.neverWrong(t, witness)
}

// sendWhileDown takes a guest's interface down while someone else's login is being sent again and again.
// Linux 6.1 then shows the port's QP1 as ready, though it receives nothing.
func sendWhileDown(g *rig.Guest) {
	g.Run(`modprobe ib_srp; ip neighbour replace 192.0.2.99 lladdr 02:00:00:00:00:99 dev eth1
		echo id_ext=1,ioc_guid=1,dest=192.0.2.99:5555 >/sys/class/infiniband_srp/srp-rxe_eth1-1/add_target &
		sleep 3; ip link set eth1 down; wait; sleep 3; ip link set eth1 up`)
}

func (p pair) clientsPortGoesDeaf(t *testing.T) {
	const remade = "journalctl -u ramswap@store1 | grep -c 'was made anew'"
	witness, same := p.pagesInSwap(), p.sameSwap(t)
	sendWhileDown(p.node)
	p.awaitRead(t)
	same()
	intact(t, witness)
	expect(t, p.node, remade, 0, "^1$")
	expect(t, p.node, "ramswap-client doctor", 0)

	p.node.Run("ramswap-client down")
	sendWhileDown(p.node)
	p.awaitOutput(p.node, "ip -4 address show eth1 | grep -c 192.0.2 || true", "1")
	expect(t, p.node, "rdma resource show qp", 0, "GSI state RTS")
	first(t, p.node, report.Error, "port-broken", "QP1.*eth1")
	expect(t, p.node, "(ramswap-client doctor & ramswap-client doctor & wait) | grep -c 'QP1 broke'", 0, "^2$")
	p.node.Run("ramswap-client up")
	expect(t, p.node, remade, 0, "^2$")
}

func (p pair) targetsPortGoesDeaf(t *testing.T) {
	witness, same := p.pagesInSwap(), p.sameSwap(t)
	sendWhileDown(p.store)
	p.awaitRead(t)
	same()
	intact(t, witness)
	expect(t, p.store, "journalctl -u ramswap-target | grep -c 'made the Soft-RoCE port of eth1 anew'", 0, "^1$")
}
