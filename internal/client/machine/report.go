package machine

import (
	"slices"
	"time"

	"ramswap/internal/client/config"
	"ramswap/internal/plumbing/address"
	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/size"
)

// The states of a swap, as status shows them.
const (
	StatusWaiting  = "waiting"
	StatusActive   = "active"
	StatusDegraded = "degraded"
	StatusStalled  = "stalled"
	StatusDraining = "draining"
	StatusLost     = "lost"
	StatusDown     = "down"
)

// The states of a mirror's copy, which may also be StatusStalled.
const (
	CopyWhole   = "whole"
	CopyFilling = "filling"
	CopyMissing = "missing"
)

// The states of a path, which may also be StatusStalled or CopyMissing.
const (
	PathActive   = "active"
	PathStandsBy = "standby"
)

// Report is what the owner tells the commands, and the next owner.
type Report struct {
	Status string
	Why    Why
	// Target is the port or address that was logged in to.
	Target string
	// Fingerprint and Settings are those of the config in force.
	Fingerprint, Settings string
	// GiveUpAfter and StalledAt let a new owner keep the deadline, even if it cannot read the config.
	GiveUpAfter time.Duration
	StalledAt   Time
	// Drained is set from when the swap leaves at the target's request until it is back.
	Drained bool
	// Refusal is why this owner last turned down a request to go down, and Loss its last loss.
	Refusal Why
	Loss    Loss
	Members [config.MostCopies]MemberReport
	Counts  Counts
	Exited  bool
}

// Counts are since the boot, or since the swap was declared.
type Counts struct {
	Stalls    int64 `json:"stalls"`
	Failovers int64 `json:"failovers"`
	// RestartedFills are those that had to begin again, as the copy had left before it was whole.
	RestartedFills int64 `json:"restarted_fills"`
}

// MemberReport is one target's part in the swap.
type MemberReport struct {
	Name, Status string
	Why          Why
	// These are of the last login. DiskTimeout is the one that ib_srp chose, in seconds.
	Target, Fingerprint string
	Service             address.GUID
	Login               *config.Target
	DiskTimeout         int64
	// Drained is set from when the target asks for its memory until the member is back.
	Drained bool
	Local   bool
	Paths   [MostPaths]PathReport
}

// PathReport is one session's part. A path that the member does not have has no Status.
type PathReport struct {
	Status, Target string
	LocalPort      address.GUID
	Why            Why
}

// Loss is a time when pages were lost. Victims is nil if they could not be listed in time.
type Loss struct {
	At      Time
	Size    size.Bytes
	Why     Why
	Victims *Victims
}

func (r *Report) set(status string, why Why) { r.Status, r.Why = status, why }

// record keeps the report and its copy under /run in step.
type record struct {
	// saved is the report as the record lane last got it. Only that lane reads it while it is busy.
	report, saved Report
	read, written bool
	retryAt       Time
	// logged is the state and its reason that the log last had.
	loggedStatus string
	loggedWhy    Why
}

// recordRead reports whether an earlier owner's record is at hand, or not worth waiting for any more.
func (s *State) recordRead() bool { return s.record.read || s.due(s.startedAt+workerTimeout) }

// recorded reports whether the record has the report, or its worker has had time enough.
func (s *State) recorded() bool {
	r := &s.record
	if job := s.jobs[SaveRecord.Lane(0)]; job.op != None {
		return s.due(job.since + workerTimeout)
	}
	return r.written && r.saved == r.report
}

func (s *State) reportOf(m *Member) *MemberReport { return &s.record.report.Members[max(m.slot-1, 0)] }

// nameOf is that of a member's target.
func (s *State) nameOf(m *Member) string {
	switch name := s.reportOf(m).Name; {
	case name != "":
		return name
	case !s.hasArray():
		return s.options.Name
	}
	return m.id
}

// publish brings the report up to date, and has it logged and saved.
func (s *State) publish() {
	r := &s.record
	if (s.phase == On || s.phase == SwappedOff) && s.allKnown() && s.membersNamed() {
		s.reportLiveSwap()
	}
	if report := &r.report; (report.Status != r.loggedStatus || report.Why != r.loggedWhy) && report.Status != "" {
		r.loggedStatus, r.loggedWhy = report.Status, report.Why
		s.log(Line{Kind: statusChanged, Text: report.Status, Why: report.Why})
	}
	switch {
	case !s.idle(SaveRecord, 0):
	case !r.read:
		if s.due(r.retryAt) {
			s.start(Action{Op: LoadRecord})
		}
	case !r.written || r.saved != r.report || r.retryAt != 0 && s.passed(r.retryAt):
		r.saved, r.written, r.retryAt = r.report, true, 0
		s.start(Action{Op: SaveRecord, Report: &r.saved})
	}
}

func (s *State) noteRecord(e *Event) {
	r := &s.record
	s.complain(e)
	switch {
	case e.Op == SaveRecord:
		if e.Err != nil {
			r.retryAt = s.now + workerTimeout
		}
	case e.Err == nil:
		r.read, r.retryAt = true, 0
		s.inherit(e.Report)
	default:
		// One that stays unreadable is replaced.
		r.read, r.retryAt = s.passed(s.startedAt+workerTimeout), s.now+Tick
	}
}

