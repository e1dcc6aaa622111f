package klog

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"ramswap/internal/plumbing/address"
)

// sessionKey has no host for the lines that ib_srp logs without one.
type sessionKey struct{ machine, host string }

// session is one SCSI host. Its cases wait here, since a later line may name its ports.
type session struct {
	key    sessionKey
	client address.GUID
	target Place
	pkey   address.PKey
	cases  []*Case
	// attempt is why the login or reconnect that is under way has failed.
	attempt *Case
	// earlier is the failed login by IP address that last had this host's number.
	earlier *Case
	// awaitingDisk is set from a login until its disk arrives.
	awaitingDisk, hasDisk bool
	// listenerGone is set when a reconnect finds the host up and its SRP target not.
	listenerGone *Case
	// rejection is a refusal whose reason has not followed yet, and unexplained one of a reconnect whose reason never did.
	rejection, unexplained *Case
	// relapses counts the reconnects in a row that broke again at once, and untimed those that did after an unknown time.
	reconnected       *Case
	relapses, untimed int
}

func (log *Log) session(machine, host string) *session {
	key := sessionKey{machine, host}
	if log.sessions[key] == nil {
		if len(log.sessions) == mostSessions {
			log.closeSessions(func(sessionKey) bool { return true })
		}
		key = sessionKey{strings.Clone(machine), strings.Clone(host)}
		log.sessions[key] = &session{key: key}
	}
	return log.sessions[key]
}

func (log *Log) sessionOf(l line) *session { return log.session(l.machine(), l.host()) }

func (log *Log) closeSessions(which func(sessionKey) bool) {
	for _, key := range slices.SortedFunc(maps.Keys(log.sessions), func(a, b sessionKey) int {
		return cmp.Or(cmp.Compare(a.machine, b.machine), cmp.Compare(a.host, b.host))
	}) {
		if which(key) {
			log.reset(log.sessions[key])
			delete(log.sessions, key)
		}
	}
}

// reset files a session's cases, as the kernel has given its number to another.
func (log *Log) reset(s *session) {
	s.keep(cmp.Or(s.attempt, s.rejection))
	for _, c := range s.cases {
		c.Client, c.Target, c.PKey = cmp.Or(c.Client, s.client), cmp.Or(c.Target, s.target), cmp.Or(c.PKey, s.pkey)
		log.file(c)
	}
	if s.earlier != nil {
		log.file(s.earlier)
	}
	*s = session{key: s.key}
}

func (s *session) keep(c *Case) {
	if c == nil {
		return
	}
	c.Host, s.client, s.target = s.key.host, cmp.Or(s.client, c.Client), cmp.Or(s.target, c.Target)
	if i := slices.IndexFunc(s.cases, func(known *Case) bool { return known.Cause() == c.Cause() }); i >= 0 {
		s.cases[i].absorb(*c)
	} else {
		s.cases = append(s.cases, c)
	}
}

func (log *Log) booted(l line) {
	log.closeSessions(func(key sessionKey) bool { return key.machine == l.machine() })
}

func (log *Log) attempt(k kind, l line) *Case {
	s := log.sessionOf(l)
	s.rejection = nil
	if s.attempt != nil && s.attempt.kind == k && s.attempt.lines == 1 && k == pathFailed {
		s.attempt.witness(l) // the status, and then the ports
		return s.attempt
	}
	if s.attempt != nil { // its last line is missing
		log.file(s.attempt)
	}
	s.attempt = newCase(k, l)
	return s.attempt
}

func attempt(k kind) func(*Log, line) {
	return func(log *Log, l line) { log.attempt(k, l) }
}

// takeAttempt also takes a cause that was logged with no host.
func (log *Log) takeAttempt(s *session) *Case {
	taken := s.attempt
	s.attempt, s.rejection = nil, nil
	if hostless := log.sessions[sessionKey{s.key.machine, ""}]; hostless != nil && hostless.attempt != nil {
		if taken == nil {
			taken, hostless.attempt = hostless.attempt, nil
		} else if taken.kind == hostless.attempt.kind {
			taken.absorb(*hostless.attempt)
			hostless.attempt = nil
		}
	}
	return taken
}

// rejecting begins every refusal. The reason is on the next line, which `grep ib_srp` drops.
func (log *Log) rejecting(l line) { log.sessionOf(l).rejection = newCase(loginFailed, l) }

