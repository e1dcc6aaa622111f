package area

import (
	"errors"
	"io"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"ramswap/internal/dm"
	"ramswap/internal/fault"
	"ramswap/internal/scsi"
	"ramswap/internal/systemd"
)

// fakeKernel notes what the watcher does to it.
type fakeKernel struct {
	calls     []string
	queue     dm.State
	linkDown  bool
	completed uint64
}

func (k *fakeKernel) note(call string) error {
	if !slices.Contains(k.calls, call) {
		k.calls = append(k.calls, call)
	}
	return nil
}

func (k *fakeKernel) State() (dm.State, error)   { return k.queue, nil }
func (k *fakeKernel) Pause(string) error         { k.queue.Paused = true; return k.note("pause") }
func (k *fakeKernel) Resume(string) error        { k.queue.Paused = false; return k.note("resume") }
func (k *fakeKernel) Fail(string) error          { return k.note("fail") }
func (k *fakeKernel) Running() (bool, error)     { return !k.linkDown, nil }
func (k *fakeKernel) Completed() uint64          { return k.completed }
func (k *fakeKernel) Reconnect() error           { return k.note("reconnect") }
func (k *fakeKernel) StopReconnecting() error    { return k.note("disarm") }
func (k *fakeKernel) BeginStall() error          { return k.note("ease") }
func (k *fakeKernel) Swapping() []string         { _ = k.note("list"); return nil }
func (k *fakeKernel) DuringStall() (bool, error) { return false, k.note("rescue") }
func (k *fakeKernel) Recover() (bool, error)     { return true, k.note("recover") }
func (k *fakeKernel) Leave() error               { return k.note("leave") }

type story struct {
	*testing.T
	*fakeKernel
	w   *watcher
	now time.Time
}

func tell(t *testing.T, found dm.State) *story {
	k := &fakeKernel{queue: found}
	s := &story{t, k, &watcher{name: t.Name(), journal: systemd.NewJournal(io.Discard), queue: k, link: k, rescue: k}, time.Now()}
	s.w.hasPages.Store(true)
	s.w.settled.Store(true)
	s.w.begin(found, 0, s.now)
	return s
}

func (s *story) after(wait time.Duration, state, calls string) {
	s.Helper()
	s.now = s.now.Add(wait)
	s.w.tick(s.now)
	if got := strings.Join(s.calls, " "); s.w.verdict().state != state || got != calls {
		s.Fatalf("%s after %q, want %s after %q", s.w.verdict().state, got, state, calls)
	}
	s.calls = nil
}

func TestSilenceOnlyPausesAndTheRescueComesBeforeTheReconnect(t *testing.T) {
	s := tell(t, dm.State{})
	s.after(7*time.Second, Active, "")
	s.after(time.Second, Stalled, "ease pause rescue reconnect")
	s.w.hear(errors.New("transport failed"), s.now)
	s.after(1000*time.Hour, Stalled, "rescue reconnect")
	s.w.hear(nil, s.now)
	s.after(time.Second, Active, "resume disarm recover")
}

func TestAReconnectByIPWaitsForTheNextHop(t *testing.T) {
	s := tell(t, dm.State{})
	s.w.target, s.linkDown = netip.MustParseAddrPort("192.0.2.1:5555"), true
	s.after(0, Stalled, "ease pause rescue")
	for range 100 {
		s.w.postponeReconnect(s.now)
		s.after(time.Second, Stalled, "rescue")
	}
	s.w.reconnectAt.Store(nil)
	s.after(0, Stalled, "rescue reconnect")

	// So does a new owner's, however old the stall.
	s.w.begin(dm.State{Paused: true}, time.Hour, s.now)
	s.after(time.Second, Stalled, "ease pause rescue")
}

func TestAStuckLookAtTheNextHopDoesNotBarTheReconnect(t *testing.T) {
	s := tell(t, dm.State{})
	s.w.target, s.linkDown = netip.MustParseAddrPort("192.0.2.1:5555"), true
	s.after(0, Stalled, "ease pause rescue")
	s.after(lookPatience, Stalled, "rescue reconnect")
}

func TestFinishedIOIsASignOfLife(t *testing.T) {
	s := tell(t, dm.State{})
	for s.completed = 1; s.completed < 5; s.completed++ {
		s.after(time.Minute, Active, "")
	}
}

func TestAnOldAnswerDoesNotResumeOnADeadLink(t *testing.T) {
	s := tell(t, dm.State{})
	s.linkDown = true
	s.after(0, Stalled, "ease pause rescue reconnect")
	s.w.hear(nil, s.now)
	s.after(0, Stalled, "rescue reconnect")
}

func TestALossIsFinal(t *testing.T) {
	s := tell(t, dm.State{Paused: true})
	s.after(0, Stalled, "ease pause rescue reconnect")
	s.w.hear(scsi.ErrNoSuchLUN, s.now)
	s.w.hear(nil, s.now)
	s.after(0, Lost, "list fail disarm leave")

	s = tell(t, dm.State{Paused: true, Failing: true})
	s.w.hear(nil, s.now)
	s.after(0, Lost, "list fail disarm leave")
}

func TestGiveUpAfter(t *testing.T) {
	s := tell(t, dm.State{Paused: true})
	s.w.giveUpAfter.Store(int64(time.Minute))
	s.after(59*time.Second, Stalled, "ease pause rescue reconnect")
	s.after(time.Second, Lost, "list fail disarm leave")
	if why := s.w.verdict().why; !fault.Is(why, fault.Abandoned) {
		t.Errorf("got %v", why)
	}

	// A new owner keeps the old one's deadline.
	s = tell(t, dm.State{})
	s.w.giveUpAfter.Store(int64(time.Minute))
	s.w.begin(dm.State{Paused: true}, 59*time.Second, s.now)
	s.after(time.Second, Lost, "ease pause list fail disarm leave")
}
