package machine

import (
	"time"

	"ramswap/internal/kernel/scsi"
)

const (
	// reliefWait lets a mirror's other target log in before the pages are taken back from its last.
	reliefWait = 20 * time.Second
	// forecastCalm is how long the pages must have fitted before the target is told. It writes a file at each change.
	forecastCalm = 10 * time.Second
	// fullnessInterval is the least time between two changes of the key that only say how full the disk is.
	fullnessInterval = 15 * time.Second
)

// stay is an answer to a drain, and what status says of it. A forecast has no why.
type stay struct {
	answer scsi.Answer
	why    Why
}

func (s *State) noteFit() {
	if s.survey.Fits == No {
		s.leaving.unfitAt = s.now
	}
}

// considerDrain answers for the only whole member. The watch drops any other whose target asks.
func (s *State) considerDrain() {
	var asked, small *Member
	relief := false
	for i := range s.members() {
		switch m := s.members()[i]; {
		case m.askedAt != 0 && s.isLast(m):
			asked = m
		case m.phase == Outside && m.size >= s.shape.Size && !m.unwanted.IsSet() || m.phase == Filling:
			relief = true
		case m.phase == TooSmall:
			small = m
		}
	}
	s.forecast(asked, relief)
	l := &s.leaving
	switch {
	case asked != nil && relief:
		asked.staying = stay{answer: scsi.Copying}
	case asked != nil && s.mirrored() && !s.passed(asked.askedAt+reliefWait):
		if s.passed(l.hurriedAt + heartbeatInterval) {
			l.hurriedAt = s.now
			s.hurryMembers()
		}
	case !s.passed(l.notBefore):
	case asked != nil:
		l.slot, l.refusal, l.notBefore = asked.slot, s.refusal(), s.now+heartbeatInterval
		s.beginLeaving(forDrain, CheckFit)
	// Nobody has asked for this, and the host is without the swap for some seconds, so it waits for ample room.
	case small != nil && s.survey.Roomy == Yes:
		l.slot, l.size, l.notBefore = small.slot, small.size-small.layout.Hole, s.now+swapoffRetry
		s.beginLeaving(forShrink, CheckFit)
	}
}

func (s *State) refusal() scsi.Answer {
	if s.mirrored() {
		return scsi.OnlyCopy
	}
	return scsi.NoRoom
}

// forecast tells the targets that have not asked what a drain would meet, so that they can refuse a reboot beforehand.
func (s *State) forecast(asked *Member, relief bool) {
	unfit := s.leaving.unfitAt != 0 && s.now-s.leaving.unfitAt < forecastCalm
	for i := range s.members() {
		switch m := s.members()[i]; {
		case m == asked:
			// A mirror answers only after reliefWait, and the target would take the forecast for that answer.
			if m.staying == (stay{answer: scsi.OnlyCopy}) {
				m.staying = stay{}
			}
		case unfit && !relief && s.isLast(m):
			m.staying = stay{answer: s.refusal()}
		default:
			m.staying = stay{}
		}
	}
}

// noteFullness keeps up what the member's key says of its disk's use.
func (s *State) noteFullness(m *Member) {
	if s.phase != On || s.survey.On != Yes || s.watch.health != Sound || m.fullnessAt != 0 && s.now-m.fullnessAt < fullnessInterval {
		return
	}
	if now := scsi.FullnessOf(int64(s.survey.Used), int64(m.size-m.layout.Hole)); now != m.fullness && !m.local {
		m.fullness, m.fullnessAt = now, s.now
	}
}

// answer is what the member's key is to say. A drain gets the answer alone, as version 0.2.0 reads no other form.
func (m *Member) answer() scsi.Answer {
	switch {
	case m.askedAt != 0:
		return m.staying.answer
	case m.resize.refused:
		return scsi.NoRoomToShrink.With(m.fullness)
	}
	return m.staying.answer.With(m.fullness)
}
