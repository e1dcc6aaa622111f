package klog

import (
	"cmp"
	"slices"

	"ramswap/internal/plumbing/fault"
)

// mostUnordered bounds the memory that ordering takes. A longer log must be in order already.
const mostUnordered = 20_000

// jitter is how far a line may seem to precede the one before, as when two CPUs log at once.
const jitter = 1

// message is a line that a rule has matched.
type message struct {
	line
	rule *rule
}

// sequencer hands on messages in the order of their own times. One with no readable time keeps its place.
type sequencer struct {
	visit   func(message)
	waiting []message
	// drift counts, for each clock, the lines that are later than the one before, less those that are earlier.
	drift    [clocks]int
	previous [clocks]moment
	// handedOn has the latest time of each strand that was handed on before the log's end.
	handedOn map[strand]float64
	// shuffled is set if the order is in doubt: lines were moved that may as well be from several boots or hosts, or came too late to be moved.
	shuffled bool
}

// observe takes the time of any line, since the others tell which way a log runs when its messages share a second.
func (s *sequencer) observe(at moment) {
	if step, known := at.since(s.previous[at.clock]); known {
		s.drift[at.clock] += cmp.Compare(step, 0)
	}
	s.previous[at.clock] = at
}

func (s *sequencer) add(m message) error {
	if s.waiting = append(s.waiting, m); len(s.waiting) < mostUnordered {
		return nil
	}
	if s.drift[uptimeClock] < 0 || s.drift[wallClock] < 0 {
		return fault.Input("the newest line comes first, and more than %d lines are about SRP", mostUnordered).WithFix("turn it round with `tac FILE`, and pipe that in")
	}
	s.flush()
	return nil
}

// strand is the messages whose times can be compared: those of one host's side in one boot.
type strand struct {
	machine  string
	clock    clock
	atTarget bool
	boot     int
}

func (s *sequencer) flush() {
	s.rearrange(func(m message) strand { return strand{clock: m.order.clock} }, func(of strand, messages []message) {
		if s.drift[of.clock] < 0 {
			slices.Reverse(messages)
		}
	})
	boots := map[string]int{}
	s.rearrange(func(m message) strand {
		if m.rule.words == bootWords && m.order.clock == uptimeClock {
			boots[m.machine()]++
		}
		return strand{m.machine(), m.order.clock, m.rule.atTarget, boots[m.machine()]}
	}, s.sort)
	for _, m := range s.waiting {
		s.visit(m)
	}
	s.waiting = s.waiting[:0]
}

// rearrange lets order move each strand's messages among that strand's own places.
func (s *sequencer) rearrange(strandOf func(message) strand, order func(strand, []message)) {
	places := map[strand][]int{}
	for i, m := range s.waiting {
		if of := strandOf(m); of.clock != unknownClock {
			places[of] = append(places[of], i)
		}
	}
	for of, own := range places {
		messages := make([]message, len(own))
		for i, place := range own {
			messages[i] = s.waiting[place]
		}
		order(of, messages)
		for i, place := range own {
			s.waiting[place] = messages[i]
		}
	}
}

func (s *sequencer) sort(of strand, messages []message) {
	rises, falls := false, false
	for i := 1; i < len(messages); i++ {
		step := messages[i].order.seconds - messages[i-1].order.seconds
		rises, falls = rises || step > jitter, falls || step < -jitter
	}
	// A date and a host's name leave no doubt about a line's place.
	if rises && falls && (of.clock == uptimeClock || of.machine == "") {
		s.shuffled = true
	}
	if falls && !rises { // so that lines of one second turn round too
		slices.Reverse(messages)
	}
	slices.SortStableFunc(messages, func(a, b message) int { return cmp.Compare(a.order.seconds, b.order.seconds) })
	if of.clock == wallClock {
		latest, seen := s.handedOn[of]
		if s.shuffled = s.shuffled || seen && messages[0].order.seconds < latest-jitter; seen || len(s.handedOn) < mostSessions {
			s.handedOn[of] = messages[len(messages)-1].order.seconds
		}
	}
}
