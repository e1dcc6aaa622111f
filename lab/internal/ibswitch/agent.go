package ibswitch

// The attributes that a subnet manager reads and sets.
const (
	notice          = 0x02
	nodeDescription = 0x10
	nodeInfo        = 0x11
	switchInfo      = 0x12
	guidInfo        = 0x14
	portInfo        = 0x15
	pkeyTable       = 0x16
	forwardingTable = 0x19
	multicastTable  = 0x1b
)

const (
	statusUnsupported = 0x0c
	statusInvalid     = 0x1c

	// These are places in a port's information.
	lidAt, managerLIDAt, stateAt = 16, 18, 32
)

type block struct {
	attribute uint16
	modifier  uint32
}

func (s *Switch) lid() uint16 { return order.Uint16(s.ports[0].info[lidAt:]) }

// answer turns a request into its answer, or reports that it needs none.
func (s *Switch) answer(from int, packet smp) bool {
	set := packet[methodAt] == methodSet
	if !set && packet[methodAt] != methodGet {
		return false
	}
	if !set {
		clear(packet.data())
	}
	status := s.access(from, block{order.Uint16(packet[attributeAt:]), order.Uint32(packet[modifierAt:])}, packet.data(), set)
	if packet.directed() {
		status |= returning
	}
	packet[methodAt] = methodResponse
	order.PutUint16(packet[statusAt:], status)
	return true
}

func (s *Switch) access(from int, b block, data []byte, set bool) (status uint16) {
	switch b.attribute {
	case nodeDescription:
		copy(data, "lab switch")
	case nodeInfo:
		const aSwitch, pkeys = 2, 32
		copy(data, []byte{1, 1, aSwitch, Ports})
		for _, at := range []int{4, 12, 20} { // the GUIDs of the system, the node and the port
			order.PutUint64(data[at:], s.guid)
		}
		order.PutUint16(data[28:], pkeys)
		data[36] = byte(from)
	case switchInfo:
		s.accessSwitchInfo(data, set)
	case guidInfo:
		order.PutUint64(data, s.guid)
	case portInfo:
		return s.accessPort(from, int(b.modifier&0xff), data, set)
	case pkeyTable, forwardingTable, multicastTable:
		s.accessTable(b, data, set)
	default:
		return statusUnsupported
	}
	return 0
}

func (s *Switch) accessTable(b block, data []byte, set bool) {
	if set {
		s.tables[b] = [dataSize]byte(data)
	}
	stored := s.tables[b]
	copy(data, stored[:])
}

func (s *Switch) accessSwitchInfo(data []byte, set bool) {
	const changeAt, changeBit, unicastLIDs, multicastLIDs = 11, 4, firstMulticastLID, 64
	if set && data[changeAt]&changeBit != 0 {
		s.changed = false
	}
	s.accessTable(block{attribute: switchInfo}, data, set)
	order.PutUint16(data, unicastLIDs)
	order.PutUint16(data[4:], multicastLIDs)
	if data[changeAt] &^= changeBit; s.changed {
		data[changeAt] |= changeBit
	}
}

func (s *Switch) accessPort(from, number int, data []byte, set bool) (status uint16) {
	if number > Ports {
		return statusInvalid
	}
	p := &s.ports[number]
	if set {
		status = s.setPort(number, data)
	}
	copy(data, p.info[:])
	const polling, linkUp, mtu4096, oneLane = 2, 5, 5, 1 << 4
	physical := byte(linkUp)
	if p.state == down {
		physical = polling
	}
	// The port that was asked through, 4X links, the states, and QDR.
	copy(data[28:], []byte{byte(from), 3, 3, 2, 7<<4 | p.state, physical<<4 | polling, 0, 4<<4 | 7})
	data[37], data[41] = oneLane, mtu4096
	if data[36]>>4 == 0 {
		data[36], data[43] = mtu4096<<4, oneLane
	}
	return status
}

func (s *Switch) setPort(number int, data []byte) (status uint16) {
	p := &s.ports[number]
	switch wanted := data[stateAt] & 0xf; {
	case wanted == 0 || number == 0:
	case wanted == down:
		s.send(number, signalFrame(linkLost), initializing)
		s.setLink(number, down)
	case wanted >= armed && wanted == p.state+1:
		p.state = wanted
	default:
		return statusInvalid
	}
	p.info = [dataSize]byte(data)
	return 0
}
