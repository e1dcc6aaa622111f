package klog

import (
	"cmp"
	"strings"
)

// kindOfStatus reads a failed request's completion status. Only two of them speak of the link.
func kindOfStatus(status int) kind {
	const (
		localLength, localOperation, localContext, localProtection, flush, memoryBind = 1, 2, 3, 4, 5, 6
		localAccess, noAnswer, notReady, fatal, general                               = 8, 12, 13, 19, 21
	)
	switch status {
	case flush:
		return linkLost
	case noAnswer, notReady:
		return retriesExhausted
	case localLength, localOperation, localContext, localProtection, memoryBind, localAccess, fatal, general:
		return cardError
	}
	return transferFailed
}

// completed is for the target's and the card's reports of a failed request, which name no session.
func (log *Log) completed(l line) {
	status := decimal(l.values[0])
	if k := kindOfStatus(status); k == linkLost {
		log.ignore(l, flushed)
	} else {
		c := newCase(k, l)
		c.code = status
		log.file(c)
	}
}

// ifFrom is for words that any driver may log. The pattern is for what comes before them.
func ifFrom(pattern string, tell func(*Log, line)) func(*Log, line) {
	source := lazy(pattern)
	return func(log *Log, l line) {
		if source().MatchString(l.prefix) {
			tell(log, l)
		} else if isUnread(l.text) {
			unreadRule.tell(log, l)
		}
	}
}

func (log *Log) cardFailed(l line) {
	log.lastCardFailure = &l
	log.file(newCase(cardReset, l))
}

// followsCardFailure reports whether a connection ended because this host's card had just failed.
func (log *Log) followsCardFailure(l line) bool {
	const longestReset = 120
	if log.lastCardFailure == nil || log.lastCardFailure.machine() != l.machine() {
		return false
	}
	gap, known := l.exact.since(log.lastCardFailure.exact)
	return known && gap >= 0 && gap < longestReset
}

func (log *Log) taskHung(l line) { log.lastHungTask = &l }

// inSwapCode takes a frame of a stack trace, which means trouble only in the trace of a task that hangs.
func (log *Log) inSwapCode(l line) {
	const longestTrace = 60
	hung := log.lastHungTask
	if hung == nil || max(l.place-hung.place, hung.place-l.place) > longestTrace || strings.HasSuffix(l.prefix, "? ") {
		return
	}
	c := newCase(stuckOnSwap, *hung)
	c.witness(l)
	log.file(c)
	log.lastHungTask = nil
}

// options has those of add_target that ib_srp's messages call by another name.
var options = map[string]string{
	"dest GID": "dgid", "P_Key": "pkey", "source": "src", "max sect": "max_sect", "max cmd_per_lun": "max_cmd_per_lun", "IO class": "io_class",
	"max it_iu_size": "max_it_iu_size", "maximum initiator to target IU size": "max_it_iu_size", "channel count": "ch_count",
}

func (log *Log) optionRefused(l line) {
	c := newCase(badLoginLine, l)
	c.option = strings.Clone(cmp.Or(options[l.values[0]], strings.TrimPrefix(l.values[0], "max ")))
	log.file(c)
}
