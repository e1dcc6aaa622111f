package machine

import (
	"cmp"
	"slices"
	"strings"

	"ramswap/internal/client/config"
)

// The members of live swap follow the config. A new one joins first, and an old one leaves once all the rest are whole.

// roster is what has been done to that end.
type roster struct {
	// named is set once each member has the name of its target, and checkAt is when they are next compared with the config.
	named   bool
	checkAt Time
	// changing is set while a member that the config no longer has is still there.
	changing bool
}

// hasPlaceFor is about the record, where slots 0 and 1 share a place.
func (s *State) hasPlaceFor(slot int) bool {
	for _, m := range s.members() {
		if max(m.slot, 1) == max(slot, 1) {
			return false
		}
	}
	return true
}

// list keeps the members in the order of their slots.
func (s *State) list(m *Member) {
	m.retiring, m.backOff, m.target = false, backOff{}, nil
	at := s.count
	for ; at > 0 && s.listed[at-1].slot > m.slot; at-- {
		s.listed[at] = s.listed[at-1]
	}
	s.listed[at] = m
	s.count++
}

func (s *State) unlist(m *Member) {
	at := slices.Index(s.members(), m)
	copy(s.listed[at:], s.listed[at+1:])
	s.count--
	*s.reportOf(m) = MemberReport{}
	s.arrayChanged()
}

// membersNamed also lists the members that an earlier owner was without. They need watching even if someone has
// deleted its record.
func (s *State) membersNamed() bool {
	r, c := &s.roster, &s.settings
	if r.named || s.phase != On && s.phase != SwappedOff {
		return true
	}
	if !s.recordRead() || !s.allKnown() {
		return false
	}
	for _, m := range s.members() {
		if s.reportOf(m).Name == "" && c.readAt == 0 && !s.passed(s.startedAt+workerTimeout) {
			return false
		}
	}
	for slot := 1; slot < Slots; slot++ {
		if m := &s.slots[slot]; s.hasPlaceFor(slot) && s.reportOf(m).Name != "" && s.hasArray() {
			s.list(m)
		}
	}
	for slot := 1; slot < Slots; slot++ {
		if m := &s.slots[slot]; s.hasPlaceFor(slot) && s.count < s.shape.Members {
			s.list(m)
		} else if s.hasPlaceFor(slot) {
			*s.reportOf(m) = MemberReport{}
		}
	}
	for _, m := range s.members() {
		report := s.reportOf(m)
		report.Name, report.Service, report.Local = s.nameOf(m), cmp.Or(report.Service, m.service), report.Local || m.local
		if m.target == nil && m.watched() {
			m.target, m.fingerprint = report.Login, report.Fingerprint
		}
	}
	r.named = true
	if c.inForce != nil && c.inForce.Declared {
		s.renameMembers(&c.inForce.Area)
	}
	return true
}

// mayBeNamed reports whether the member at a place of the record has that name, or none yet.
func (s *State) mayBeNamed(place int, name string) bool {
	now := s.record.report.Members[place].Name
	return now == name || s.memberNamed(name) == nil && slices.ContainsFunc(s.members(), func(m *Member) bool { return m.id == now })
}

func (s *State) memberNamed(name string) *Member {
	for _, m := range s.members() {
		if s.reportOf(m).Name == name {
			return m
		}
	}
	return nil
}

func declares(area *config.Area, name string) bool {
	for i := range area.Targets {
		if area.Targets[i].Name == name {
			return true
		}
	}
	return false
}