// inherit takes from an earlier owner's report whatever ours does not have yet.
func (s *State) inherit(old *Report) {
	r := &s.record.report
	if r.Status == StatusStalled && old.Status == StatusStalled {
		r.Counts.Stalls-- // the earlier owner has counted this one
	}
	r.Counts = Counts{r.Counts.Stalls + old.Counts.Stalls, r.Counts.Failovers + old.Counts.Failovers, r.Counts.RestartedFills + old.Counts.RestartedFills}
	if r.Status == "" {
		r.Status, r.Why, r.StalledAt, r.Drained = old.Status, old.Why, old.StalledAt, old.Drained
		s.record.loggedStatus, s.record.loggedWhy = old.Status, old.Why
	}
	if r.Fingerprint == "" {
		r.Target, r.Fingerprint = old.Target, old.Fingerprint
	}
	if r.Settings == "" {
		r.Settings, r.GiveUpAfter = old.Settings, old.GiveUpAfter
	}
	for i, member := range old.Members {
		// A record that comes late may be empty, or older than a change of the members.
		if s.settings.declared == nil && (!s.roster.named || member.Name != "" && s.mayBeNamed(i, member.Name)) {
			r.Members[i] = member
		}
	}
}

func (s *State) reportLiveSwap() {
	r, w := &s.record.report, &s.watch
	if w.stallInherited && r.Status == StatusStalled && r.StalledAt != 0 {
		w.stalledAt = min(w.stalledAt, r.StalledAt)
	}
	w.stallInherited = false
	if w.health == Lost {
		s.reportLoss()
	}
	if w.doom.IsSet() || s.phase != On {
		return
	}
	s.reportMembers()
	status, why := StatusActive, Why{}
	for _, m := range slices.Backward(s.members()) {
		if m.retiring && !why.IsSet() {
			why = Why{Err: errAwaitsOthers, Wording: withName, Name: s.nameOf(m)}
		}
		if member := s.reportOf(m); member.Status != CopyWhole && s.mirrored() && !m.retiring {
			status, why = StatusDegraded, member.Why
			why.Copy = member.Name
		}
	}
	if s.change.why.IsSet() {
		why = s.change.why
	}
	for i := range s.members() {
		if staying := s.members()[i].staying.why; staying.IsSet() {
			why = staying
		}
	}
	switch {
	case w.health == Stalled && !w.brief:
		if r.Status != StatusStalled {
			r.Counts.Stalls++
		}
		r.StalledAt = w.stalledAt
		r.set(StatusStalled, Why{Err: s.stallReason()})
	case s.trouble != nil && s.now-s.troubleAt < busyTimeout:
		r.set(status, Why{Err: s.trouble})
	case s.leaving.begun:
		r.set(StatusDraining, s.leaving.why)
	default:
		r.set(status, why)
	}
}

func (s *State) reportLoss() {
	r, w := &s.record.report, &s.watch
	if w.lossNoted {
		return
	}
	w.lossNoted = true
	// Nothing was in a swap that was off by then, and an earlier owner may have noted its own loss.
	if w.doom.Err == errBrokeBeforeSwapon || w.doom.Err == errGivenUp && r.Status == StatusLost {
		return
	}
	r.Loss = Loss{At: s.now, Size: s.survey.Used, Why: w.doom, Victims: w.victims}
	if w.victims != nil && w.victims.Used > 0 {
		r.Loss.Size = w.victims.Used
	}
	r.set(StatusLost, w.doom)
	s.record.loggedStatus, s.record.loggedWhy = r.Status, r.Why
	s.log(Line{Kind: statusChanged, Text: r.Status, Why: r.Why})
	if w.victims != nil && len(w.victims.Units) > 0 {
		s.log(Line{Kind: pagesLost, Victims: w.victims, Why: Why{Size: r.Loss.Size}})
	}
}

func (s *State) reportMembers() {
	for i := range s.members() {
		s.reportMember(s.members()[i])
	}
}

// reportMember leaves one that is not watched with the reason that it last had.
func (s *State) reportMember(m *Member) {
	r := s.reportOf(m)
	s.reportPaths(m)
	switch r.Status = CopyMissing; {
	case !m.watched():
		if !r.Why.IsSet() {
			r.Why = Why{Err: errLoggingIn}
		}
		return
	case m.phase == Dropped:
		r.Why = m.unwanted
	case m.phase == Faulty:
		r.Why = Why{Err: errCopyFaulty}
	case m.stalled() && !s.isBrief(m):
		r.Status, r.Why = StatusStalled, m.whySilent()
	case m.whole():
		r.Status, r.Why = CopyWhole, Why{}
	case m.phase == TooSmall:
		r.Why = Why{Err: errTooSmall, Wording: tooSmall, Size: m.size - m.layout.Hole, Needed: s.shape.Size - s.hole}
	default:
		r.Status, r.Why = CopyFilling, Why{Err: errFilling}
	}
	r.Drained = m.askedAt != 0 || r.Why.Err == errCopyDrained
}

// fail has status show why a job has failed, for as long as it goes on failing.
func (s *State) fail(e *Event) { s.noteTrouble(e.Op, e.Err) }

func (s *State) noteTrouble(op Op, err *fault.Error) {
	r := &s.record.report
	switch {
	// Nothing may hide the cause of a loss, and a missing member is not the swap's trouble.
	case r.Status == StatusLost || r.Status == "" || s.phase != Dismantling && op.perSlot() && s.allKnown():
		s.complain(&Event{Op: op, Err: err})
	case s.phase == On && s.allKnown():
		s.trouble, s.troubleOp, s.troubleAt = err, op, s.now
	default:
		r.Why = Why{Err: err}
	}
}
