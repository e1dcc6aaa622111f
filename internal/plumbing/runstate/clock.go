package runstate

import (
	"time"

	"golang.org/x/sys/unix"
)

// Moment is a time since boot. Unlike the date it never jumps, and like /run it ends with the boot.
type Moment time.Duration

// Now returns this moment.
func Now() Moment {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &now) // every kernel has this clock
	return Moment(now.Nano())
}

// Age says how long ago the moment was.
func (m Moment) Age() time.Duration { return time.Duration(Now() - m) }

// Time gives the moment's date.
func (m Moment) Time() time.Time { return time.Now().Add(-m.Age()) }