// renameMembers knows a member by its host or its label, if the config calls it otherwise or no record has its name.
func (s *State) renameMembers(area *config.Area) {
	for i := range area.Targets {
		t := &area.Targets[i]
		for _, m := range s.members() {
			r := s.reportOf(m)
			sameHost := !t.IsLocal() && t.Service == r.Service && (m.target == nil || m.target.Extension == t.Extension)
			if m.watched() && (sameHost || t.IsLocal() && strings.HasPrefix(m.serial, t.Disk.ID)) && !declares(area, r.Name) && s.memberNamed(t.Name) == nil {
				r.Name = t.Name
			}
		}
	}
	// Nothing tells of one whose session has gone. Mostly the members are in the config's order, and if not, its next
	// login finds another disk.
	for i, m := range s.members() {
		r := s.reportOf(m)
		unnamed := r.Name == m.id || m.watched() && !declares(area, r.Name) // an earlier guess goes with its config
		if len(area.Targets) == s.count && r.Service == 0 && !m.local && unnamed && s.memberNamed(area.Targets[i].Name) == nil {
			r.Name = area.Targets[i].Name
		}
	}
}

func (s *State) tendRoster() {
	r, c := &s.roster, s.settings.inForce
	if s.phase != On || !s.passed(r.checkAt) || s.watch.doom.IsSet() || !s.membersNamed() || c == nil {
		return
	}
	r.checkAt = s.now + Tick
	for _, m := range s.members() {
		s.followTarget(m, c)
	}
	// Pages that are to be encrypted go to no new place without that.
	if !c.Declared || c.Area.Encrypt && !s.shape.Encrypted && !s.hasArray() {
		return
	}
	s.renameMembers(&c.Area)
	allWhole := true
	for i := range c.Area.Targets {
		m := s.memberNamed(c.Area.Targets[i].Name)
		if allWhole = allWhole && m != nil && m.whole(); m == nil && s.watch.health == Sound && (!c.Area.Encrypt || s.shape.Encrypted || s.count < s.shape.Members) {
			s.enlist(c.Area.Targets[i].Name)
		}
	}
	r.changing = false
	for i := s.count - 1; i >= 0; i-- {
		m := s.listed[i]
		if m.retiring = !declares(&c.Area, s.reportOf(m).Name); m.retiring {
			r.changing = true
			// With no place free, a new member can come only after an old one has gone.
			s.retire(m, allWhole || s.count == config.MostCopies && s.countWhole() == s.count)
		}
	}
}

func (s *State) countWhole() (count int) {
	for _, m := range s.members() {
		if m.whole() && !m.unwanted.IsSet() {
			count++
		}
	}
	return count
}

func (s *State) enlist(name string) {
	for slot := 1; slot < Slots; slot++ {
		if m := &s.slots[slot]; s.hasPlaceFor(slot) && m.phase == Absent && (slot > 1 || s.slots[0].phase == Absent) {
			s.list(m)
			*s.reportOf(m) = MemberReport{Name: name, Status: CopyMissing, Why: Why{Err: errLoggingIn}}
			return
		}
	}
}

func (s *State) retire(m *Member, replaced bool) {
	switch {
	case m.phase == Absent:
		if name := s.nameOf(m); name != m.id {
			s.log(Line{Kind: memberLeft, Name: name})
		}
		s.unlist(m)
	case m.phase == LoggingIn:
		s.beginLogout(m)
	case m.watched() && !m.unwanted.IsSet() && (replaced || !m.whole()):
		m.unwanted = Why{Err: errRetired}
	}
}

// followTarget takes on a change of a member's paths. Any other change waits for its next login.
func (s *State) followTarget(m *Member, c *Config) {
	r, p := s.reportOf(m), m.path()
	for i := range c.Holders {
		t, fingerprint := &c.Holders[i], c.Fingerprints[i]
		if t.Name != r.Name || !m.whole() || r.Fingerprint != "" && !config.DifferOnlyInPaths(r.Fingerprint, fingerprint) {
			continue
		}
		s.retarget(m, t, fingerprint)
		switch {
		case m.local || t.Allows(p.way):
			if r.Login = t; r.Fingerprint != "" {
				r.Fingerprint = fingerprint
			}
		case p.way.IsSet() && s.watch.health == Sound && s.standby(m, 0) >= 0 && !m.move.wanted() && s.change.steps.op == None:
			m.move.toSpare = true
		}
	}
}
