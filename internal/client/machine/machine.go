// Package machine makes every decision of a swap's owner. Step takes one event and gives back actions.
// It does no I/O, reads no clock, starts no goroutine and allocates nothing.
//
// Step first notes what the event says, and then runs every rule on the whole state. So an action that cannot
// start now needs no queue: its rule asks for it again at the next step.
package machine

import (
	"cmp"
	"strconv"
	"time"

	"ramswap/internal/client/config"
	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/size"
)

// Time counts from the host's boot. Zero means never.
type Time = time.Duration

const (
	// Tick is the longest that the machine goes without an event.
	Tick = 250 * time.Millisecond
	// retryDelay follows a job that has failed.
	retryDelay = time.Second
	// workerTimeout is how long a rule waits for a job that it can do without.
	workerTimeout = 2 * time.Second
	never         = Time(1<<63 - 1)
)

// Phase is where the swap as a whole stands.
type Phase uint8

// The phases, in the order in which a swap goes through them.
const (
	// Checking finds out whether the swap is on. Each owner starts here.
	Checking Phase = iota
	// Dismantling removes all that lies under swap that is known to be off.
	Dismantling
	// Waiting is the pause before a try at logging in.
	Waiting
	Connecting
	// Building goes from claimed disks to swapon.
	Building
	On
	// SwappedOff finds out whose swapoff it was.
	SwappedOff
	// Restoring undoes the changes to the host.
	Restoring
	Down
)

// Health is what the watch makes of the members.
type Health uint8

// Lost is final, until the swap has been dismantled.
const (
	Unwatched Health = iota
	Sound
	Stalled
	Lost
)

// Options say which swap the machine owns, and how.
type Options struct {
	Name string
	// Stack is what the kernel's devices are named for: Name, or the name that the swap came on under.
	Stack string
	// UntilDown is for a stand-in, which ends once the swap is down or has refused to go.
	UntilDown bool
	// Seed is for the jitter between logins.
	Seed uint64
}

// State is all that an owner knows.
type State struct {
	options Options
	random  uint64
	// now is the event's time, and wakeAt the latest at which the next must come.
	now, wakeAt, startedAt Time
	exiting                bool

	phase Phase
	main  sequence
	// survey is the last one, and surveyedAt when that began.
	survey     Survey
	surveyedAt Time
	// hasPages is set from the start of a swapon until the swap is known to be off.
	hasPages bool
	// trouble is why the operation troubleOp has failed, at troubleAt.
	trouble   *fault.Error
	troubleOp Op
	troubleAt Time

	// The swap's members are the first count of listed. Any other slot may have leftovers.
	slots  [Slots]Member
	listed [config.MostCopies]*Member
	count  int
	shape  Shape
	// hole is the part of each member that a shrink has left behind.
	hole size.Bytes
	// shrinkTo is the size of a disk which came too late to count.
	shrinkTo     size.Bytes
	login        backOff
	firstClaimAt Time

	watch    watch
	mirror   mirror
	roster   roster
	change   change
	leaving  leaving
	rescue   rescue
	marks    marks
	settings settings
	record   record

	jobs       [Lanes]job
	complaints [ops]*fault.Error
	actions    [2 * Lanes]Action
	emitted    int
}

// job is the action that a lane is busy with.
type job struct {
	op    Op
	since Time
	// former says that it also has the session of another path.
	former bool
}

// New returns the state of an owner that knows nothing yet.
func New(options Options, now Time) *State {
	s := &State{options: options, random: options.Seed | 1, now: now, startedAt: now}
	for slot := range s.slots {
		s.slots[slot] = Member{slot: slot, id: CopyID(cmp.Or(options.Stack, options.Name), slot)}
	}
	s.rescue.inLedger = true // an earlier owner may have left its part
	s.enter(Checking, SurveySwap)
	return s
}

// CopyID names the queue and the session of a slot.
func CopyID(swap string, slot int) string { return config.CopyID(swap, slot > 0, slot-1) }

// SessionID names the session of a site.
func SessionID(swap string, site int) string {
	if path := PathOf(site); path > 0 {
		return CopyID(swap, SlotOf(site)) + "#" + strconv.Itoa(path+1)
	}
	return CopyID(swap, site)
}

// Step returns the actions that an event calls for. They are good until the next call.
func Step(s *State, e *Event) []Action {
	s.now, s.wakeAt, s.emitted = e.Now, e.Now+Tick, 0
	s.absorb(e)

	// The watch comes first, as there is one fast action in a step.
	s.watchMembers()
	s.runRescue()
	s.followMarks()
	s.advance()
	for slot := range s.slots {
		s.tend(&s.slots[slot])
	}
	s.tendRoster()
	s.tendMirror()
	s.tendChange()
	s.tendSettings()
	s.publish()
	return s.actions[:s.emitted]
}

