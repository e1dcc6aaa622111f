package rdma

import "fmt"

// Wire is a port's link.
type Wire struct {
	// BytesPerSecond is what is left of the rate after the line code, and 0 if the port does not say.
	BytesPerSecond float64
	Lanes          int
}

// Wire reads the port's rate.
func (p Port) Wire() Wire {
	var gigabits float64
	var wire Wire
	var generation string
	if _, err := fmt.Sscanf(p.Rate(), "%f Gb/sec (%dX %s", &gigabits, &wire.Lanes, &generation); err != nil {
		return Wire{}
	}
	// InfiniBand's first generations are named by their signalling, and Ethernet by its data.
	if code, named := map[string]float64{"SDR)": 0.8, "DDR)": 0.8, "QDR)": 0.8, "FDR)": 64.0 / 66}[generation]; named && !p.Ethernet {
		gigabits *= code
	}
	wire.BytesPerSecond = gigabits * 1e9 / 8
	return wire
}

// roceHeaders is what the kernel takes off an interface's MTU.
const roceHeaders = 96

// PageMTU is the least with which RoCE carries 4 KiB in one packet.
const PageMTU = 4096 + roceHeaders

// InterfaceMTU is 0 for a port that is not RoCE.
func (p Port) InterfaceMTU() int {
	if !p.Ethernet || p.Netdev == "" {
		return 0
	}
	return int(p.dir.Sub("../../../../net", p.Netdev).Number("mtu"))
}

// PacketsPerPage is for RoCE, whose payload is a power of two.
func PacketsPerPage(mtu int) int {
	packets := 1
	for 4096/packets+roceHeaders > mtu && packets < 16 {
		packets *= 2
	}
	return packets
}

// Slot is a PCIe link. It is zero if the host does not say.
type Slot struct {
	GigaTransfers float64
	Lanes         int
}

func (s Slot) String() string { return fmt.Sprintf("x%d at %g GT/s", s.Lanes, s.GigaTransfers) }

// BytesPerSecond allows for the line code and for packet headers.
func (s Slot) BytesPerSecond() float64 {
	const payload = 0.85
	code := 128.0 / 130
	if s.GigaTransfers < 8 {
		code = 0.8
	}
	return s.GigaTransfers * 1e9 / 8 * float64(s.Lanes) * code * payload
}

// Slot returns the card's PCIe link as it is, and at its best.
func (p Port) Slot() (now, best Slot) {
	read := func(which string) (slot Slot) {
		if _, err := fmt.Sscanf(p.card().Text(which+"_link_speed"), "%f GT/s", &slot.GigaTransfers); err == nil {
			slot.Lanes = int(p.card().Number(which + "_link_width"))
		}
		return slot
	}
	return read("current"), read("max")
}
