package plan

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"ramswap/internal/kernel/lio"
	"ramswap/internal/kernel/scsi"
	"ramswap/internal/plumbing/address"
	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/runstate"
	"ramswap/internal/plumbing/size"
	"ramswap/internal/plumbing/testkit"
)

func (h *model) pass(length time.Duration) { h.Now += runstate.Moment(length) }

// key sets the first client's key on each piece of a generation, or takes it away.
func (h *model) key(generation lio.Generation, held bool, answer scsi.Answer) {
	h.changePieces(0, generation, func(piece *lio.Piece) {
		if piece.Users, piece.Staying = nil, scsi.NoAnswer; held {
			piece.Users, piece.Staying = []address.InitiatorID{firstClient}, answer
		}
	})
}

// clientGoesOn has the first client take one step with the pieces that it is shown, if its pages fit.
func (h *model) clientGoesOn(fits bool) {
	if len(h.Disks) == 0 {
		return
	}
	disk, shown := h.Disks[0], h.Exports[port1].LUNs[firstClient]
	seen := lio.Join("", slices.DeleteFunc(slices.Clone(disk.Pieces), func(piece lio.Piece) bool { return !slices.Contains(shown, piece.LUN) })...).Generations()
	if len(seen) == 0 {
		return
	}
	switch old, newest := seen[0], seen[len(seen)-1]; {
	case disk.Closing && fits:
		h.key(disk.Pieces, false, 0)
	case disk.Closing && disk.InUse():
		h.key(disk.Current(), true, scsi.NoRoom)
	case slices.ContainsFunc(newest, func(piece lio.Piece) bool { return piece.Closing }):
	case len(seen) == 1 || !old.InUse() || fits && !newest.InUse():
		h.key(newest, true, scsi.NoAnswer)
	case fits:
		h.key(old, false, 0)
	default:
		h.key(newest, false, 0)
		h.key(old, true, scsi.NoRoomToShrink)
	}
}

func liveHost(t fataler, amount string) *model {
	host := newHost()
	apply(t, host, declare("a", amount, 1))
	host.swapOn(0, firstClient)
	return host
}

func layout(disk lio.Disk) (text string) {
	for _, piece := range disk.Pieces {
		text += fmt.Sprintf("%d.%d=%s ", piece.Place.Generation, piece.Place.Number, piece.Size)
	}
	return strings.TrimSpace(text)
}

func expectResize(t *testing.T, host *model, text string, phase Phase, pieces string) Plan {
	t.Helper()
	planned := apply(t, host, text)
	if got := layout(host.Disks[0]); planned.Resizes["a"].Phase != phase || got != pieces || (len(planned.Pending) == 0) != (phase == "") {
		t.Fatalf("got %s, %+v and %v; want %s, %q", got, planned.Resizes, slices.Concat(planned.Pending, planned.Refusals), pieces, phase)
	}
	return planned
}

func TestGrowingNeedsOnlyTheDifference(t *testing.T) {
	host := liveHost(t, "6G")
	expectResize(t, host, declare("a", "8G", 1), Offered, "0.1=6 GiB 0.2=2 GiB")
	expectResize(t, host, declare("a", "7G", 1), Offered, "0.1=6 GiB 0.2=1 GiB")
	host.key(host.Disks[0].Pieces[1:], true, 0)
	host.key(host.Disks[0].Pieces[:1], false, 0)
	expectResize(t, host, declare("a", "7G", 1), Offered, "0.1=6 GiB 0.2=1 GiB")
	host.clientGoesOn(true)
	expectResize(t, host, declare("a", "7G", 1), "", "0.1=6 GiB 0.2=1 GiB")
	if _, planned := makePlan(t, host, declare("a", "7G", 1), Force{All: true}); len(planned.Steps) > 0 {
		t.Errorf("--force would %v", planned.Steps)
	}

	host.key(host.Disks[0].Pieces, false, 0)
	host.Exports[port2].Connected[firstClient] = true
	expectResize(t, host, declare("a", "7G", 1), "", "0.1=6 GiB 0.2=1 GiB")
	host.Exports[port2].Connected[firstClient] = false
	expectResize(t, host, declare("a", "7G", 1), "", "0.1=7 GiB")
}

func TestANinthPieceMeansANewGeneration(t *testing.T) {
	host := liveHost(t, "1M")
	for mib := 2; mib <= scsi.MostPieces; mib++ {
		apply(t, host, declare("a", fmt.Sprint(mib, "M"), 1))
		host.clientGoesOn(true)
	}
	plenty := host.Memory.Available
	host.Memory.Available = Headroom + 4*size.MiB
	if planned := apply(t, host, declare("a", "9M", 1)); len(planned.Steps) > 0 || !fault.Is(planned.Refusals[0].Err(), fault.BadInput) {
		t.Errorf("with no room: %+v", planned)
	}
	host.Memory.Available = plenty
	if apply(t, host, declare("a", "9M", 1)); !strings.HasSuffix(layout(host.Disks[0]), "0.8=1 MiB 1.1=9 MiB") {
		t.Errorf("got %s", layout(host.Disks[0]))
	}
}

