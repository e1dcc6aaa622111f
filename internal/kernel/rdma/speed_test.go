package rdma

import (
	"fmt"
	"testing"

	"ramswap/internal/plumbing/testkit"
)

func TestRatesAllowForTheLineCode(t *testing.T) {
	for rate, want := range map[string]string{
		"40 Gb/sec (4X QDR)": "4.00 4", "56 Gb/sec (4X FDR)": "6.79 4", "40 Gb/sec (4X FDR10)": "5.00 4", "2.5 Gb/sec (1X SDR)": "0.25 1",
		"100 Gb/sec (2X HDR)": "12.50 2", "": "0.00 0",
	} {
		sys := testkit.Tree(t, testkit.InfiniBandPort("mlx", 1, "5849:560e:5915:0301", "4: ACTIVE"), map[string]string{"class/infiniband/mlx/ports/1/rate": rate})
		if wire := Ports(sys)[0].Wire(); fmt.Sprintf("%.2f %d", wire.BytesPerSecond/1e9, wire.Lanes) != want {
			t.Errorf("%q gives %+v", rate, wire)
		}
	}
}

func TestTheCardsSlotAndNode(t *testing.T) {
	const card = "class/infiniband/mlx/device/"
	port := Ports(testkit.Tree(t, testkit.InfiniBandPort("mlx", 1, "5849:560e:5915:0301", "4: ACTIVE"), map[string]string{
		card + "current_link_speed": "5.0 GT/s PCIe", card + "current_link_width": "4", card + "max_link_speed": "Unknown", card + "numa_node": "-1",
	}))[0]
	now, best := port.Slot()
	if _, known := port.Node(); known || now != (Slot{5, 4}) || best != (Slot{}) || now.BytesPerSecond() != 1.7e9 {
		t.Errorf("got %v, %v, %v", now, best, known)
	}
}