// WakeAt is when the next event is due, if no job ends before.
func (s *State) WakeAt() Time { return s.wakeAt }

// Phase returns the swap's.
func (s *State) Phase() Phase { return s.phase }

// Finished reports whether the process may end. An exit would interrupt a login or a move, which can crash the
// host or fail the waiting I/O. The next owner would not know to let an abort's path query end.
func (s *State) Finished() bool {
	if !s.exiting {
		return false
	}
	for site := range Sites {
		if s.running(LogIn, site) == LogIn || s.movesQueue(site) || s.now < s.pathAt(site).queryUntil {
			return false
		}
	}
	return s.recorded()
}

func (s *State) absorb(e *Event) {
	if e.Readings != nil {
		s.noteReadings(e.Readings)
	}
	switch e.Op {
	case None:
		return
	case Exit:
		s.exit()
		return
	}
	lane := e.Op.Lane(e.Site)
	began := s.jobs[lane].since
	s.jobs[lane] = job{}
	if e.Err == nil && s.troubleOp == e.Op {
		s.trouble = nil
	}
	// The results that count whoever has asked for them come first, and then the sequences that wait.
	s.noteResult(e, began)
	switch m := &s.slots[SlotOf(e.Site)]; {
	case e.Site == s.change.site && s.change.steps.ends(e.Op):
		s.changeStepEnded(e)
	case s.pathAt(e.Site).steps.ends(e.Op):
		s.spareStepEnded(m, PathOf(e.Site), e)
	case e.Op.perSlot() && lane == e.Op.Lane(m.site()) && m.steps.ends(e.Op):
		s.memberStepEnded(m, e)
	case s.main.ends(e.Op):
		s.mainStepEnded(e)
	}
	// What nobody has taken comes from a sequence that was given up.
	s.close(&e.Queue)
	s.close(&e.Session)
	s.close(&e.Place)
}

func (s *State) noteResult(e *Event, began Time) {
	m := &s.slots[SlotOf(e.Site)]
	if e.Op >= CheckRoute && e.Site != m.site() {
		s.noteSpare(m, e)
		return
	}
	switch e.Op {
	case FindPaths:
		s.noteWays(m, e, began)
	case SurveySwap:
		s.noteSurvey(e, began)
	case ReadMarks, SetMark, AskStopping:
		s.noteMarks(e, began)
	case LoadConfig, ApplySettings, ApplyProfile, PinFiles, VetoHibernation, RestoreLimits:
		s.noteSettings(e, began)
	case LoadRecord, SaveRecord:
		s.noteRecord(e)
	case ReadMemory, CheckReserve, ReleaseReserve, JoinRescue, NotePriority, EaseLimits, HoldWorkload, ScanUnits, RecoverReserve, LeaveRescue:
		s.noteRescue(e)
	case ListVictims:
		s.noteVictims(e, began)
	case SettleArray:
		s.noteArray(e, began)
	case PauseQueue, ResumeQueue, FailQueue, StartReconnecting, StopReconnecting, AbortConnection, SweepChannels, AskNextHop, MendPort:
		s.notePath(m, e, began)
	case Heartbeat, RegisterKey, ReadStamps:
		s.noteHeartbeat(m, e, began)
	}
}

func (s *State) exit() {
	s.exiting, s.record.report.Exited = true, true
}

func (s *State) enter(phase Phase, first Op) {
	s.phase = phase
	s.main.next(first, s.now)
}

// advance takes the swap's own sequence on.
func (s *State) advance() {
	if s.options.UntilDown && s.marks.known && (!s.markedDown() && s.main.op != SetMark || s.phase == Down) {
		s.exit()
	}
	switch s.phase {
	case Checking:
		s.runSurvey()
	case Dismantling:
		s.dismantle()
	case Waiting:
		s.wait()
	case Connecting:
		s.connect()
	case Building:
		s.build()
	case On:
		s.keepOn()
	case SwappedOff:
		s.explainSwapoff()
	case Restoring:
		s.restore()
	case Down:
		if s.mayLogIn() {
			s.enter(Waiting, None)
			s.wait()
		}
	}
}

func (s *State) mainStepEnded(e *Event) {
	switch s.phase {
	case Dismantling:
		s.dismantleStepEnded(e)
	case Connecting, Building:
		s.upStepEnded(e)
	case On:
		s.leaveStepEnded(e)
	case SwappedOff:
		s.explainStepEnded(e)
	case Restoring:
		s.restoreStepEnded(e)
	}
}

// members lists those that the swap is made of, whether or not they are there.
func (s *State) members() []*Member { return s.listed[:s.count] }

func (s *State) mirrored() bool { return s.count > 1 }

// hasArray is also true of a swap that is left with one member, or has only changed its size.
func (s *State) hasArray() bool { return s.shape.Members > 0 }
