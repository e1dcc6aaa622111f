package area

import (
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"ramswap/internal/kernel/dm"
	"ramswap/internal/kernel/md"
	"ramswap/internal/kernel/scsi"
	"ramswap/internal/kernel/srp"
	"ramswap/internal/plumbing/testkit"
)

func tellMirror(t failer, standings ...md.Standing) (s *story, a, b *fakeDisk) {
	var disks []*fakeDisk
	for _, standing := range standings {
		disks = append(disks, &fakeDisk{standing: standing})
	}
	return tellOf(t, 0, disks...), disks[0], disks[1]
}

func TestACopyIsDroppedOnlyForOneThatHasAnsweredSince(t *testing.T) {
	s, a, b := tellMirror(t, md.Whole, md.Whole)
	early := heard{b.leg, s.now, nil, true}
	a.linkDown, a.busy = true, true
	s.after(time.Second, Stalled, "ease pauseA rescue")
	s.w.hear(early, s.now)
	s.after(time.Second, Stalled, "rescue")
	s.hear(b, nil)
	s.after(0, Stalled, "failA disarmA rescue")
	a.busy = false
	s.after(0, Active, "recover")

	// md still takes A for whole, and the last copy waits all the same.
	b.linkDown = true
	s.hear(a, nil)
	s.after(1000*time.Hour, Stalled, "ease pauseB rescue reconnectB")
}

func TestADroppedCopysIOIsEndedIfNothingElseWouldEndIt(t *testing.T) {
	for name, c := range map[string]struct {
		meanwhile    func(*fakeDisk)
		state, calls string
	}{
		"stuck":  {func(*fakeDisk) {}, Stalled, "abortA rescue"},
		"moving": {func(d *fakeDisk) { d.completed++ }, Stalled, "rescue"},
		"failed": {func(d *fakeDisk) { d.linkDown = true }, Stalled, "rescue"},
		"ended":  {func(d *fakeDisk) { d.busy = false }, Active, "recover"},
	} {
		t.Run(name, func(t *testing.T) {
			s, a, b := tellMirror(t, md.Whole, md.Whole)
			a.busy, b.completed = true, 1
			s.after(silenceLimit, Stalled, "ease pauseA rescue")
			s.now = s.now.Add(time.Second)
			s.hear(b, nil)
			s.after(0, Stalled, "failA disarmA rescue")
			s.after(srp.SweepTime-time.Second, Stalled, "rescue")
			c.meanwhile(a)
			if s.after(time.Second, c.state, c.calls); a.busy {
				s.after(time.Second, Stalled, "rescue")
			}
		})
	}
}

func TestCopiesThatWentTogetherMayComeBackApart(t *testing.T) {
	for _, late := range []time.Duration{returnGrace - time.Second, returnGrace} {
		s, a, b := tellMirror(t, md.Whole, md.Whole)
		a.linkDown, b.linkDown = true, true
		s.after(silenceLimit, Stalled, "ease pauseA pauseB rescue reconnectA reconnectB")
		s.after(time.Minute, Stalled, "rescue reconnectA reconnectB")
		a.linkDown = false
		s.hear(a, nil)
		a.completed++
		if late < returnGrace {
			s.after(late, Stalled, "resumeA disarmA rescue reconnectB")
			b.linkDown = false
			s.hear(b, nil)
			s.after(0, Active, "resumeB disarmB recover")
		} else {
			s.after(late, Active, "resumeA disarmA failB disarmB recover")
		}
	}
}

func TestAHiccupCostsNoCopy(t *testing.T) {
	s, a, b := tellMirror(t, md.Whole, md.Whole)
	a.busy, s.short = true, true
	for range quietTicks - 1 {
		s.after(pollInterval, Active, "")
	}
	s.after(pollInterval, Stalled, "ease rescue pauseA")
	s.now = s.now.Add(time.Second)
	s.hear(b, nil)
	s.after(0, Stalled, "rescue")
	s.hear(a, nil)
	s.after(0, Active, "resumeA disarmA recover")
}

func TestASpareSavesNothing(t *testing.T) {
	s, a, b := tellMirror(t, md.Whole, md.Spare)
	a.linkDown = true
	s.after(time.Second, Stalled, "ease pauseA rescue reconnectA")
	s.now = s.now.Add(time.Second)
	s.hear(b, nil)
	s.after(0, Stalled, "rescue reconnectA")
	s.hear(a, scsi.ErrNoSuchLUN)
	s.after(0, Lost, "list failB disarmB failA disarmA leave")
}

