package config

import (
	"path"
	"regexp"
	"strings"
	"time"

	"ramswap/internal/fault"
)

// Longer spellings come first, as the first match wins.
var unitSpellings = strings.NewReplacer(" ", "", "minutes", "m", "minute", "m", "mins", "m", "min", "m",
	"seconds", "s", "second", "s", "secs", "s", "sec", "s", "hours", "h", "hour", "h", "hr", "h")

// ParseDuration reads a time such as "90s", "15min" or "1h 30min".
func ParseDuration(text string) (time.Duration, error) {
	duration, err := time.ParseDuration(unitSpellings.Replace(strings.ToLower(strings.TrimSpace(text))))
	if err != nil || duration <= 0 {
		return 0, fault.Input("%.80q is not a length of time", text).WithFix(`write it like "90s", "15min" or "2h"`)
	}
	return duration, nil
}

var unitPattern = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9:_.@\\-]{0,200}$`)

// parseUnit takes a bare name for a service, as systemctl does.
func parseUnit(text string) (string, error) {
	unit := strings.TrimSpace(text)
	if unitPattern.MatchString(unit) {
		switch path.Ext(unit) {
		case ".service", ".scope", ".slice":
			return unit, nil
		case ".socket", ".target", ".timer", ".mount", ".path", ".device", ".swap", ".automount":
		default:
			return unit + ".service", nil
		}
	}
	return "", fault.Input("%.80q is not a service, scope or slice", text).WithFix(`write it like "slurmd.service"`)
}
