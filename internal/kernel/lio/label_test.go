package lio

import (
	"reflect"
	"slices"
	"testing"

	"ramswap/internal/kernel/scsi"
	"ramswap/internal/plumbing/address"
)

var node1 = address.InitiatorID{Port: 0x5849560e59150301}

// Live disks carry this text across upgrades.
const storedLabel = "ramswap1 65537 0x00000000000000005849560e59150301"

func TestLabels(t *testing.T) {
	if got := parseLabel(storedLabel); !reflect.DeepEqual(got, Label{65537, []address.InitiatorID{node1}}) || got.String() != storedLabel {
		t.Errorf("got %#v", got)
	}
	for _, text := range []string{"", "my disk", "ramswap1 65537", "ramswap1 0 " + node1.String()} {
		if (Disk{Label: parseLabel(text)}).Ready() {
			t.Errorf("%q passes for a ready disk", text)
		}
	}
	if longest := (Label{1<<63 - 1, slices.Repeat([]address.InitiatorID{node1}, MostOwners)}); len(longest.String()) >= 512 {
		t.Error("the longest label does not fit in an alias")
	}
}

func TestEveryLUNIsFreshAndAFence(t *testing.T) {
	seen := map[uint64]bool{}
	for range 1000 {
		lun := freshLUN(scsi.FirstPiece)
		if seen[lun] || lun&0xffff != 1 || lun>>63 != 0 {
			t.Fatalf("got %#x", lun)
		}
		seen[lun] = true
	}
}

func TestAnyKeyMeansInUse(t *testing.T) {
	const heading = "SPC-3 PR Registrations:\n"
	if got, _, _ := parseUsers(heading + "None"); got != nil {
		t.Errorf("got %v", got)
	}
	got, staying, _ := parseUsers(heading + "srpt Node: " + node1.String() + " Key: 0x5849560e59150301 PRgen: 0x00000000\nloopback Node: naa.1 Key: 0x01 PRgen: 0x01")
	if !slices.Equal(got, []address.InitiatorID{node1, {}}) || staying != scsi.NoAnswer {
		t.Errorf("got %v, %v", got, staying)
	}
	for key, want := range map[string]scsi.Answer{"a7b6a9f1a6eafcfe": scsi.NoRoom, "0d1c035b0c405654": scsi.Copying, "f2e3fca4f3bfa9ab": scsi.OnlyCopy} {
		if got, staying, _ := parseUsers(heading + "srpt Node: " + node1.String() + " Key: 0x" + key + " PRgen: 0x01"); len(got) != 1 || staying != want {
			t.Errorf("for a client that stays with %s, got %v, %x", key, got, staying)
		}
	}
}

func FuzzLabelReadsBack(f *testing.F) {
	f.Add(storedLabel)
	f.Fuzz(func(t *testing.T, text string) {
		if label := parseLabel(text); !reflect.DeepEqual(parseLabel(label.String()), label) {
			t.Errorf("%q gives %v", text, label)
		}
	})
}
