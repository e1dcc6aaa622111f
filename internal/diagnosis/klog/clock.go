package klog

import (
	"cmp"
	"strconv"
	"strings"
	"time"
)

// clock is a way of telling the time. Times on different clocks cannot be compared.
type clock int

const (
	unknownClock clock = iota
	uptimeClock
	wallClock
	clocks
)

// moment is a line's time, in seconds. Only differences mean anything.
type moment struct {
	clock   clock
	seconds float64
}

// since is unknown unless both moments were read from one clock.
func (m moment) since(earlier moment) (seconds float64, known bool) {
	return m.seconds - earlier.seconds, m.clock != unknownClock && m.clock == earlier.clock
}

// The patterns cover dmesg's, the journal's and syslog's formats. A month in another language, or dmesg's "+0.001", is not read.
var (
	uptime    = lazy(`\[ ?(\d{1,12}\.\d+)[\] ]`)
	rawUptime = lazy(`^\d+,\d+,(\d{1,18}),`)
	unixTime  = lazy(`^(\d{10}\.\d+) `)
	isoTime   = lazy(`(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d:\d\d(?:[.,]\d+)?)(Z|[+-]\d\d:?\d\d)?`)
	monthTime = lazy(`\b([A-Z][a-z]{2}) ?(\d\d?) (\d\d:\d\d)(:\d\d(?:\.\d+)?)?(?: (\d{4})\])?`)
)

// A time stands at the start of a line, and one that the message itself quotes must not count.
const longestStamp = 64

func number(text string) float64 {
	value, _ := strconv.ParseFloat(text, 64) // the patterns admit only digits
	return value
}

func readUptime(stamp string) moment {
	if match := uptime().FindStringSubmatch(stamp); match != nil {
		return moment{uptimeClock, number(match[1])}
	}
	if match := rawUptime().FindStringSubmatch(stamp); match != nil {
		return moment{uptimeClock, number(match[1]) / 1e6}
	}
	return moment{}
}

// calendar reads the dates of one log. It keeps the last, since syslog leaves out the year.
type calendar struct{ last time.Time }

// read gives a line's time twice: on the clock that orders lines across boots, and on the one that measures a gap best.
func (c *calendar) read(line string) (order, exact moment) {
	stamp := line[:min(len(line), longestStamp)]
	exact = readUptime(stamp)
	if exact.clock != unknownClock && stamp[0] == '[' {
		return exact, exact
	}
	if order = c.readDate(stamp); order.clock == unknownClock {
		return exact, exact
	}
	if exact.clock == unknownClock {
		return order, order
	}
	return order, exact
}

func (c *calendar) readDate(stamp string) moment {
	var date time.Time
	var err error
	if match := unixTime().FindStringSubmatch(stamp); match != nil {
		return moment{wallClock, number(match[1])}
	} else if match := isoTime().FindStringSubmatch(stamp); match != nil {
		date, err = time.Parse("2006-01-02 15:04:05Z0700", match[1]+" "+match[2]+cmp.Or(strings.ReplaceAll(match[3], ":", ""), "Z"))
	} else if match := monthTime().FindStringSubmatch(stamp); match != nil {
		const leapYear = "2000"
		date, err = time.Parse("Jan 2 15:04:05 2006", match[1]+" "+match[2]+" "+match[3]+cmp.Or(match[4], ":00")+" "+cmp.Or(match[5], leapYear))
		if match[5] == "" && !c.last.IsZero() {
			date = c.nearLast(date)
		}
	} else {
		return moment{}
	}
	if err != nil {
		return moment{}
	}
	c.last = date
	return moment{wallClock, float64(date.UnixMicro()) / 1e6}
}

// nearLast gives a date the year of the last one, unless New Year seems to lie between them.
func (c *calendar) nearLast(date time.Time) time.Time {
	const farMonths = 8
	years := c.last.Year() - date.Year()
	if months := int(date.Month() - c.last.Month()); months > farMonths {
		years--
	} else if months < -farMonths {
		years++
	}
	return date.AddDate(years, 0, 0)
}
