package ibswitch

import (
	"bytes"
	"slices"
	"testing"
)

const manager, card, other = 1, 2, 3 // each is a port of the switch, and the LID of the card on it
const switchLID = 9

func request(method byte, b block, data []byte, path ...byte) frame {
	packet := make(smp, madSize)
	copy(packet, []byte{1, classDirected, 1, method, 0, 0, 1, byte(len(path))})
	order.PutUint16(packet[attributeAt:], b.attribute)
	order.PutUint32(packet[modifierAt:], b.modifier)
	copy(packet.data(), data)
	copy(packet[initialPathAt+1:], path)
	return smpFrame(permissiveLID, permissiveLID, packet)
}

func ask(t testing.TB, s *Switch, method byte, b block, data []byte) smp {
	t.Helper()
	out := s.Receive(manager, request(method, b, data, 1))
	if len(out) == 0 || out[len(out)-1].Port != manager {
		t.Fatalf("no answer to %+v", b)
	}
	return frame(out[len(out)-1].Frame).smp()
}

func withState(state byte) []byte { return append(make([]byte, stateAt), state) }

// managed is a switch as a subnet manager leaves it.
func managed(t testing.TB) *Switch {
	s := New(1)
	for _, port := range []int{manager, card, other} {
		s.Receive(port, signalFrame(linkTrained))
		ask(t, s, methodSet, block{portInfo, uint32(port)}, withState(armed))
		ask(t, s, methodSet, block{portInfo, uint32(port)}, withState(active))
	}
	ask(t, s, methodSet, block{portInfo, 0}, append(make([]byte, lidAt), 0, switchLID, 0, manager))
	ask(t, s, methodSet, block{forwardingTable, 0}, []byte{0xff, manager, card, other})
	ask(t, s, methodSet, block{switchInfo, 0}, append(make([]byte, 11), 4))
	return s
}

func reached(s *Switch, from int, dlid uint16) (ports []int) {
	f := newFrame(packetAt + 12)
	order.PutUint16(f[dlidAt:], dlid)
	for _, out := range s.Receive(from, f) {
		ports = append(ports, out.Port)
	}
	return ports
}

func TestFramesFollowTheTableAndThePortsStates(t *testing.T) {
	s := managed(t)
	check := func(what string, from int, dlid uint16, want ...int) {
		t.Helper()
		if got := reached(s, from, dlid); !slices.Equal(got, want) {
			t.Errorf("%s reached %v, want %v", what, got, want)
		}
	}
	check("a known LID", card, other, other)
	check("an unknown LID", card, 700)
	check("a group", card, firstMulticastLID, manager, other)
	saved := s.Clone()
	s.Pull(other)
	s.Receive(other, signalFrame(linkTrained))
	check("a pulled cable", card, other)
	s.Plug(other)
	s.Receive(other, signalFrame(linkTrained))
	check("a port that is not active yet", card, other)
	check("a frame from it", other, card)
	s = saved
	check("the clone", card, other, other)
}

func TestALostLinkIsReportedUntilAcknowledged(t *testing.T) {
	s := managed(t)
	changed := func() bool { return ask(t, s, methodGet, block{switchInfo, 0}, nil).data()[11]&4 != 0 }
	if changed() {
		t.Error("a change is shown before any")
	}
	out := s.Drop(card)
	if len(out) != 1 || out[0].Port != manager || frame(out[0].Frame).smp()[methodAt] != methodTrap || !changed() {
		t.Errorf("got %v", out)
	}
	if state := ask(t, s, methodGet, block{portInfo, card}, nil).data()[stateAt] & 0xf; state != down {
		t.Errorf("the port is in state %d", state)
	}
	if status := order.Uint16(ask(t, s, methodSet, block{portInfo, card}, withState(active))[statusAt:]); status != returning|statusInvalid {
		t.Errorf("activating it gives the status %#x", status)
	}
}

func TestADirectedPacketGoesThroughAndBack(t *testing.T) {
	s := managed(t)
	there := s.Receive(manager, request(methodGet, block{nodeInfo, 0}, nil, 1, other))
	if len(there) != 1 || there[0].Port != other || frame(there[0].Frame).smp()[hopPointerAt] != 2 {
		t.Fatalf("got %v", there)
	}
	answer := frame(bytes.Clone(there[0].Frame))
	order.PutUint16(answer.smp()[statusAt:], returning)
	if back := s.Receive(other, answer); len(back) != 1 || back[0].Port != manager || frame(back[0].Frame).smp()[hopPointerAt] != 1 {
		t.Errorf("got %v", back)
	}
}

func FuzzReceive(f *testing.F) {
	f.Add([]byte(request(methodSet, block{portInfo, card}, withState(down), 1)))
	f.Add([]byte(request(methodGet, block{nodeInfo, 0}, nil, 1, other)))
	f.Fuzz(func(t *testing.T, raw []byte) {
		for _, out := range managed(t).Receive(card, bytes.Clone(raw)) {
			if out.Port < 1 || out.Port > Ports || !frame(out.Frame).valid() {
				t.Errorf("sent %+v", out)
			}
		}
	})
}