func TestAShrinkThatIsRefusedIsOfferedAgainLater(t *testing.T) {
	const both, old = "0.1=4 GiB 1.1=1 GiB", "0.1=4 GiB"
	host, text := liveHost(t, "4G"), declare("a", "1G", 1)
	expectResize(t, host, text, Waiting, both)
	expectResize(t, host, text, Offered, both)
	host.clientGoesOn(false)
	host.pass(AnswerSettles)
	if planned := expectResize(t, host, text, Refused, old); planned.Pending[0].Cause != string(fault.PagesDoNotFit) {
		t.Errorf("got %v", planned.Pending)
	}
	host.pass(firstBackOff)
	expectResize(t, host, text, Waiting, old) // the old answer still stands
	host.clientGoesOn(false)
	expectResize(t, host, text, Waiting, both)
	host.pass(time.Hour)
	expectResize(t, host, text, Offered, both)
	host.pass(AnswerLimit)
	expectResize(t, host, text, Unanswered, old)
	host.pass(firstBackOff)
	expectResize(t, host, text, Unanswered, old)
	host.pass(firstBackOff)
	expectResize(t, host, text, Waiting, both)
	host.clientGoesOn(true)
	host.pass(time.Hour)
	host.changePieces(0, host.Disks[0].Current(), func(piece *lio.Piece) { piece.Traffic.Read += size.GiB })
	if planned := expectResize(t, host, text, Moving, both); planned.Resizes["a"].MovedBytes != int64(size.GiB) {
		t.Errorf("got %v", planned.Resizes)
	}
	host.clientGoesOn(true)
	expectResize(t, host, text, "", "1.1=1 GiB")
}

func TestWithNoRoomForBothTheClientIsAskedToLeave(t *testing.T) {
	host, text := liveHost(t, "8G"), declare("a", "6G", 1)
	host.key(host.Disks[0].Pieces, true, scsi.NoRoom)
	expectResize(t, host, text, Leaving, "0.1=8 GiB")
	expectResize(t, host, text, Leaving, "0.1=8 GiB")
	host.pass(AnswerSettles)
	if expectResize(t, host, text, Refused, "0.1=8 GiB"); host.Disks[0].Closing {
		t.Error("it is still asked to leave")
	}
	host.pass(firstBackOff)
	expectResize(t, host, text, Leaving, "0.1=8 GiB")
	host.clientGoesOn(true)
	expectResize(t, host, text, "", "0.1=6 GiB")
}

func TestAKeyThatCrossesATrimStopsIt(t *testing.T) {
	host := liveHost(t, "1G")
	apply(t, host, declare("a", "2G", 1))
	_, planned := makePlan(t, host, declare("a", "1G", 1), Force{All: true})
	host.clientGoesOn(true)
	if err := host.perform(planned.Steps[0], Force{All: true}); planned.Steps[0].Action != Trim || err != ErrCameIntoUse { //nolint:errorlint // it is not wrapped
		t.Fatalf("%v gives %v", planned.Steps, err)
	}
	if host.Disks[0].Pieces[0].Closing {
		t.Error("a piece that stays was closed")
	}
	if apply(t, host, declare("a", "2G", 1)); host.Disks[0].Pieces[1].Closing {
		t.Error("the piece stays closed")
	}
}

// The model refuses to free a piece with a key, and to show part of a generation.
func TestAnyResizesAreSafeAndSettle(t *testing.T) {
	testkit.Check(t, func(t *rapid.T) {
		host := newHost()
		host.PageSize, host.Memory.Total, host.Memory.Available = 4*size.KiB, 4*size.TiB, 3900*size.GiB
		sizes := rapid.SampledFrom([]size.Bytes{size.GiB, size.GiB + 4*size.KiB, 2 * size.GiB, 600 * size.GiB, 1500 * size.GiB, 3 * size.TiB})
		textOf := func(amount size.Bytes) string { return declare("a", fmt.Sprint(int64(amount/size.KiB), "K"), 1) }
		amount := sizes.Draw(t, "size")
		for range 30 {
			switch rapid.IntRange(0, 5).Draw(t, "event") {
			case 0:
				amount = sizes.Draw(t, "size")
			case 1, 2:
				host.clientGoesOn(rapid.IntRange(0, 3).Draw(t, "fits") > 0)
			default:
				host.pass(time.Duration(rapid.IntRange(0, 40).Draw(t, "seconds")) * time.Second)
				_, planned := makePlan(t, host, textOf(amount), Force{})
				host.Attempts, host.killIn = planned.Attempts, rapid.IntRange(0, 12).Draw(t, "killed in")
				perform(t, host, planned.Steps, Force{})
				host.killIn, host.killed = 0, false
			}
		}
		var planned Plan
		for range 8 {
			host.pass(lastBackOff)
			planned = apply(t, host, textOf(amount))
			host.clientGoesOn(true)
		}
		disk := host.Disks[0]
		if refused := len(planned.Refusals) > 0; refused && amount < disk.Size || !refused && disk.Size != amount ||
			len(planned.Steps)+len(planned.Pending) > 0 || len(disk.Current()) != len(disk.Pieces) || len(disk.Pieces) > scsi.MostPieces {
			t.Fatalf("for %s it ends with %s and %+v", amount, layout(disk), planned)
		}
	})
}
