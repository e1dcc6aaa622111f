package host

import (
	"time"

	"ramswap/internal/client/config"
	"ramswap/internal/kernel/md"
	"ramswap/internal/plumbing/size"
)

// restingFill all but stops a fill. No config can give this speed, so it also tells a later owner that the fill rests.
const restingFill = 1001 * size.KiB

// fillTurns shares the link between a fill and heavy paging. md keeps megabytes on their way, and each fault waits behind them.
type fillTurns struct {
	lookedAt time.Time
	busy     time.Duration
}

// take lets a fill rest until the next call, if the swap was busy for over half the time since the last. It never rests
// twice in a row, so each keeps about half its speed or more. A fill with a speed of its own is left alone.
func (t *fillTurns) take(array md.Array, mayRest bool, busy time.Duration, now time.Time) error {
	heavy := !t.lookedAt.IsZero() && busy-t.busy > now.Sub(t.lookedAt)/2
	t.lookedAt, t.busy = now, busy
	switch limit := array.FillLimit(); {
	case limit == restingFill:
		return array.LimitFill(config.FastestFill)
	case limit == config.FastestFill && mayRest && heavy:
		return array.LimitFill(restingFill)
	}
	return nil
}
