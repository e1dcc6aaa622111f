//go:build lab

package lab

import (
	"encoding/json"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"ramswap/internal/client/top"
)

const cpuLatency = "cat /sys/devices/system/cpu/cpu0/power/pm_qos_resume_latency_us"

func (p pair) whoIsInSwap(t *testing.T) {
	p.Sleep(6 * time.Second)
	p.awaitOutput(p.store, cpuLatency, "0")
	witness := p.filled(thrashing)
	p.awaitOutput(p.store, cpuLatency, "11")

	// The cgroup's own counts are read around top, whose start and end make that a little longer than its interval.
	counts := fmt.Sprintf(`(cd %s; echo $EPOCHREALTIME $(sed -sn 's/^pgmajfault //p; s/^some.*total=//p' memory.stat {memory,io}.pressure))`, groupOf(witness))
	lines := strings.Split(p.node.Run(counts+"; setpriv --reuid=nobody ramswap-client top --json --interval 20 | tr -d '\\n'; echo; "+counts), "\n")
	var from, to struct{ time, faults, memory, io float64 }
	var sample top.Sample
	_, badFrom := fmt.Sscan(lines[0], &from.time, &from.faults, &from.memory, &from.io)
	_, badTo := fmt.Sscan(lines[2], &to.time, &to.faults, &to.memory, &to.io)
	if badFrom != nil || badTo != nil || json.Unmarshal([]byte(lines[1]), &sample) != nil || sample.Units[0].Name != witness.Unit() {
		t.Fatalf("got %s", lines)
	}
	agree := func(what string, got, want, tolerance float64) {
		if t.Logf("%s: top has %.4g, and the cgroup %.4g", what, got, want); want == 0 || math.Abs(got-want) > tolerance*want {
			t.Error("they must agree")
		}
	}
	elapsed := to.time - from.time
	agree("faults a second", sample.Units[0].FaultsPerSecond, (to.faults-from.faults)/elapsed, 0.2)
	agree("stalled share", *sample.Units[0].StalledShare, max(to.memory-from.memory, to.io-from.io)/1e6/elapsed, 0.2)
	if sample.Units[0].Fits || sample.Fits {
		t.Error("the witness is over its limit, and cannot fit")
	}
	const onTerminal = `rm -f /tmp/screen; { until grep -qs '▁█' /tmp/screen; do sleep 1; done; printf '\3'; } |
		TERM=xterm script -qefc 'exec ramswap-client top' /tmp/screen`
	shows(t, p.node, onTerminal, `\x1b\[H`, "█ [\\d.]+ MiB .* no +"+witness.Unit())

	// Once the witness is frozen the sizes stand still.
	p.node.Run("systemctl freeze " + witness.Unit() + "; echo max >" + groupOf(witness) + "/memory.max")
	p.Sleep(3 * time.Second)
	t.Log(shows(t, p.node, "ramswap-client top", `^[^\x1b▁]*$`, "which would fit", `MiB +0 +0.0% +yes +`+witness.Unit()))
	metrics, unit := p.scrape(t, p.node, "ramswap-client metrics"), fmt.Sprintf(`{unit="%s"}`, witness.Unit())
	if json.Unmarshal([]byte(p.node.Run("ramswap-client top --json --interval 1")), &sample) != nil {
		t.Fatal("top printed no JSON")
	}
	swapped := float64(p.swappedBy(witness))
	agree("swap", float64(sample.Units[0].SwapBytes), swapped, 0)
	agree("swap in the metrics", float64(metrics["client_unit_swap_bytes"+unit]), swapped, 0)
	agree("memory", float64(sample.Units[0].MemoryBytes), float64(p.number("cat "+groupOf(witness)+"/memory.current")), 0.02)
	t.Log(shows(t, p.node, "ramswap-client metrics | grep -E 'fault|read_sec|stall'", `swap_fault_seconds_mean{swap="store1"} 0\.\d*[1-9]`))

	swap := p.node.ClientStatus().Swaps[0]
	p.Await("the target to know what is in use", time.Minute, func() bool {
		p.Sleep(2 * time.Second)
		used := p.store.TargetClient("node1").UsedBytes
		return used != nil && *used >= swap.UsedBytes && *used <= swap.UsedBytes+swap.SizeBytes/100+1<<20
	})
	t.Log(shows(t, p.store, "ramswap-target status", `USED\n.* MiB\n`))
	p.awaitOutput(p.store, cpuLatency, "0")
	p.node.Run("systemctl thaw " + witness.Unit())
	intact(t, witness)

	// A service that is killed leaves no bound behind.
	p.filled(thrashing)
	p.awaitOutput(p.store, cpuLatency, "11")
	expect(t, p.store, "systemctl kill -s KILL ramswap-target; systemctl stop ramswap-target; "+cpuLatency, 0, "^0$")
}

func (p pair) doctorOnSpeed(t *testing.T) {
	expect(t, p.store, "ramswap-target doctor", 0, "eth1 has an MTU of 2200, so each page takes 2 packets")
	p.node.Run("dd if=/dev/zero of=/swapfile bs=1M count=1 status=none; chmod 600 /swapfile; mkswap -q /swapfile; swapon /swapfile")
	expect(t, p.node, "ramswap-client doctor", 0, "eth1 has an MTU of 2200", "/swapfile is on a spinning disk")
	p.node.Run("swapoff /swapfile")
	p.resize(12)
	p.pagesInSwap()
	expect(t, p.node, "ramswap-client doctor", 0, `swap is \d+% full`)
}
