package scsi

import (
	"slices"
	"testing"
)

func TestLUNsAreNumberedAsLinuxDoes(t *testing.T) {
	list := append([]byte{0, 0, 0, 8, 0, 0, 0, 0, 0x03, 0x02, 0, 0x0a, 0, 0x0b, 0, 0x0c}, make([]byte, 16)...)
	if got := parseLUNs(list); !slices.Equal(got, []uint64{0x000c_000b_000a_0302}) || PieceAt(got[0]) != (Piece{3, 2}) {
		t.Errorf("got %x", got)
	}
}

func FuzzLUNs(f *testing.F) {
	f.Add([]byte{0xff, 0xff, 0xff, 0xff, 0, 0, 0, 0, 1})
	f.Fuzz(func(t *testing.T, list []byte) {
		if list = append(list, make([]byte, 8)...); len(parseLUNs(list)) >= len(list)/8 {
			t.Error("there are more LUNs than bytes for them")
		}
	})
}
