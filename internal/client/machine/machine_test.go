package machine

import (
	"strings"
	"testing"
	"time"

	"ramswap/internal/plumbing/size"
)

// The simulator tests the machine as a whole. These tests pin its thresholds.

type handle struct{}

func (handle) Close() {}

// bench has an owner of one live swap, whose jobs all succeed at once, but for heartbeats while it is silent.
type bench struct {
	*testing.T
	*State
	readings Readings
	memory   Memory
	silent   bool
	// hopSilent keeps the next hop from answering, and stuck keeps an operation from ending.
	hopSilent bool
	stuck     Op
	done      []Action
}

var plenty = Memory{Known: true, Available: size.GiB, Spare: size.GiB, Usable: size.GiB, Headroom: size.GiB, Reserve: 32 * size.MiB, Floor: 16 * size.MiB}

func newBench(t *testing.T, byIP bool) *bench {
	b := &bench{T: t, State: New(Options{Name: "a"}, time.Hour), memory: plenty}
	b.link().State, b.link().Counted, b.readings.Slots[0].Queue.Busy = LinkRunning, true, No
	b.pass(2 * time.Second)
	b.slots[0].path().byIP, b.done = byIP, nil
	return b
}

func (b *bench) link() *LinkReading { return &b.readings.Slots[0].Links[0] }

func (b *bench) answer(a Action) (Event, bool) {
	e := Event{Op: a.Op, Site: a.Site, Memory: b.memory, Config: &Config{}, Report: &Report{}}
	e.Report.Members[0].Target = "192.0.2.1:5555"
	switch a.Op {
	case SurveySwap:
		e.Survey = Survey{On: Yes, Queues: [Slots]bool{true}}
	case OpenQueue:
		e.Queue, e.QueueFacts.Attached = handle{}, true
	case OpenSession:
		e.Session = handle{}
	case ReadStamps:
		e.DiskFacts.Stamped = Yes
	case Heartbeat:
		if b.silent {
			e.Err = errNoAnswer
		}
	case AskNextHop:
		e.Yes = !b.hopSilent && !a.Yes
	case RecoverReserve:
		e.Yes = true
	}
	return e, a.Op.HasResult() && a.Op != b.stuck
}

func (b *bench) pass(length time.Duration) {
	for end := b.now + length; b.now < end; {
		for events, now := []Event{{}}, min(max(b.wakeAt, b.now+time.Millisecond), end); len(events) > 0; events = events[1:] {
			events[0].Now, events[0].Readings = now, &b.readings
			for _, a := range Step(b.State, &events[0]) {
				b.done = append(b.done, a)
				if e, ends := b.answer(a); ends {
					events = append(events, e)
				}
			}
		}
	}
}

var opNames = map[Op]string{
	EaseLimits: "ease", HoldWorkload: "hold", ReleaseReserve: "release", PauseQueue: "pause", ResumeQueue: "resume", FailQueue: "fail",
	AbortConnection: "abort", StartReconnecting: "reconnect", StopReconnecting: "stop", RecoverReserve: "recover",
}

// after checks the order of what matters among the actions since the last check.
func (b *bench) after(length time.Duration, want string) {
	b.Helper()
	b.pass(length)
	var names []string
	for _, a := range b.done {
		if name := opNames[a.Op]; name != "" {
			names = append(names, name)
		}
	}
	if got := strings.Join(names, " "); got != want {
		b.Fatalf("got %q, want %q", got, want)
	}
	b.done = nil
}

func TestSilenceOnlyPausesAndTheRescueComesBeforeTheReconnect(t *testing.T) {
	b := newBench(t, false)
	b.silent = true
	b.after(silenceLimit-heartbeatInterval-Tick, "")
	b.after(heartbeatInterval+2*Tick, "ease pause")
	b.after(abortDelay, "abort")
	b.link().State = LinkBlocked
	b.after(time.Minute, "")
	b.link().State, b.memory.Available = LinkFailingFast, size.MiB
	b.after(time.Minute, "hold reconnect")
	b.link().State, b.silent = LinkRunning, false
	b.after(time.Second, "stop resume recover")
}

func TestAStuckRescueDelaysThePauseAndTheReleaseOnlySoLong(t *testing.T) {
	b := newBench(t, false)
	b.stuck, b.link().State, b.memory.Available = EaseLimits, LinkFailingFast, size.MiB
	b.after(workerTimeout, "ease")
	b.after(2*Tick, "pause release reconnect")
}

func TestFinishedIOIsASignOfLife(t *testing.T) {
	b := newBench(t, false)
	b.silent = true
	for range 10 {
		b.link().Completed++
		b.after(silenceLimit-time.Second, "")
	}
}

func TestOneDeadChannelIsAStall(t *testing.T) {
	b := newBench(t, false)
	b.link().OldestProbe = b.now
	b.after(channelSilenceLimit-Tick, "")
	b.after(2*Tick+abortDelay, "ease pause abort")
}

