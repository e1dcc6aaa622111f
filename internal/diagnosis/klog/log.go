package klog

import (
	"cmp"
	"io"
	"maps"
	"slices"
	"strings"

	"ramswap/internal/plumbing/address"
	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/report"
)

// These bound the memory, however long the log is.
const (
	mostCases    = 2000
	mostSessions = 1000
	mostEvidence = 6
	longestShown = 400
)

// Case is all that a log says of one cause between two ports. A zero field is unknown.
type Case struct {
	kind   kind
	Client address.GUID
	Target Place
	// Extension is the high half of the initiator ID, if HasExtension is set.
	Extension    address.Extension
	HasExtension bool
	// Service is the service GUID that the login asked for.
	Service address.GUID
	PKey    address.PKey
	// Host is the client's SCSI host in the latest line.
	Host string
	// AtTarget is set if the target has logged the case, and Mended if it has worked since.
	AtTarget, Mended bool
	// A caller that knows the client may set these, which go into a command as they are.
	ClientName, DiskSize string

	at               moment
	portName, option string
	code, channels   int
	evidence         []string
	lines            int
	// last is the number of the latest line.
	last int
}

func newCase(k kind, l line) *Case {
	c := &Case{kind: k}
	c.witness(l)
	return c
}

func shown(text string) string {
	return strings.Clone(strings.ToValidUTF8(text[:min(len(text), longestShown)], "\ufffd"))
}

func (c *Case) witness(l line) {
	if c.lines++; len(c.evidence) < mostEvidence {
		c.evidence = append(c.evidence, shown(l.text))
	}
	c.last, c.at, c.Mended = l.number, l.exact, false
}

// absorb adds another sighting. The one that says more leads, and of two alike the later.
func (c *Case) absorb(other Case) {
	earlier, later := *c, other
	if later.last < earlier.last {
		earlier, later = later, earlier
	}
	lead, rest := later, earlier
	if earlier.saysMoreThan(later) {
		lead, rest = earlier, later
	}
	*c = lead
	c.Client, c.Target = cmp.Or(lead.Client, rest.Client), cmp.Or(lead.Target, rest.Target)
	c.Service, c.PKey, c.channels = cmp.Or(lead.Service, rest.Service), cmp.Or(lead.PKey, rest.PKey), cmp.Or(lead.channels, rest.channels)
	c.Host, c.at, c.last, c.Mended = cmp.Or(later.Host, earlier.Host), later.at, later.last, later.Mended
	c.lines, c.evidence = earlier.lines+later.lines, earlier.evidence
	if len(c.evidence) < mostEvidence {
		c.evidence = slices.Concat(c.evidence, later.evidence[:min(len(later.evidence), mostEvidence-len(c.evidence))])
	}
}

func (c Case) saysMoreThan(other Case) bool {
	if c.kind != other.kind {
		return c.kind < other.kind
	}
	return c.AtTarget && !other.AtTarget
}

type pair struct {
	client address.GUID
	target string
}

type caseKey struct {
	cause fault.Cause
	pair
}

// success is a login that worked. Only the target's log gives its extension.
type success struct {
	pair
	extension address.Extension
	atTarget  bool
}

// Log is a kernel log as it has been understood so far.
type Log struct {
	cases     map[caseKey]*Case
	sessions  map[sessionKey]*session
	requests  []*request
	successes map[success]int // the number of the latest line
	ignorable []report.Ignorable
	lines     int
	// logins counts those that a client has completed, and accepted those that a target has not refused.
	logins, accepted int
	// untimed is set if connections broke again and again after reconnects, at times that could not be read.
	overflowed, shuffled, untimed bool

	lastCardFailure, lastHungTask *line
	// disks has the SRP session of each disk, by its machine and its name.
	disks map[sessionKey]string
}

// Read takes a log from either side or both. It refuses one that is compressed or encoded.
func Read(r io.Reader) (*Log, error) {
	log := &Log{cases: map[caseKey]*Case{}, sessions: map[sessionKey]*session{}, successes: map[success]int{}, disks: map[sessionKey]string{}}
	number := 0
	inOrder := &sequencer{handedOn: map[strand]float64{}, visit: func(m message) {
		number += 2 // a case may rank itself between two lines
		m.number = number
		m.rule.tell(log, m.line)
	}}
	var err error
	log.lines, err = eachMessage(r, inOrder)
	log.shuffled = inOrder.shuffled
	log.closeSessions(func(sessionKey) bool { return true })
	for _, pending := range log.requests {
		log.settle(pending)
	}
	return log, err
}

func (log *Log) file(c *Case) {
	key := caseKey{c.Cause(), pair{c.Client, c.Target.String()}}
	if log.cases[key] == nil && len(log.cases) >= mostCases {
		c.Client, c.Target, c.HasExtension = 0, Place{}, false
		key.pair, log.overflowed = pair{}, true
	}
	if known := log.cases[key]; known != nil {
		known.absorb(*c)
	} else {
		log.cases[key] = c
	}
}

func (log *Log) succeed(s success, number int) {
	if _, known := log.successes[s]; known || len(log.successes) < 4*mostCases {
		log.successes[s] = max(log.successes[s], number)
	}
}

func (log *Log) ignore(l line, why string) {
	i := slices.IndexFunc(log.ignorable, func(known report.Ignorable) bool { return known.Why == why })
	if i < 0 {
		i, log.ignorable = len(log.ignorable), append(log.ignorable, report.Ignorable{Example: shown(l.text), Why: why})
	}
	log.ignorable[i].Lines++
}

// workedSince reports whether a later login went the same way.
func (log *Log) workedSince(c Case) bool {
	way := pair{c.Client, c.Target.String()}
	if c.kind == loginIncomplete { // the target cannot tell whether a later one fared better
		return log.successes[success{pair: way}] > c.last
	}
	if c.HasExtension {
		// Another extension is another client to the target, but a client's log does not show which one got in.
		return log.successes[success{way, c.Extension, true}] > c.last || c.Extension == 0 && log.successes[success{pair: way}] > c.last
	}
	return way.target != "" && log.successes[success{pair: way}] > c.last
}

// Cases lists them with the latest first.
func (log *Log) Cases() []Case {
	cases := make([]Case, 0, len(log.cases))
	for c := range maps.Values(log.cases) {
		c.Mended = c.Mended || log.workedSince(*c)
		cases = append(cases, *c)
	}
	slices.SortFunc(cases, func(a, b Case) int { return cmp.Or(b.last-a.last, int(a.kind-b.kind)) })
	return cases
}