func TestADrainTakesAnyCopyButTheOnlyWholeOne(t *testing.T) {
	s, a, b := tellMirror(t, md.Whole, md.Spare)
	askedAt := s.now
	a.leg.askedAt.Store(&askedAt)
	s.now = s.now.Add(time.Second)
	s.hear(b, nil)
	if s.after(0, Active, ""); s.w.lastIfAsked() != a.leg {
		t.Error("the owner must answer for A")
	}
	b.standing = md.Whole
	b.leg.askedAt.Store(&askedAt)
	s.hear(a, nil)
	if s.after(0, Active, "failA disarmA"); s.w.lastIfAsked() != b.leg {
		t.Error("the owner must answer for B")
	}
}

func TestAnInterruptedFillStartsOver(t *testing.T) {
	s, a, _ := tellMirror(t, md.Whole, md.Whole, md.Spare)
	s.hear(a, scsi.ErrNoSuchLUN)
	s.after(0, Active, "failC disarmC failA disarmA")
}

func TestANewOwnerNeverRevivesAFailedQueue(t *testing.T) {
	failed := dm.State{Paused: true, Failing: true}
	s := tellOf(t, 0, &fakeDisk{queue: failed, standing: md.Whole}, &fakeDisk{standing: md.Whole})
	s.hear(s.fakeDisk, nil)
	s.after(0, Active, "")
	s = tellOf(t, 0, &fakeDisk{queue: failed, standing: md.Whole}, &fakeDisk{standing: md.Spare})
	s.after(0, Lost, "list failB disarmB leave")
}

func TestAFillBeginsUnderTheRescue(t *testing.T) {
	s, _, _ := tellMirror(t, md.Whole, md.Spare)
	s.w.wantsRoom.Store(true)
	if s.after(0, Active, "ease rescue"); s.w.hasRoom.Load() {
		t.Error("the rescue has had no time")
	}
	if s.after(roomDelay, Active, "rescue"); !s.w.hasRoom.Load() {
		t.Error("the rescue has had its time")
	}
	s.w.wantsRoom.Store(false)
	s.after(0, Active, "recover")
}

// Cables go and return, targets restart and drain, and fills end, in any order.
func TestNoOrderOfEventsThrowsAwayTheLastCopy(t *testing.T) {
	testkit.Check(t, func(t *rapid.T) {
		others := rapid.SliceOfN(rapid.SampledFrom([]md.Standing{md.Whole, md.Spare, md.Outside}), 1, 3).Draw(t, "others")
		s, _, _ := tellMirror(t, append([]md.Standing{md.Whole}, others...)...)
		restarted, failed := map[*fakeDisk]bool{}, map[*fakeDisk]bool{}
		holds := func(d *fakeDisk) bool { return d.standing == md.Whole && !d.queue.Failing }
		pass := func(seconds int) {
			for range seconds {
				s.now = s.now.Add(time.Second)
				for _, d := range s.disks {
					survivor := slices.ContainsFunc(s.disks, func(d *fakeDisk) bool { return holds(d) && !restarted[d] })
					if !d.linkDown && restarted[d] {
						s.hear(d, scsi.ErrNoSuchLUN)
					} else if !d.linkDown {
						s.hear(d, nil)
					}
					if s.w.tick(s.now); s.w.verdict().state == Lost && survivor {
						t.Fatalf("lost with a whole copy left: %v", s.calls)
					}
					if failed[d] && !d.queue.Paused {
						t.Fatalf("%s was resumed after it had missed writes", d.leg.name)
					}
					failed[d] = d.queue.Failing
				}
				if s.w.verdict().state != Lost && !slices.ContainsFunc(s.disks, holds) {
					t.Fatalf("the last whole copy was dropped: %v", s.calls)
				}
			}
		}
		for range rapid.IntRange(1, 12).Draw(t, "events") {
			switch d, askedAt := s.disks[rapid.IntRange(0, len(s.disks)-1).Draw(t, "disk")], s.now; rapid.IntRange(0, 4).Draw(t, "event") {
			case 0, 1:
				d.linkDown = !d.linkDown
			case 2:
				restarted[d] = true
			case 3:
				d.leg.askedAt.Store(&askedAt)
			case 4:
				if d.standing == md.Spare && !d.queue.Failing {
					d.standing = md.Whole
				}
			}
			pass(rapid.IntRange(0, 20).Draw(t, "seconds"))
		}
		pass(20)
		if slices.ContainsFunc(s.disks, func(d *fakeDisk) bool { return holds(d) && !d.linkDown }) && s.w.verdict().state != Active {
			t.Fatalf("still %s, although a whole copy answers: %v", s.w.verdict().state, s.calls)
		}
	})
}
