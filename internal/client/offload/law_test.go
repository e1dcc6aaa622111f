package offload

import (
	"testing"
	"time"

	"pgregory.net/rapid"

	"ramswap/internal/kernel/cgroup"
	"ramswap/internal/plumbing/size"
	"ramswap/internal/plumbing/testkit"
)

// program gives its cold pages first, and takes back at once each hot one that it has given.
type program struct {
	cgroup.Activity
	hot       size.Bytes
	faultTime time.Duration
	law       *law
}

func newProgram(all, hot size.Bytes, faultTime time.Duration) *program {
	p := &program{Activity: cgroup.Activity{Anonymous: all}, hot: hot, faultTime: faultTime}
	p.law = newLaw(p.Activity)
	return p
}

func (p *program) readBack(amount size.Bytes) {
	p.Anonymous, p.Refaults, p.IOWait = p.Anonymous+amount, p.Refaults+int64(amount/4096), p.IOWait+time.Duration(amount/4096)*p.faultTime
}

func (p *program) turn(share float64) size.Bytes {
	step := p.law.next(p.Activity, turnInterval, time.Hour, share)
	p.Anonymous -= step
	p.readBack(max(p.hot-p.Anonymous, 0))
	return step
}

func (p *program) run(span time.Duration, share float64) {
	for range span / turnInterval {
		p.turn(share)
	}
}

func TestWaitingStaysWithinTheShareAndColdPagesGo(t *testing.T) {
	const span = 3 * time.Hour
	testkit.Check(t, func(t *rapid.T) {
		all := size.Bytes(rapid.IntRange(32, 4096).Draw(t, "MiB")) * size.MiB
		hot := all / 100 * size.Bytes(rapid.IntRange(1, 100).Draw(t, "hot"))
		share := float64(rapid.IntRange(5, 100).Draw(t, "thousandths")) / 1000
		p := newProgram(all, hot, time.Duration(rapid.IntRange(10, 3000).Draw(t, "µs"))*time.Microsecond)
		if p.run(span, share); p.IOWait.Seconds() > share*span.Seconds() || p.Anonymous > hot+all/50 {
			t.Fatalf("it waited %s, and has %s left", p.IOWait, p.Anonymous)
		}
	})
}

func TestHalfOfAMostlyColdProgramGoesInTenMinutes(t *testing.T) {
	p := newProgram(4*size.GiB, 4*size.GiB*3/10, 30*time.Microsecond)
	if p.run(10*time.Minute, 0.005); p.Anonymous > 2*size.GiB {
		t.Errorf("%s are left", p.Anonymous)
	}
}

func TestARefaultStopsTheNextStep(t *testing.T) {
	for name, refault := range map[string]func(*program){
		"of its own pages": func(p *program) { p.Refaults += 1000 }, "of its files": func(p *program) { p.FileRefaults += 1000 },
	} {
		p := newProgram(size.GiB, 0, 0)
		p.run(time.Minute, 0.005)
		before := p.turn(0.005)
		if refault(p); before == 0 || p.turn(0.005) != 0 || !p.law.regretful {
			t.Errorf("%s: it went on", name)
		}
	}
}

func TestASweepIsPaidOffButAnOutageIsNot(t *testing.T) {
	for _, outage := range []bool{false, true} {
		p := newProgram(size.GiB, 0, time.Millisecond)
		p.run(time.Minute, 0.005)
		p.readBack(16 * size.MiB) // 4 s, which is half of 0.5% of 27 minutes
		if p.turn(0.005); outage {
			p.law.forgive()
		}
		before := p.Anonymous
		if p.run(20*time.Minute, 0.005); (p.Anonymous < before) != outage {
			t.Errorf("outage %t: %s have gone", outage, before-p.Anonymous)
		}
	}
}
