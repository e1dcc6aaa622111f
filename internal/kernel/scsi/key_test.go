package scsi

import (
	"testing"

	"pgregory.net/rapid"

	"ramswap/internal/plumbing/testkit"
)

func TestAKeySaysWhatItWasGivenAndOnlyForItsPort(t *testing.T) {
	testkit.Check(t, func(t *rapid.T) {
		port, total := rapid.Uint64().Draw(t, "port"), rapid.Int64Range(1, 1<<42).Draw(t, "total")
		used := rapid.Int64Range(0, total).Draw(t, "used")
		answer := rapid.SampledFrom([]Answer{NoAnswer, NoRoom, Copying, OnlyCopy, NoRoomToShrink}).Draw(t, "answer")
		key := answer.With(FullnessOf(used, total)).Key(port)
		got, fullness, its := ReadKey(key, port)
		percent, known := fullness.Percent()
		if over := int64(percent)*total - 100*used; got != answer || !its || !known || over < 0 || over >= total {
			t.Fatalf("got %x, %d%%, %t", got, percent, its)
		}
		// Cards of one batch have GUIDs that differ in their last bytes.
		if _, _, its := ReadKey(key, port^rapid.Uint64Range(1, 1<<32).Draw(t, "difference")); its {
			t.Fatal("another port takes the key for its own")
		}
	})
}

func TestAnOlderClientSaysNothingOfItsUse(t *testing.T) {
	if _, fullness, its := ReadKey(NoRoom.Key(7), 7); !its || fullness != 0 {
		t.Errorf("got %d, %t", fullness, its)
	}
}
