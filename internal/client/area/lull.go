package area

import "time"

const (
	// quietTicks is a second. With memory short, whoever allocates after that would soon wait for the swap too.
	quietTicks = 4
	// lullMemory is how long one slow answer makes us more patient.
	lullMemory = time.Minute
)

// lull counts the ticks in which I/O has waited and nothing has answered. On a slow link that is usual, so it is
// measured against the longest one that has lately ended in an answer.
type lull struct {
	ticks, usual int
	usualAt      time.Time
}

func (l *lull) answered(now time.Time) {
	if l.ticks >= l.usual || now.Sub(l.usualAt) >= lullMemory {
		l.usual, l.usualAt = l.ticks, now
	}
	l.ticks = 0
}

func (l *lull) tooLong() bool { return l.ticks >= max(quietTicks, 3*l.usual) }
