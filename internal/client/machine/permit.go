package machine

import "ramswap/internal/plumbing/sabotage"

// permits is the one gate before every action that can destroy pages. Each demands facts that are known.
// The job checks once more, against the kernel.
func (s *State) permits(a *Action) bool {
	m := &s.slots[a.Slot]
	switch a.Op {
	case FailQueue:
		// A move would undo the failure.
		return s.running(MoveQueue, a.Slot) != MoveQueue &&
			(s.watch.doom.IsSet() || s.allKnown() && !s.isLast(m) || sabotage.Without(sabotage.LastCopyRule))
	case RemoveMember:
		return m.phase == Dropped && s.anyIs(Whole)
	case Format:
		return !s.hasPages && s.allWholeAreOurs()
	case MoveQueue:
		return m.whole() && m.path().paused && !s.watch.doom.IsSet()
	case FailAllQueues, RemoveLayers:
		return s.survey.On == No && s.survey.Claimed == No
	case CheckQueueUnused, RemoveQueue, ReleaseKey:
		return m.unused == Yes
	case DeleteSession:
		// A reconnect that was interrupted may still use its session.
		return m.detached == Yes && s.idle(AbortConnection, a.Slot) && s.now >= m.queryUntil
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
