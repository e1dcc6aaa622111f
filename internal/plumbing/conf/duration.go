package conf

import (
	"regexp"
	"strings"
	"time"

	"ramswap/internal/plumbing/fault"
)

var (
	// Longer spellings come first, as the first match wins.
	unitSpellings = strings.NewReplacer("minutes", "m", "minute", "m", "mins", "m", "min", "m",
		"seconds", "s", "second", "s", "secs", "s", "sec", "s", "hours", "h", "hour", "h", "hrs", "h", "hr", "h")
	// A space may only part a number from a unit, or "1 30min" would be 130 minutes.
	spaceAtUnit = regexp.MustCompile(`(\d)[\s\p{Zs}]*([a-z]+)[\s\p{Zs}]*`)
	fraction    = regexp.MustCompile(`^\d*\.\d+$`)
)

// ParseDuration reads a time such as "90s", "15min" or "1h 30min".
func ParseDuration(text string) (time.Duration, error) {
	joined := spaceAtUnit.ReplaceAllString(strings.ToLower(strings.TrimSpace(text)), "$1$2")
	duration, err := time.ParseDuration(unitSpellings.Replace(joined))
	if err != nil || duration <= 0 {
		return 0, fault.Input("%.80q is not a length of time", text).WithFix(`write it like "90s", "15min" or "2h"`)
	}
	return duration, nil
}

// ParseTimeout is ParseDuration for a flag, where a bare number counts seconds.
func ParseTimeout(text string) (time.Duration, error) {
	if seconds, err := Between(0, 1<<30)(text); err == nil {
		return time.Duration(seconds) * time.Second, nil
	}
	if duration, err := time.ParseDuration(text + "s"); err == nil && fraction.MatchString(text) {
		return duration, nil
	}
	return ParseDuration(text)
}
