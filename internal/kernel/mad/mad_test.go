package mad

import (
	"errors"
	"testing"
	"unsafe"
)

func TestAMessageIsLaidOutAsTheKernelHasIt(t *testing.T) {
	var m message
	got := [...]uintptr{unsafe.Offsetof(m.qp), unsafe.Offsetof(m.lid), unsafe.Offsetof(m.serviceLevel), unsafe.Offsetof(m.route),
		unsafe.Offsetof(route{}.gid), unsafe.Offsetof(m.pkeyIndex), unsafe.Offsetof(m.datagram), unsafe.Sizeof(m)}
	if want := [...]uintptr{20, 28, 30, 32, 4, 56, 64, 320}; got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestARegistrationIsLaidOutAsTheKernelHasIt(t *testing.T) {
	var r registration
	got := [...]uintptr{unsafe.Offsetof(r.class), unsafe.Offsetof(r.methods), unsafe.Sizeof(r)}
	if want := [...]uintptr{8, 16, 40}; got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestPathVerdict(t *testing.T) {
	for status, want := range map[uint16]error{0: nil, 0x000c: ErrSilent, 0x0001: ErrSilent, 0x0300: ErrNoPath, 0x0500: ErrNoPath} {
		if got := pathVerdict(status); !errors.Is(got, want) {
			t.Errorf("status %#04x gives %v, want %v", status, got, want)
		}
	}
}
