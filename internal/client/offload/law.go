package offload

import (
	"slices"
	"time"

	"ramswap/internal/kernel/cgroup"
	"ramswap/internal/kernel/memory"
	"ramswap/internal/plumbing/size"
)

const (
	// A unit earns credit at this part of its share of time, which leaves the rest for steps that it regrets later.
	aim = 0.5
	// It can save for creditSpan. It pays a debt off in at most debtSpan, as other pressure may have caused that.
	creditSpan, debtSpan = 2 * time.Minute, 6 * time.Hour
	// A step is at most a hundredth of what the unit could still give, and slowest is the least part of that.
	stepsInAll, slowest = 100, 1.0 / 32
	// The kernel reclaims in batches, so a smaller step would not be smaller.
	leastStep = 128 * size.KiB
	// More refaults than this part of the last step say that it has reached pages which are in use.
	regret = 8
	// A page is taken to cost a usual round trip until some of the unit's have come back.
	usualWait, usualPages = 100 * time.Microsecond, 16
	// longestRest is how many turns a unit is left alone after it has refaulted again and again, or had nothing to give.
	longestRest = 32
	// noticeTurns are more than a dead link can take to be noticed.
	noticeTurns = 12
)

// law chooses one unit's steps. The unit earns credit as time passes and spends it by waiting, and no step is larger
// than it could pay for if every page came back.
type law struct {
	last   cgroup.Activity
	credit time.Duration
	// earlier has the credit of the last turns, from the oldest.
	earlier [noticeTurns]time.Duration
	// pace is the part of the largest step that the next is to be, and step the last one.
	pace float64
	step size.Bytes
	// rest counts the turns to sit out, and nextRest is that after the next setback.
	rest, nextRest int
	// regretful is set from a setback until the next step.
	regretful bool
	// waited and refaults give the cost of a page.
	waited   time.Duration
	refaults int64
}

func newLaw(now cgroup.Activity) *law { return &law{last: now, pace: 0.25} }

// overlook lets a stretch pass that says nothing of the steps, such as an outage.
func (l *law) overlook(now cgroup.Activity) { l.last, l.step = now, 0 }

// forgive gives back what the unit has spent in waiting for a link that was not yet known to be dead.
func (l *law) forgive() { l.credit = max(l.credit, slices.Max(l.earlier[:])) }

// next returns the step to take now, or 0. All reads from the swap together took readTime meanwhile.
func (l *law) next(now cgroup.Activity, elapsed, readTime time.Duration, share float64) size.Bytes {
	// The disk's time leaves out the wake-up, and is counted in ticks.
	waited := now.WaitedSince(l.last, 2*readTime+10*time.Millisecond)
	refaults := now.Refaults - l.last.Refaults + now.FileRefaults - l.last.FileRefaults
	earned := func(span time.Duration) time.Duration { return time.Duration(float64(span) * share * aim) }
	copy(l.earlier[:], l.earlier[1:])
	l.earlier[noticeTurns-1] = l.credit
	l.credit = min(max(l.credit+earned(elapsed)-waited, -earned(debtSpan)), earned(creditSpan))
	if refaults > 0 {
		l.waited, l.refaults = l.waited+waited, l.refaults+refaults
	}
	regrets := size.Bytes(refaults)*memory.PageSize() > max(l.step, leastStep)/regret || waited > earned(elapsed)*2
	tookStep := l.step > 0
	l.overlook(now)
	switch {
	case regrets:
		l.backOff(tookStep)
		return 0
	case l.rest > 0:
		l.rest--
		return 0
	case tookStep:
		l.pace, l.nextRest = min(l.pace*1.25, 1), l.nextRest*7/8
	}
	cost := max((l.waited+usualPages*usualWait)/time.Duration(l.refaults+usualPages), time.Microsecond)
	affordable := size.Bytes(l.credit/cost) * memory.PageSize()
	if affordable >= leastStep && now.Anonymous >= leastStep {
		l.step = min(max(size.Bytes(float64(now.Anonymous)*l.pace/stepsInAll), leastStep), affordable).RoundDown(memory.PageSize())
		l.regretful = false
	}
	return l.step
}

// backOff rests for longer each time that a step has gone wrong.
func (l *law) backOff(afterStep bool) {
	if l.pace, l.regretful = max(l.pace/2, slowest), true; afterStep {
		l.nextRest = min(2*l.nextRest+1, longestRest)
		l.rest = l.nextRest
	}
}

// foundNothing spares the kernel a search in vain at every turn.
func (l *law) foundNothing() { l.rest = longestRest }
