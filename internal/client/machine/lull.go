package machine

import "time"

const (
	// shortestLull ends in a stall if memory is short, since whoever allocates after that would soon wait for the swap too.
	shortestLull = time.Second
	// lullMemory is how long one slow answer makes us wait longer.
	lullMemory = time.Minute
)

// lull is the time for which I/O has waited and nothing has answered. On a slow link that is usual, so it is
// measured against the longest one that has lately ended in an answer.
type lull struct {
	length, usual time.Duration
	usualAt       Time
}

func (l *lull) answered(now Time) {
	if l.length >= l.usual || now-l.usualAt >= lullMemory {
		l.usual, l.usualAt = l.length, now
	}
	l.length = 0
}

func (l *lull) tooLong() bool { return l.length >= max(shortestLull, 3*l.usual) }
