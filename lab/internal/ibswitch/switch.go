// Package ibswitch is an InfiniBand switch for the cards of lab/softib. A subnet manager finds it, sets it up and
// gets its traps as it would a real one's. It only computes: the caller carries the frames.
package ibswitch

import "maps"

// Ports is how many cables a switch takes. They are numbered from 1, and port 0 is the switch's own.
const Ports = 8

// The states of a port.
const (
	down = iota + 1
	initializing
	armed
	active
)

// Switch is one subnet's only switch.
type Switch struct {
	guid  uint64
	ports [Ports + 1]port
	// tables has the blocks that the subnet manager has set, and that the switch only keeps or looks things up in.
	tables map[block][dataSize]byte
	// changed tells the subnet manager's next sweep that a link has come or gone.
	changed bool
	traps   uint64
	out     []Output
}

type port struct {
	state  byte
	pulled bool
	info   [dataSize]byte
}

// Output is a frame for the card on a port.
type Output struct {
	Port  int
	Frame []byte
}

// New makes a switch with all its links down.
func New(guid uint64) *Switch {
	s := &Switch{guid: guid, tables: map[block][dataSize]byte{}}
	for i := range s.ports {
		s.ports[i].state = down
	}
	s.ports[0].state = active
	return s
}

// Clone is for a snapshot.
func (s *Switch) Clone() *Switch {
	clone := *s
	clone.tables = maps.Clone(s.tables)
	return &clone
}

// Pull takes a link down, and keeps it so until Plug.
func (s *Switch) Pull(number int) []Output {
	s.ports[number].pulled = true
	return s.Drop(number)
}

// Plug lets the card on a port train its link again.
func (s *Switch) Plug(number int) { s.ports[number].pulled = false }

// Drop takes a link down, as when its host loses power.
func (s *Switch) Drop(number int) []Output {
	if s.ports[number].state != down {
		s.setLink(number, down)
	}
	return s.flush()
}

// Active reports whether a port carries all traffic.
func (s *Switch) Active(number int) bool { return s.ports[number].state == active }

// Receive takes a frame from the card on a port, and may change it.
func (s *Switch) Receive(from int, raw []byte) []Output {
	f := frame(raw)
	if !f.valid() || s.ports[from].pulled {
		return nil
	}
	switch packet := f.smp(); {
	case f[signalAt] == linkTrained:
		s.setLink(from, initializing)
	case f[signalAt] == linkLost:
		return s.Drop(from)
	case s.ports[from].state == down:
	case f[signalAt] == capabilitiesChanged:
		// A real card sends a trap of its own. Either has the subnet manager read every port anew.
		s.reportChange()
	case packet != nil && packet.directed():
		s.routeDirected(from, f, packet)
	case packet != nil && f.dlid() == s.lid():
		if s.answer(from, packet) {
			s.forward(smpFrame(f.slid(), s.lid(), packet), initializing)
		}
	case packet != nil:
		s.forward(f, initializing)
	case s.ports[from].state < armed:
	case f.dlid() >= firstMulticastLID:
		// Each card knows which groups it has joined.
		for to := 1; to <= Ports; to++ {
			if to != from {
				s.send(to, f, armed)
			}
		}
	default:
		s.forward(f, armed)
	}
	return s.flush()
}

func (s *Switch) flush() (out []Output) {
	out, s.out = s.out, nil
	return out
}

// send drops a frame unless its port is at least in some state.
func (s *Switch) send(to int, f frame, state byte) {
	if to >= 1 && to <= Ports && s.ports[to].state >= state {
		s.out = append(s.out, Output{to, f})
	}
}

func (s *Switch) forward(f frame, state byte) {
	routes := s.tables[block{forwardingTable, uint32(f.dlid() / dataSize)}]
	s.send(int(routes[f.dlid()%dataSize]), f, state)
}

// routeDirected follows the list of ports in the packet itself, which works before any LID is set.
func (s *Switch) routeDirected(from int, f frame, packet smp) {
	hop, hops := int(packet[hopPointerAt]), int(packet[hopCountAt])
	switch {
	case hop < 1 || hop > hops || hops > maxHops:
	case order.Uint16(packet[statusAt:])&returning != 0:
		packet[hopPointerAt]--
		s.send(int(packet[returnPathAt+hop-1]), f, initializing)
	case hop < hops:
		packet[returnPathAt+hop] = byte(from)
		packet[hopPointerAt]++
		s.send(int(packet[initialPathAt+hop+1]), f, initializing)
	case s.answer(from, packet):
		packet[returnPathAt+hop] = byte(from)
		s.send(from, f, initializing)
	}
}

func (s *Switch) setLink(number int, state byte) {
	s.ports[number].state = state
	s.reportChange()
}

// reportChange sends trap 128, once. If that is lost, the next sweep finds the change.
func (s *Switch) reportChange() {
	const urgentNoticeOfASwitch, linkChanged = 0x81000002, 128
	s.changed = true
	s.traps++
	trap := make(smp, madSize)
	copy(trap, []byte{1, classByLID, 1, methodTrap})
	order.PutUint64(trap[transactionAt:], s.traps)
	order.PutUint16(trap[attributeAt:], notice)
	order.PutUint32(trap.data(), urgentNoticeOfASwitch)
	order.PutUint16(trap.data()[4:], linkChanged)
	order.PutUint16(trap.data()[6:], s.lid())
	order.PutUint16(trap.data()[10:], s.lid())
	s.forward(smpFrame(order.Uint16(s.ports[0].info[managerLIDAt:]), s.lid(), trap), initializing)
}
