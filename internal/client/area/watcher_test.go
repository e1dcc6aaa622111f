package area

import (
	"errors"
	"io"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"ramswap/internal/client/stamp"
	"ramswap/internal/kernel/dm"
	"ramswap/internal/kernel/md"
	"ramswap/internal/kernel/scsi"
	"ramswap/internal/kernel/systemd"
	"ramswap/internal/plumbing/fault"
)

// fakeKernel notes what the watcher does to it.
type fakeKernel struct {
	calls          []string
	short, drifted bool
}

func (k *fakeKernel) note(call string) error {
	if !slices.Contains(k.calls, call) {
		k.calls = append(k.calls, call)
	}
	return nil
}

func (k *fakeKernel) Short() bool                { return k.short }
func (k *fakeKernel) Drifted() bool              { return k.drifted }
func (k *fakeKernel) BeginStall() error          { return k.note("ease") }
func (k *fakeKernel) Swapping() []string         { _ = k.note("list"); return nil }
func (k *fakeKernel) DuringStall() (bool, error) { return false, k.note("rescue") }
func (k *fakeKernel) Recover() (bool, error)     { return true, k.note("recover") }
func (k *fakeKernel) Leave() error               { return k.note("leave") }

// fakeDisk is all that lies under one leg.
type fakeDisk struct {
	kernel   *fakeKernel
	leg      *leg
	queue    dm.State
	standing md.Standing
	// A link that is down is blocked for a second, and then fails its I/O.
	linkDown, blocked, busy, deadChannel bool
	completed                            uint64
}

func (d *fakeDisk) note(call string) error   { return d.kernel.note(call + d.leg.name) }
func (d *fakeDisk) State() (dm.State, error) { return d.queue, nil }
func (d *fakeDisk) Pause(string) error       { d.queue.Paused = true; return d.note("pause") }
func (d *fakeDisk) Resume(string) error      { d.queue.Paused = false; return d.note("resume") }
func (d *fakeDisk) Fail(string) error {
	d.queue = dm.State{Paused: true, Failing: true}
	return d.note("fail")
}
func (d *fakeDisk) Running() (bool, error)    { return !d.linkDown, nil }
func (d *fakeDisk) Failing() bool             { return d.linkDown && !d.blocked }
func (d *fakeDisk) Unanswered(time.Time) bool { return d.deadChannel }
func (d *fakeDisk) Writes() uint64            { return d.completed }
func (d *fakeDisk) Completed() uint64         { return d.completed }
func (d *fakeDisk) Reconnect() error          { return d.note("reconnect") }
func (d *fakeDisk) StopReconnecting() error   { return d.note("disarm") }
func (d *fakeDisk) Standing() md.Standing     { return d.standing }
func (d *fakeDisk) Empty() bool               { return !d.busy }
func (d *fakeDisk) Close()                    {}

type failer interface {
	Helper()
	Fatalf(string, ...any)
}

// story has the first of its disks at hand.
type story struct {
	t failer
	*fakeKernel
	*fakeDisk
	disks []*fakeDisk
	w     *watcher
	now   time.Time
}

func tell(t failer, found dm.State) *story {
	return tellOf(t, 0, &fakeDisk{queue: found, standing: md.Whole})
}

// tellOf names several disks A, B and so on.
func tellOf(t failer, stalledFor time.Duration, disks ...*fakeDisk) *story {
	k := &fakeKernel{}
	s := &story{t, k, disks[0], disks, &watcher{name: "_test", journal: systemd.NewJournal(io.Discard), rescue: k}, time.Now()}
	var legs []*leg
	for index, d := range disks {
		d.kernel, d.leg = k, &leg{index: index, queue: d, link: d, backlog: d, found: d.queue}
		d.leg.abort = func(*systemd.Journal) { d.linkDown, _ = true, d.note("abort") }
		d.leg.sweep = func(*systemd.Journal) {}
		if d.leg.setPlace(d); len(disks) > 1 {
			d.leg.name = string(rune('A' + index))
		}
		legs = append(legs, d.leg)
	}
	s.w.hasPages.Store(true)
	s.w.settled.Store(true)
	s.w.begin(legs, stalledFor, s.now)
	return s
}

func (s *story) hear(from *fakeDisk, answer error) {
	s.w.hear(heard{from.leg, s.now, answer, true}, s.now)
}

func (s *story) after(wait time.Duration, state, calls string) {
	s.t.Helper()
	s.now = s.now.Add(wait)
	s.w.tick(s.now)
	if got := strings.Join(s.calls, " "); s.w.verdict().state != state || got != calls {
		s.t.Fatalf("%s after %q, want %s after %q", s.w.verdict().state, got, state, calls)
	}
	s.calls = nil
}

func TestSilenceOnlyPausesAndTheRescueComesBeforeTheReconnect(t *testing.T) {
	s := tell(t, dm.State{})
	s.after(7*time.Second, Active, "")
	s.after(time.Second, Stalled, "ease pause rescue")
	s.after(abortDelay, Stalled, "abort rescue")
	s.hear(s.fakeDisk, errors.New("transport failed"))
	s.after(1000*time.Hour, Stalled, "rescue reconnect")
	s.linkDown = false
	s.hear(s.fakeDisk, nil)
	s.after(time.Second, Active, "resume disarm recover")
}

func TestNoReconnectWhileTheDiskMayStillHaveIO(t *testing.T) {
	s := tell(t, dm.State{})
	s.linkDown, s.blocked = true, true
	s.after(0, Stalled, "ease pause rescue")
	s.after(time.Minute, Stalled, "rescue")
	s.blocked = false
	s.after(0, Stalled, "rescue reconnect")
}