func TestWithMemoryShortALullIsAStallUnlessTheLinkIsUsuallyAsSlow(t *testing.T) {
	b := newBench(t, false)
	b.silent, b.readings.Slots[0].Queue.Busy = true, Yes
	answerAfter := func(length time.Duration) {
		b.Helper()
		b.after(length, "")
		b.link().Completed++
		b.after(Tick, "")
	}
	answerAfter(2 * shortestLull)
	b.memory.Available = size.MiB
	answerAfter(5 * shortestLull)
	for start := b.now; b.now-start < lullMemory+time.Second; {
		answerAfter(Tick)
	}
	b.after(shortestLull, "ease hold pause")
	b.silent = false
	b.after(time.Second, "resume recover")
}

func TestWhenTheWorkloadIsHeld(t *testing.T) {
	for name, c := range map[string]struct {
		change        func(*Memory)
		atOnce, later string
		dropped       size.Bytes
	}{
		"plenty":              {func(*Memory) {}, "", "", 0},
		"short":               {func(m *Memory) { m.Available = 63 * size.MiB }, " hold", "", 0},
		"dirty pages":         {func(m *Memory) { m.Dirty = m.Available }, " hold", "", 0},
		"a dry node":          {func(m *Memory) { m.NodeDry = true }, " hold", "", 0},
		"unreadable":          {func(m *Memory) { *m = Memory{} }, " hold", "", 0},
		"another swap's hold": {func(m *Memory) { m.Holding = true }, " hold", "", 0},
		"higher swap":         {func(m *Memory) { m.Available, m.Headroom, m.SwapsElsewhere = 0, 0, true }, "", "", 0},
		"page cache":          {func(m *Memory) { m.Spare, m.CleanCache = 8*size.MiB, size.GiB }, "", "", 56 * size.MiB},
		"cache that stays":    {func(m *Memory) { m.Headroom, m.CleanCache = 0, size.GiB }, "", "hold", 64 * size.MiB},
		"cache after the release": {
			func(m *Memory) { m.Available, m.Usable, m.CleanCache = 0, 2*size.MiB, size.GiB }, " hold", "", 14 * size.MiB,
		},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t, false)
			b.link().State = LinkBlocked
			c.change(&b.memory)
			b.pass(3 * Tick)
			var dropped size.Bytes
			for _, a := range b.done {
				if a.Op == DropCache {
					dropped = a.Size
				}
			}
			if dropped != c.dropped {
				t.Errorf("%s of page cache is dropped, want %s", dropped, c.dropped)
			}
			b.after(0, "ease"+c.atOnce+" pause")
			b.after(dropTimeout, c.later)
		})
	}
}

func TestAReconnectByIPWaitsForTheNextHop(t *testing.T) {
	b := newBench(t, true)
	b.link().State, b.hopSilent = LinkFailingFast, true
	b.after(time.Minute, "ease pause")
	b.hopSilent = false
	b.after(time.Second, "reconnect")

	b = newBench(t, true)
	b.link().State, b.stuck = LinkFailingFast, AskNextHop
	b.after(nextHopTimeout-Tick, "ease pause")
	b.after(time.Second, "reconnect")
}

func TestTheKernelsLongerPausesAreCutShort(t *testing.T) {
	b := newBench(t, false)
	b.link().State, b.link().FailedReconnects = LinkFailingFast, longWaitFrom-1
	b.after(time.Minute, "ease pause reconnect")
	b.link().FailedReconnects++
	b.after(shortWait, "")
	b.after(time.Minute, "reconnect")
}

func TestALocalDiskIsNeitherResetNorReconnected(t *testing.T) {
	b := newBench(t, false)
	b.slots[0].local, b.silent = true, true
	b.after(time.Minute, "ease pause")
}

func TestUnknownPermitsNothingThatDestroys(t *testing.T) {
	s := New(Options{Name: "a"}, time.Hour)
	s.slots[1].phase, s.slots[2].phase = Whole, Opening
	for _, op := range []Op{FailQueue, RemoveMember, Format, MoveQueue, LiftQueue, FailAllQueues, RemoveLayers, RemoveQueue, ReleaseKey, DeleteSession} {
		if s.start(Action{Op: op, Site: 1}) {
			t.Errorf("operation %d was started", op)
		}
	}
}

func TestAFillHurriesOnlyWhileTheLastWholeCopyIsAskedFor(t *testing.T) {
	for asked, want := range map[int]bool{0: false, 1: true, 2: false} {
		s := New(Options{Name: "a"}, time.Hour)
		s.phase, s.watch.health, s.shape.Members, s.count = On, Sound, 2, 2
		s.listed[0], s.listed[1] = &s.slots[1], &s.slots[2]
		s.slots[1].phase, s.slots[2].phase = Whole, Filling
		s.slots[asked].askedAt = s.now
		s.tendMirror()
		if got := s.actions[:s.emitted]; len(got) != 1 || got[0].Op != SettleArray || got[0].Yes != want {
			t.Errorf("slot %d is asked for: %+v", asked, got)
		}
	}
}
