package ibswitch

import "encoding/binary"

var order = binary.BigEndian

// frame is what lab/softib puts on a wire: an Ethernet header, its link header, and a packet.
type frame []byte

const (
	etherType = 0x88b5

	etherTypeAt = 12
	dlidAt      = 14
	slidAt      = 16
	lengthAt    = 18
	signalAt    = 20
	packetAt    = 62
	// The management datagram follows the base transport header and the datagram header, and a checksum follows it.
	madAt, madSize, checksumSize = packetAt + 12 + 8, 256, 4

	sendDatagram      = 0x64
	permissiveLID     = 0xffff
	firstMulticastLID = 0xc000
)

// A frame with a signal has no packet. lab/softib/softib.h has the same list.
const (
	noSignal = iota
	linkTrained
	linkLost
	capabilitiesChanged
)

func newFrame(size int) frame {
	f := make(frame, size)
	copy(f, "\xff\xff\xff\xff\xff\xff\x52\x54\x1b\x00\x00\x00")
	order.PutUint16(f[etherTypeAt:], etherType)
	return f
}

func signalFrame(signal byte) frame {
	f := newFrame(packetAt)
	f[signalAt] = signal
	return f
}

// smpFrame carries a subnet management packet.
func smpFrame(dlid, slid uint16, packet smp) frame {
	f := newFrame(madAt + madSize + checksumSize)
	order.PutUint16(f[dlidAt:], dlid)
	order.PutUint16(f[slidAt:], slid)
	order.PutUint16(f[lengthAt:], uint16(len(f)-packetAt))
	f[packetAt] = sendDatagram
	copy(f[madAt:], packet)
	return f
}

func (f frame) valid() bool  { return len(f) >= packetAt && order.Uint16(f[etherTypeAt:]) == etherType }
func (f frame) dlid() uint16 { return order.Uint16(f[dlidAt:]) }
func (f frame) slid() uint16 { return order.Uint16(f[slidAt:]) }

// smp returns nil unless the frame is a datagram to QP0.
func (f frame) smp() smp {
	if len(f) < madAt+madSize || f[packetAt] != sendDatagram || order.Uint32(f[packetAt+4:])&0xffffff != 0 {
		return nil
	}
	return smp(f[madAt:][:madSize])
}

// smp is a subnet management packet, laid out as in chapter 14 of the InfiniBand Architecture Specification.
type smp []byte

const (
	classAt       = 1
	methodAt      = 3
	statusAt      = 4
	hopPointerAt  = 6
	hopCountAt    = 7
	transactionAt = 8
	attributeAt   = 16
	modifierAt    = 20
	dataAt        = 64
	initialPathAt = 128
	returnPathAt  = 192
	dataSize      = 64
	maxHops       = 63

	classByLID, classDirected                        = 0x01, 0x81
	methodGet, methodSet, methodTrap, methodResponse = 0x01, 0x02, 0x05, 0x81
	// returning is the bit of a directed packet's status that marks an answer.
	returning = 0x8000
)

func (p smp) directed() bool { return p[classAt] == classDirected }
func (p smp) data() []byte   { return p[dataAt:][:dataSize] }
