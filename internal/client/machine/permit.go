package machine

import (
	"ramswap/internal/plumbing/sabotage"
	"ramswap/internal/plumbing/size"
)

// permits is the one gate before every action that can destroy pages. Each demands facts that are known.
// The job checks once more, against the kernel.
func (s *State) permits(a *Action) bool {
	m, p := &s.slots[SlotOf(a.Site)], s.pathAt(a.Site)
	switch a.Op {
	case FailQueue:
		// A move would undo the failure.
		return !s.moving(m) &&
			(s.watch.doom.IsSet() || s.allKnown() && !s.isLast(m) || sabotage.Without(sabotage.LastCopyRule))
	case RemoveMember:
		return m.phase == Dropped && s.anyIs(Whole)
	case Format:
		return !s.hasPages && s.allWholeAreOurs()
	case MoveQueue, LiftQueue:
		return m.whole() && m.path().paused && !s.watch.doom.IsSet()
	case ExtendSwap:
		return a.Offset >= s.shape.End && s.allHold(a.Size)
	case FailAllQueues, RemoveLayers:
		return s.survey.On == No && s.survey.Claimed == No
	case CheckQueueUnused, RemoveQueue, ReleaseKey:
		return m.unused == Yes
	case DeleteSession:
		unused := m.detached == Yes || p != m.path() && (m.detached == No || m.phase == Absent)
		// A reconnect that was interrupted may still use its session.
		return unused && s.idle(AbortConnection, a.Site) && s.now >= p.queryUntil
	}
	return true
}

// allWholeAreOurs reports whether each disk under the swap has our serial and our key, and hangs off our session.
func (s *State) allWholeAreOurs() bool {
	for slot := range s.slots {
		if m := &s.slots[slot]; m.whole() && (m.serial == "" || m.detached != No || m.inherited) {
			return false
		}
	}
	return s.anyIs(Whole)
}

// allHold reports whether each member that md writes to has room up to an offset.
func (s *State) allHold(end size.Bytes) bool {
	for _, m := range s.members() {
		if m.watched() && m.phase >= Filling && (!m.whole() || m.size < end) {
			return false
		}
	}
	return true
}
