package machine

import (
	"time"

	"ramswap/internal/plumbing/fault"
)

const pinInterval = time.Minute

// settings has the config, and what has been done to the host for it.
type settings struct {
	// config is the last one that could be read, and badConfig why the last try failed. That try began at readAt.
	config    *Config
	badConfig *fault.Error
	readAt    Time
	// declared is the config that the swap is being brought up with, and inForce that which live swap follows.
	declared, inForce *Config

	// A config that is read after reloadAt is to be applied, and for a command even if it seems the same.
	reloadAt, retryAt Time
	forCommand        bool
	applying          *Config

	vetoed, limitsBack bool
	areasSeen          int
	pinAt, vetoAt      Time
}

// configReadSince reports whether the files have been read since a time, and has them read if not.
func (s *State) configReadSince(at Time) bool {
	read := s.settings.readAt >= at
	if !read {
		s.start(Action{Op: LoadConfig})
	}
	return read
}

// giveUpAfter is the record's if the config cannot be read, or 0 if neither is known.
func (s *State) giveUpAfter() time.Duration {
	switch c := &s.settings; {
	case c.inForce != nil:
		return c.inForce.Host.GiveUpAfter
	case c.readAt != 0 || s.passed(s.startedAt+workerTimeout):
		return s.record.report.GiveUpAfter
	}
	return 0
}

// tendSettings looks after the host while the swap is on.
func (s *State) tendSettings() {
	c := &s.settings
	if s.phase != On || !s.allKnown() || !s.configReadSince(s.startedAt) || s.watch.doom.IsSet() || s.markedDown() {
		return
	}
	if s.marks.Wake && !c.forCommand && c.reloadAt >= 0 {
		c.reloadAt, c.forCommand = s.now, true
		s.hurryMembers()
	}
	s.reload()
	if !c.vetoed && s.passed(c.vetoAt) {
		s.start(Action{Op: VetoHibernation})
	}
	if s.watch.health != Sound || s.leaving.purpose != staying || !s.passed(c.retryAt) {
		return
	}
	if !c.limitsBack && s.change.steps.op == None {
		s.start(Action{Op: RestoreLimits})
	}
	if areas := s.survey.Areas; s.survey.On == Yes && areas != c.areasSeen && c.inForce != nil && s.start(Action{Op: ApplyProfile, Config: c.inForce}) {
		c.areasSeen = areas
	}
	if s.passed(c.pinAt) {
		s.start(Action{Op: PinFiles})
	}
}

// reload removes the wake mark last, since the command waits for that. Until the mark has gone, reloadAt is -1.
func (s *State) reload() {
	c := &s.settings
	switch {
	case c.reloadAt == 0:
	case c.reloadAt < 0 && !s.marks.Wake:
		c.reloadAt = s.now // another command may have left the mark again just before it was removed
	case c.reloadAt < 0:
		if s.recorded() && s.passed(c.retryAt) && s.start(Action{Op: SetMark, Mark: WakeMark}) {
			c.retryAt = s.now + Tick
		}
	case !s.configReadSince(c.reloadAt):
	case c.badConfig != nil:
		s.reloaded()
	case !c.forCommand && c.config.Settings == s.record.report.Settings:
		c.inForce = c.config
		s.reloaded()
	default:
		c.inForce = c.config
		if s.passed(c.retryAt) && s.start(Action{Op: ApplySettings, Config: c.config}) {
			c.applying = c.config
		}
	}
}

func (s *State) reloaded() {
	c := &s.settings
	c.reloadAt = 0
	if c.forCommand {
		c.reloadAt, c.forCommand = -1, false
	}
}

func (s *State) noteSettings(e *Event, began Time) {
	c := &s.settings
	switch e.Op {
	case LoadConfig:
		if c.badConfig = e.Err; e.Err == nil {
			c.config = e.Config
		}
		if c.readAt == 0 {
			c.inForce = c.config
		}
		c.readAt = began
	case ApplySettings:
		s.settingsApplied(e, began)
	case PinFiles:
		c.pinAt = s.now + pinInterval
	case VetoHibernation:
		s.complain(e)
		c.vetoed, c.vetoAt = e.Err == nil, s.now+pinInterval
	case RestoreLimits:
		s.complain(e)
		if c.limitsBack = e.Err == nil; e.Err != nil {
			c.retryAt = s.now + retryDelay
		}
	}
}

func (s *State) settingsApplied(e *Event, began Time) {
	c, r := &s.settings, &s.record.report
	if e.Err != nil {
		c.retryAt = s.now + retryDelay
		if s.phase == On {
			s.fail(e)
		}
		return
	}
	r.Settings, r.GiveUpAfter = c.applying.Settings, c.applying.Host.GiveUpAfter
	if c.reloadAt > 0 && began >= c.reloadAt {
		s.reloaded()
	}
}
