package klog

import (
	"slices"

	"ramswap/internal/plumbing/address"
)

// Logins that run at the same time mix their lines, so the last few requests stay open.
const mostRequests = 32

// request is a login as the target saw it. One that no refusal follows was accepted, which is not yet a success.
type request struct {
	Case
	machine string
	refused bool
	// explained is set between a refusal's cause and its code.
	explained bool
}

func (log *Log) request(l line) {
	id := halves(l.values[0])
	r := &request{machine: l.machine(), Case: Case{
		Client: id.GUID, Extension: address.Extension(id.Prefix), HasExtension: true, AtTarget: true,
		Service: halves(l.values[1]).GUID, Target: Place{Port: halves(l.values[2])}, PKey: address.PKey(hexadecimal(l.values[3])),
	}}
	if r.Target.Port.GUID == 0 { // iWARP's is a padded MAC
		r.Target = Place{}
	}
	r.witness(l)
	log.open(r)
}

func (log *Log) open(r *request) {
	if len(log.requests) == mostRequests {
		log.settle(log.requests[0])
		log.requests = slices.Delete(log.requests, 0, 1)
	}
	log.requests = append(log.requests, r)
}

func (log *Log) settle(r *request) {
	if r.refused {
		log.file(&r.Case)
		return
	}
	log.accepted++
	log.succeed(success{pair{r.Client, r.Target.String()}, r.Extension, true}, r.last)
}

// latest finds the newest request that fits, on the line's machine.
func (log *Log) latest(l line, fits func(*request) bool) *request {
	machine := l.machine()
	for _, r := range slices.Backward(log.requests) {
		if r.machine == machine && fits(r) {
			return r
		}
	}
	return nil
}

// refuse gives a cause to the request that a line answers. Client is 0 unless the line names it.
func (log *Log) refuse(k kind, l line, client address.GUID) *request {
	// A login takes well under this, so an older request was accepted, and the one for this line is missing.
	const longestLogin = 10
	r := log.latest(l, func(r *request) bool {
		again := r.explained && r.kind == k && k == targetResources
		age, known := l.exact.since(r.at)
		return (!r.refused || again) && (client == 0 || client == r.Client) && (!known || age < longestLogin)
	})
	if r == nil {
		r = &request{machine: l.machine(), Case: Case{Client: client, AtTarget: true}}
		log.open(r)
	}
	r.kind, r.refused, r.explained = k, true, true
	r.witness(l)
	return r
}

// abandoned is for a login that the target has accepted, and that ended before the client had confirmed it. That can take minutes.
func (log *Log) abandoned(l line) {
	client, _ := address.ParseGUID(l.values[0])
	r := log.latest(l, func(r *request) bool { return !r.refused && (client == 0 || client == r.Client) })
	if r == nil {
		r = &request{machine: l.machine(), Case: Case{Client: client, AtTarget: true}}
		log.open(r)
	}
	r.kind, r.refused = loginIncomplete, true
	r.witness(l)
}

func refusal(k kind) func(*Log, line) {
	return func(log *Log, l line) { log.refuse(k, l, 0) }
}

// refuseInitiator must not trust an IP address here: ib_srpt prints its own.
func (log *Log) refuseInitiator(l line) {
	id := halves(l.values[0])
	client, _ := address.ParseGUID(l.values[0])
	if id.GUID != 0 {
		client = id.GUID
	}
	if r := log.refuse(noACL, l, client); id.GUID != 0 {
		r.Extension, r.HasExtension = address.Extension(id.Prefix), true
	}
}

func (log *Log) refusePort(l line) { log.refuse(portDisabled, l, 0).portName = shown(l.values[0]) }

func (log *Log) refuseWithCode(l line) {
	r := log.latest(l, func(r *request) bool { return r.explained })
	if r == nil {
		r = log.refuse(kindOfReason(hexadecimal(l.values[0])), l, 0)
	} else {
		r.witness(l)
	}
	r.explained = false
}

// kindOfReason reads an SRP reject code. The standard's name for 0x10006 is "channel limit reached".
func kindOfReason(code uint64) kind {
	switch code {
	case 0x10001:
		return vagueRefusal
	case 0x10002:
		return requestTooLarge
	case 0x10003:
		return wrongService
	case 0x10006:
		return noACL
	}
	return loginFailed
}

// unknownPKey is no refusal: the login goes on in the wrong partition.
func (log *Log) unknownPKey(l line) {
	r := log.refuse(pkeyIgnored, l, 0)
	r.PKey, r.explained = address.PKey(hexadecimal(l.values[0])), false
}

func (log *Log) fence(l line) {
	c := newCase(diskGone, l)
	c.Client, c.AtTarget = halves(l.values[0]).GUID, true
	log.file(c)
}