func (log *Log) rejected(l line) {
	c := log.attempt(kindOfReason(hexadecimal(l.values[2])), l)
	c.Client, c.Target.Port = halves(l.values[0]).GUID, halves(l.values[1])
}

// rejectedByCM reads a code of InfiniBand's connection manager or, on iWARP, an errno.
func (log *Log) rejectedByCM(l line) {
	const noQP, noResources, timeout, invalidService, connectionReset, connectionRefused = 1, 3, 4, 8, -104, -111
	code, k := int(int32(hexadecimal(l.values[0]))), loginFailed
	switch code {
	case noQP, noResources:
		k = targetResources
	case timeout:
		k = unreachable
	case invalidService, connectionReset, connectionRefused:
		k = noListener
	}
	log.attempt(k, l).code = code
}

// timedOut is the status of a path query that got no answer.
const timedOut = -110

func (log *Log) pathFailed(l line) { log.attempt(pathFailed, l).code = decimal(l.values[0]) }

func (log *Log) pathQueryFailed(l line) {
	c := log.attempt(pathFailed, l)
	c.Client, c.Target.Port, c.PKey = halves(l.values[0]).GUID, halves(l.values[1]), address.PKey(hexadecimal(l.values[2]))
}

func (log *Log) unresolved(l line) { log.attempt(unreachable, l).Target = placeOf(l.values[0]) }

// noQueuePair is no fault of the card's if it follows an address that was not resolved, as a reconnect goes on after that.
func (log *Log) noQueuePair(l line) {
	if before := log.sessionOf(l).attempt; before != nil && before.kind == unreachable && before.lines == 1 {
		before.witness(l)
		return
	}
	log.attempt(clientResources, l)
}

func (log *Log) loginFailed(l line) {
	s := log.sessionOf(l)
	c := log.takeAttempt(s)
	if c == nil {
		c = &Case{kind: loginFailed}
	}
	log.reset(s)
	if c.witness(l); c.kind == pathFailed && c.code == timedOut {
		c.kind = managerSilent
	}
	if c.Target.Port.GUID == 0 {
		c.Target = cmp.Or(placeOf(l.values[2]), c.Target)
	}
	// After the first channel, a login goes on with those that it has.
	c.Host, c.channels, c.Mended = s.key.host, decimal(l.values[1]), decimal(l.values[0]) > 0
	if c.Target.Address.IsValid() {
		s.earlier = c
	} else {
		log.file(c)
	}
}

// start begins a session. A login that failed just before may have been to another address of the same target.
func (log *Log) start(s *session) {
	earlier := s.earlier
	s.earlier, s.rejection = nil, nil // a redirection is a refusal with no reason
	log.reset(s)
	if s.earlier, s.awaitingDisk = earlier, true; earlier != nil {
		earlier.Mended = true
	}
	log.logins++
}

// accepts is for a line that ib_srp logs only once the target's answer to a login has arrived.
func (log *Log) accepts(l line) {
	log.logins++
	log.ignore(l, goodLogin)
}

// loggedIn comes before newTarget, but on old kernels after it.
func (log *Log) loggedIn(l line) {
	if s := log.sessionOf(l); !s.awaitingDisk || len(s.cases) > 0 || s.attempt != nil {
		log.start(s)
	}
}

func (log *Log) newTarget(l line) {
	s := log.sessionOf(l)
	if s.target != (Place{}) || len(s.cases) == 0 && !s.awaitingDisk && !s.hasDisk {
		log.start(s)
	}
	s.pkey, s.client, s.target = address.PKey(hexadecimal(l.values[0])), halves(l.values[1]).GUID, placeOf(l.values[3])
	if l.values[2] == "dgid" {
		s.target = Place{Port: halves(l.values[3])}
	}
	if s.earlier != nil && s.target != (Place{}) {
		s.earlier.Mended = s.earlier.Target == s.target
	}
	for _, client := range []address.GUID{s.client, 0} {
		log.succeed(success{pair: pair{client, s.target.String()}}, l.number)
	}
}

// ifSRP is for lines that any SCSI disk can cause.
func ifSRP(tell func(*Log, line)) func(*Log, line) {
	return func(log *Log, l line) {
		if host := l.host(); host != "" && log.sessions[sessionKey{l.machine(), host}] != nil {
			tell(log, l)
		}
	}
}

