package machine

import (
	"time"

	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/size"
)

// A swap's size is fixed at swapon. So it grows by a further area, on pieces that the target has added, and it
// shrinks by a new area on a new generation, into which a swapoff of the old ones moves the pages.
// Each step is chosen from what the kernel has, so any owner can go on where another has stopped.

const (
	// changeRetry follows a step that has failed, and shrinkRetry a look that has found no room.
	changeRetry, shrinkRetry = 5 * time.Second, 10 * time.Second
	// leastGrowth is worth one of the kernel's few areas.
	leastGrowth = size.MiB
)

// change is the one that is under way.
type change struct {
	steps sequence
	// member is the one whose pieces or queue change, and site where the last job went.
	member *Member
	site   int
	layout Layout
	// from and to bound a new area. An area that ends by from is to go.
	from, to  size.Bytes
	notBefore Time
	why       Why
}

// reshapes reports whether the array's size is changing, or is not known.
func (c *change) reshapes() bool { return c.steps.op == ExtendSwap || c.steps.op == MeasureSwap }

// resize is a member's answer to a new generation of size bytes.
type resize struct {
	size              size.Bytes
	accepted, refused bool
	// lookAt is when a refusal is next thought over, and releaseAt when pieces that are not in use are next let go.
	lookAt, releaseAt Time
}

func (s *State) noteOffer(m *Member, offer Offer) {
	if offer.Next != m.offer.Next && m.layout.Next.Count == 0 {
		m.resize = resize{}
	}
	m.offer = offer
}

// keeper returns the member on which the swap is shrinking. The others have no room for both areas, so they leave meanwhile.
func (s *State) keeper() *Member {
	for _, m := range s.members() {
		if m.whole() && (m.resize.accepted || m.layout.Next.Count > 0) {
			return m
		}
	}
	return nil
}

func (s *State) preparesLift() bool { return s.running(PrepareLift, s.change.site) == PrepareLift }

func (s *State) tendChange() {
	c := &s.change
	if s.phase != On || !s.allKnown() || s.watch.doom.IsSet() {
		return
	}
	calm := s.watch.health == Sound && s.leaving.purpose == staying && !s.markedDown()
	if !c.steps.started && c.steps.op != MeasureSwap && c.steps.op != None && (!calm || !c.member.whole() || c.member.site() != c.site && c.steps.op.perSlot()) {
		c.steps.next(None, s.now)
	}
	if c.steps.op == None && calm && s.passed(c.notBefore) && s.roster.named {
		c.why = Why{}
		s.chooseChange()
	}
	if op := c.steps.op; op != None && !c.steps.started {
		a := Action{Layout: c.layout, Offset: c.from, Size: c.to, Target: c.member.target, Text: c.member.serial, Config: s.settings.inForce}
		if op.perSlot() {
			a.Site, a.Handle = c.member.site(), c.member.path().session
		}
		a.Yes, a.Number, c.site = op == CheckFit, int64(s.survey.Priority), a.Site
		if op != ExtendSwap || s.survey.On == Yes {
			s.run(&c.steps, a)
		}
	}
}

func (s *State) beginChange(m *Member, first Op, layout Layout) {
	c := &s.change
	c.member, c.site, c.layout, c.from, c.to = m, m.site(), layout, 0, 0
	c.steps.next(first, s.now)
}

func (s *State) chooseChange() {
	for _, m := range s.members() {
		if m.move.wanted() {
			return
		}
	}
	if m := s.keeper(); m != nil {
		s.shrink(m)
		return
	}
	for _, m := range s.members() {
		if s.followOffer(m) {
			return
		}
	}
	smallest, joins := size.Bytes(never), false
	var whole *Member
	for _, m := range s.members() {
		if joins = joins || m.phase == Outside && !m.unwanted.IsSet(); m.whole() {
			smallest, whole = min(smallest, m.size), m
		}
	}
	switch {
	case whole == nil:
	case !s.hasArray() && joins:
		s.beginChange(whole, PrepareLift, whole.layout)
	// A copy that is away might be too small afterwards.
	case s.hasArray() && s.mirror.settled && s.countWhole() == s.count && smallest-s.shape.End >= leastGrowth && !s.roster.changing:
		s.beginChange(whole, ExtendSwap, whole.layout)
		s.change.from, s.change.to, s.change.why = s.shape.End, smallest, Why{Err: errGrowingLive}
	}
}

// followOffer reports whether it has begun a change.
func (s *State) followOffer(m *Member) bool {
	layout, r := m.layout, &m.resize
	grows, replaced := m.offer.Present.Count > layout.Present.Count, m.offer.Next.Count > 0
	switch {
	case !m.watched() || m.unwanted.IsSet() || m.askedAt != 0 || m.retiring || m.target == nil:
		return false
	// Its next login takes all that there is.
	case !m.whole():
		if replaced || grows && m.phase != Filling {
			m.unwanted = Why{Err: errLeftForResize}
		}
		return false
	case replaced && s.passed(r.lookAt):
		layout.Next, layout.Seam = m.offer.Next, m.size
		s.beginChange(m, ScanPieces, layout)
	case grows && !replaced && !s.hasArray():
		s.beginChange(m, PrepareLift, layout)
	case grows && !replaced:
		layout.Present = m.offer.Present
		s.beginChange(m, ScanPieces, layout)
	case m.offer.Stale && s.passed(r.releaseAt):
		r.releaseAt = s.now + shrinkRetry
		s.beginChange(m, ReleasePieces, layout)
	default:
		return false
	}
	return true
}

