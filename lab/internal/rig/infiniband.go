package rig

import (
	"fmt"
	"net"
	"strings"
	"sync"

	"ramswap/lab/internal/ibswitch"
)

// Card is an InfiniBand card. For each of its ports, it has the subnet that the cable goes to: 1, 2, or 0 for no cable.
type Card []int

// subnet is a switch and its cables.
type subnet struct {
	mutex  sync.Mutex
	state  *ibswitch.Switch
	cables []*cable
}

// change runs something on the switch, and delivers the frames that come of it.
func (s *subnet) change(do func(*ibswitch.Switch) []ibswitch.Output) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for _, out := range do(s.state) {
		// A saved switch can have links to guests that are not plugged in yet.
		if out.Port <= len(s.cables) {
			s.cables[out.Port-1].send(out.Frame)
		}
	}
}

// Port is a port of a guest's InfiniBand card.
type Port struct {
	// GUID is written as ramswap writes it, and Wire is the interface in the guest that stands for the cable.
	GUID, Wire string
	guest      *Guest
	mac        net.HardwareAddr
	subnet     *subnet
	switchPort int
}

// portGUID is what lab/softib makes of a wire's MAC.
func portGUID(host byte, card, port int) string {
	return fmt.Sprintf("5849:560e:00%02x:%02x%02x", host, card, port)
}

// FirstPort returns the GUID of a host's first port.
func (f Fabric) FirstPort(host string) string {
	if f == InfiniBand {
		return portGUID(hostNumber(host), 0, 1)
	}
	return fmt.Sprintf("5054:00ff:fe00:01%02x", hostNumber(host))
}

func (g *Guest) addCards() {
	for card, subnets := range g.Cards {
		for i, number := range subnets {
			p := &Port{guest: g, subnet: g.lab.subnets[number], Wire: fmt.Sprint("eth", len(g.Ports)+2)}
			p.mac = net.HardwareAddr{0x52, 0x54, 0x1b, byte(card), byte(i + 1), g.number()}
			p.GUID = portGUID(g.number(), card, i+1)
			if g.Ports = append(g.Ports, p); p.subnet != nil {
				p.connect()
			} else {
				g.unplugged[p.Wire] = true
			}
		}
	}
}

func (p *Port) connect() {
	p.subnet.mutex.Lock()
	defer p.subnet.mutex.Unlock()
	p.switchPort = len(p.subnet.cables) + 1
	c, err := newCable(p.guest.file(p.Wire), &p.guest.lab.traffic, func(_ *cable, frame []byte) {
		p.subnet.change(func(s *ibswitch.Switch) []ibswitch.Output { return s.Receive(p.switchPort, frame) })
	})
	p.guest.lab.must(err)
	p.subnet.cables, p.guest.lab.cables = append(p.subnet.cables, c), append(p.guest.lab.cables, c)
}

// Hex is the GUID as opensm takes it.
func (p *Port) Hex() string { return "0x" + strings.ReplaceAll(p.GUID, ":", "") }

// Pull takes the port's cable out.
func (p *Port) Pull() {
	if p.subnet != nil {
		p.subnet.change(func(s *ibswitch.Switch) []ibswitch.Output { return s.Pull(p.switchPort) })
	}
	p.guest.setLink(p.Wire, false)
}

// Plug puts it back.
func (p *Port) Plug() {
	if p.subnet != nil {
		p.subnet.change(func(s *ibswitch.Switch) []ibswitch.Output {
			s.Plug(p.switchPort)
			return nil
		})
		p.guest.setLink(p.Wire, true)
	}
}

// Active reports whether the subnet manager has activated the switch's end of the cable.
func (p *Port) Active() bool {
	p.subnet.mutex.Lock()
	defer p.subnet.mutex.Unlock()
	return p.subnet.state.Active(p.switchPort)
}

// dropLinks is for a guest that has lost its power.
func (g *Guest) dropLinks() {
	for _, p := range g.Ports {
		if p.subnet != nil {
			p.subnet.change(func(s *ibswitch.Switch) []ibswitch.Output { return s.Drop(p.switchPort) })
		}
	}
}

// Manager is the unit of the opensm on this port.
func (p *Port) Manager() string { return "opensm@" + p.Hex() }

// RunManager runs opensm on the port from now on, with the unit that doctor names.
func (p *Port) RunManager() {
	p.guest.lab.T.Helper()
	p.guest.Run("systemctl enable --now " + p.Manager())
}
