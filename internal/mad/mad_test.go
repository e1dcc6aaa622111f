package mad

import (
	"testing"
	"unsafe"
)

func TestAMessageIsLaidOutAsTheKernelHasIt(t *testing.T) {
	var m message
	got := [...]uintptr{unsafe.Offsetof(m.qp), unsafe.Offsetof(m.lid), unsafe.Offsetof(m.serviceLevel), unsafe.Offsetof(m.pkeyIndex), unsafe.Offsetof(m.datagram), unsafe.Sizeof(m)}
	if want := [...]uintptr{20, 28, 30, 56, 64, 320}; got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}