func (s *State) shrink(m *Member) {
	c, layout, alone := &s.change, m.layout, true
	for _, other := range s.members() {
		if other != m && other.watched() {
			alone = false
			if !other.unwanted.IsSet() {
				other.unwanted = Why{Err: errLeftForResize}
			}
		}
	}
	if layout.Next.Count > 0 {
		m.resize.size = m.size - layout.Seam
	}
	c.why = Why{Err: errShrinkingLive, Wording: shrinking, Size: m.resize.size, Name: s.nameOf(m)}
	switch {
	case !alone:
	case !s.hasArray():
		s.beginChange(m, PrepareLift, layout)
	case !s.mirror.settled:
	case layout.Next.Count == 0:
		layout.Next, layout.Seam = m.offer.Next, m.size
		s.beginChange(m, ScanPieces, layout)
	case s.shape.End <= layout.Seam:
		s.beginChange(m, ExtendSwap, layout)
		c.from, c.to = layout.Seam, m.size
	case s.shape.Start < layout.Seam:
		s.beginChange(m, CheckFit, layout)
		c.from = layout.Seam
	default:
		m.resize = resize{}
		s.beginChange(m, PrepareMove, Layout{Hole: layout.Seam, Present: layout.Next})
	}
}

func (s *State) changeStepEnded(e *Event) {
	c, m := &s.change, s.change.member
	next := func(op Op) { c.steps.next(op, s.now) }
	offered := c.layout.Next.Count > 0 && m.layout.Next.Count == 0 && !m.resize.accepted
	switch {
	case e.Op == ExtendSwap || e.Op == VacateSwap:
		if next(MeasureSwap); e.Err != nil {
			s.fail(e)
			c.why, c.notBefore = Why{Err: e.Err}, s.now+swapoffRetry
		}
	case e.Op == MeasureSwap:
		s.measured(e)
		// The target has taken its offer back meanwhile.
	case !m.whole(), offered && (c.layout.Next != m.offer.Next || e.Op == CheckFit && m.resize.size == 0):
		next(None)
	case e.Op == ScanPieces && e.Err != nil && e.Err.Cause == fault.NoDisk && s.retry(&c.steps, Tick, diskTimeout):
	case e.Op == CheckFit && offered && e.Err != nil && e.Err.Cause == fault.PagesDoNotFit:
		if !m.resize.refused {
			s.complain(e)
		}
		m.resize.refused, m.resize.lookAt, c.layout = true, s.now+shrinkRetry, m.layout
		next(ReleasePieces) // an earlier owner may have claimed them
	case e.Err != nil:
		s.complain(e)
		c.why, c.notBefore, m.resize.accepted = Why{Err: e.Err}, s.now+changeRetry, false
		next(None)
	case e.Op == ScanPieces && offered:
		s.weighOffer(m, e.DiskFacts.Size)
	case e.Op == ScanPieces:
		next(ClaimPieces)
	case e.Op == CheckFit && offered:
		m.resize.accepted, m.resize.refused = true, false
		next(None)
	case e.Op == CheckFit:
		s.settings.limitsBack = false
		next(LiftLimits)
	case e.Op == LiftLimits:
		next(VacateSwap)
	case e.Op == ClaimPieces:
		next(PrepareMove)
	case e.Op == PrepareMove:
		m.move = move{op: MoveQueue, layout: c.layout}
		next(None)
	case e.Op == PrepareLift:
		m.move = move{op: LiftQueue, layout: c.layout}
		next(None)
	default:
		next(None)
	}
}

// weighOffer spares the swap a swapoff if the member can just leave, and be filled again.
func (s *State) weighOffer(m *Member, offered size.Bytes) {
	c := &s.change
	if m.resize.size = offered; offered >= s.shape.Size-s.hole && !s.isLast(m) {
		m.unwanted = Why{Err: errLeftForResize}
		c.steps.next(None, s.now)
		return
	}
	c.from, c.to = m.size, offered
	c.steps.next(CheckFit, s.now)
}

func (s *State) measured(e *Event) {
	c := &s.change
	if e.Err != nil || e.Survey.On != Yes {
		s.complain(e)
		s.retry(&c.steps, retryDelay, 0)
		return
	}
	before := s.shape
	s.shape, s.survey.Device, s.surveyedAt = e.Survey.Shape, e.Survey.Device, 0
	if c.steps.next(None, s.now); s.shape.Start != before.Start || s.shape.End != before.End && c.layout.Next.Count == 0 {
		s.log(Line{Kind: resized, Why: Why{Size: s.shape.End - s.shape.Start}})
	}
	s.arrayChanged()
}