func TestAfterABreakOnlyAFencedAnswerResumes(t *testing.T) {
	s := tell(t, dm.State{})
	early := heard{s.leg, s.now, nil, true}
	s.linkDown = true
	s.after(time.Second, Stalled, "ease pause rescue reconnect")
	s.linkDown = false
	s.w.hear(early, s.now)
	s.w.hear(heard{s.leg, s.now, nil, false}, s.now)
	s.after(time.Minute, Stalled, "rescue reconnect")
	s.hear(s.fakeDisk, nil)
	s.after(0, Active, "resume disarm recover")
}

func TestADiskThatFailsItsProofIsLost(t *testing.T) {
	for _, proof := range []error{stamp.ErrOlder, stamp.ErrForeign, stamp.ErrNone} {
		s := tell(t, dm.State{Paused: true})
		s.hear(s.fakeDisk, proof)
		s.hear(s.fakeDisk, nil)
		if s.after(0, Lost, "ease pause list fail disarm leave"); !fault.Is(s.w.verdict().why, fault.DiskChanged) {
			t.Errorf("%v gave %v", proof, s.w.verdict().why)
		}
	}
}

func TestOneDeadChannelIsAStall(t *testing.T) {
	s := tell(t, dm.State{})
	s.deadChannel, s.completed = true, 1
	s.after(time.Second, Stalled, "ease pause rescue")
	s.hear(s.fakeDisk, nil)
	s.after(abortDelay, Stalled, "abort rescue")
}

func TestWithMemoryShortASecondOfSilenceBeginsTheRescue(t *testing.T) {
	s := tell(t, dm.State{})
	s.busy = true
	for range 2 * quietTicks {
		s.after(pollInterval, Active, "")
	}
	s.short = true
	s.after(pollInterval, Stalled, "ease rescue pause")
	s.w.hear(heard{s.leg, s.now, nil, false}, s.now)
	s.after(pollInterval, Active, "resume disarm recover")
}

func TestASlowLinkIsGivenLonger(t *testing.T) {
	s := tell(t, dm.State{})
	s.busy, s.short = true, true
	answerAfter := func(ticks int) {
		for range ticks {
			s.after(pollInterval, Active, "")
		}
		s.completed++
		s.after(pollInterval, Active, "")
	}
	answerAfter(quietTicks - 1)
	answerAfter(2 * quietTicks)
	s.now = s.now.Add(lullMemory)
	answerAfter(0)
	for range quietTicks - 1 {
		s.after(pollInterval, Active, "")
	}
	s.after(pollInterval, Stalled, "ease rescue pause")
}

func TestAReserveThatWasRemovedIsTakenAgain(t *testing.T) {
	s := tell(t, dm.State{})
	s.after(0, Active, "")
	s.drifted = true
	s.after(driftInterval, Active, "recover")
}

func TestAQueueThatIsMovingIsNotFailed(t *testing.T) {
	s := tell(t, dm.State{Paused: true})
	s.leg.fate.Store(queueMoved)
	s.w.abandon(errGivenUp)
	s.after(0, Stalled, "ease pause list")
	s.leg.fate.Store(queueAsFound)
	s.after(0, Lost, "fail disarm leave")
}

func TestAReconnectByIPWaitsForTheNextHop(t *testing.T) {
	s := tell(t, dm.State{})
	s.leg.target, s.linkDown = netip.MustParseAddrPort("192.0.2.1:5555"), true
	s.after(0, Stalled, "ease pause rescue")
	for range 100 {
		s.leg.postponeReconnect(s.now)
		s.after(time.Second, Stalled, "rescue")
	}
	s.leg.reconnectAt.Store(nil)
	s.after(0, Stalled, "rescue reconnect")

	// So does a new owner's, however old the stall.
	s.leg.found = s.queue
	s.w.begin(s.w.legs(), time.Hour, s.now)
	s.after(time.Second, Stalled, "pause rescue")
}

func TestAStuckLookAtTheNextHopDoesNotBarTheReconnect(t *testing.T) {
	s := tell(t, dm.State{})
	s.leg.target, s.linkDown = netip.MustParseAddrPort("192.0.2.1:5555"), true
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
	s.hear(s.fakeDisk, nil)
	s.after(0, Stalled, "rescue reconnect")
}

func TestALossIsFinal(t *testing.T) {
	s := tell(t, dm.State{Paused: true})
	s.after(0, Stalled, "ease pause rescue")
	s.hear(s.fakeDisk, scsi.ErrNoSuchLUN)
	s.hear(s.fakeDisk, nil)
	s.after(0, Lost, "list fail disarm leave")

	s = tell(t, dm.State{Paused: true, Failing: true})
	s.hear(s.fakeDisk, nil)
	s.after(0, Lost, "list leave")
}

func TestGiveUpAfter(t *testing.T) {
	s := tell(t, dm.State{Paused: true})
	s.w.giveUpAfter.Store(int64(time.Minute))
	s.after(59*time.Second, Stalled, "ease pause abort rescue")
	s.after(time.Second, Lost, "list fail disarm leave")
	if why := s.w.verdict().why; !fault.Is(why, fault.Abandoned) {
		t.Errorf("got %v", why)
	}

	// A new owner keeps the old one's deadline.
	s = tellOf(t, 59*time.Second, &fakeDisk{queue: dm.State{Paused: true}, standing: md.Whole})
	s.w.giveUpAfter.Store(int64(time.Minute))
	s.after(time.Second, Lost, "ease pause list fail disarm leave")
}