func (log *Log) diskArrived(l line) {
	s := log.sessionOf(l)
	s.awaitingDisk, s.hasDisk = false, true
	if name := diskName().FindStringSubmatch(l.prefix); name != nil && len(log.disks) < mostSessions {
		log.disks[sessionKey{strings.Clone(l.machine()), strings.Clone(name[1])}] = s.key.host
	}
}

var diskName = lazy(`\[(sd[a-z]+)\] $`)

// diskFailed takes an error that the SCSI or the block layer logs. Where the session is known to be in trouble, it only follows from that.
func (log *Log) diskFailed(l line) {
	host := l.host()
	if host == "" && len(l.values) > 0 {
		host = log.disks[sessionKey{l.machine(), l.values[0]}]
	}
	switch s := log.sessions[sessionKey{l.machine(), host}]; {
	case host == "" || s == nil:
	case slices.ContainsFunc(s.cases, func(c *Case) bool { return !c.Mended }):
		log.ignore(l, "a disk fails its requests while its connection is broken, and SRP's own lines say why")
	default:
		log.file(newCase(notUnderstood, l))
	}
}

func inSession(k kind) func(*Log, line) {
	return func(log *Log, l line) { log.sessionOf(l).keep(newCase(k, l)) }
}

func timer(k kind) func(*Log, line) {
	return func(log *Log, l line) { log.session(l.machine(), l.values[0]).keep(newCase(k, l)) }
}

// timedOut before the first answer, in a partition of its own, is a target that answers in another.
func (log *Log) timedOut(l line) {
	s, k := log.sessionOf(l), linkLost
	if s.awaitingDisk && s.pkey != 0 && !s.pkey.SamePartition(address.DefaultPKey) {
		k = pkeyIgnored
	}
	s.keep(newCase(k, l))
}

// broken takes the first failed request of a connection, with its status.
func (log *Log) broken(l line) {
	const atOnce, loop = 15, 2
	s, c := log.sessionOf(l), newCase(kindOfStatus(decimal(l.values[0])), l)
	if c.code = decimal(l.values[0]); c.kind == linkLost && log.followsCardFailure(l) {
		log.cardFailed(l)
		return
	}
	if since := s.reconnected; since != nil {
		s.reconnected = nil
		if lasted, known := c.at.since(since.at); !known {
			s.untimed++
			log.untimed = log.untimed || s.untimed >= loop
		} else if lasted < 0 || lasted > atOnce {
			s.relapses = 0
		} else if s.relapses++; s.relapses >= loop {
			since.absorb(*c)
			c = since
		}
	}
	s.keep(c)
}

func reconnectFailed(k kind) func(*Log, line) {
	return func(log *Log, l line) {
		s := log.sessionOf(l)
		rejection := s.rejection
		why := log.takeAttempt(s)
		s.relapses, s.untimed, s.reconnected = 0, 0, nil
		switch {
		case why == nil:
			s.unexplained = cmp.Or(s.unexplained, rejection)
		case why.kind == pathFailed:
			why.kind = pathFailedAgain
		case why.kind == unreachable:
			why.kind = linkLost
		case why.kind == noListener:
			s.listenerGone = &Case{kind: targetRestarted, evidence: slices.Clone(why.evidence), lines: why.lines}
		}
		s.keep(newCase(k, l))
		if why != nil {
			why.last = l.number + 1 // it says more than the line that follows it
			s.keep(why)
		}
	}
}

func (log *Log) reconnected(l line) {
	s := log.sessionOf(l)
	if s.attempt != nil && s.attempt.kind == noListener { // the line that ended the attempt is missing
		s.listenerGone = &Case{kind: targetRestarted, evidence: slices.Clone(s.attempt.evidence), lines: s.attempt.lines}
	}
	s.keep(s.attempt)
	for _, c := range s.cases {
		c.Mended = c.Mended || c.kind > diskGone && c.kind != reconnectLoop && c.kind != pkeyIgnored
	}
	if refused := cmp.Or(s.unexplained, s.rejection); refused != nil {
		refused.kind = reconnectRefused
		s.listenerGone = cmp.Or(s.listenerGone, refused)
	}
	if s.listenerGone != nil {
		s.listenerGone.witness(l)
		s.keep(s.listenerGone)
	}
	s.attempt, s.rejection, s.unexplained, s.listenerGone = nil, nil, nil, nil
	s.reconnected = newCase(reconnectLoop, l)
	log.logins++
}
