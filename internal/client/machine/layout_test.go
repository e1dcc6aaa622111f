package machine

import (
	"math/rand/v2"
	"slices"
	"testing"

	"ramswap/internal/kernel/scsi"
)

func TestALoginTakesTheNewestGenerationThatIsComplete(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		old := Run{scsi.Generation(random.IntN(128)), uint8(1 + random.IntN(scsi.MostPieces))}
		next := Run{old.Generation.Next(), uint8(1 + random.IntN(scsi.MostPieces))}
		mapped, want := Layout{Present: old, Next: next}.Pieces(), next
		if random.IntN(2) == 0 { // its first piece is mapped last
			mapped, want = slices.Delete(mapped, int(old.Count), int(old.Count)+1), old
		}
		random.Shuffle(len(mapped), func(i, j int) { mapped[i], mapped[j] = mapped[j], mapped[i] })
		if got, offer := Newest(mapped), OfferOf(mapped, want.Generation); got != (Layout{Present: want}) || offer != (Offer{Present: want, Stale: want == next}) {
			t.Fatalf("%v gives %+v and %+v", mapped, got, offer)
		}
	}
}
