package conf

import (
	"testing"
	"time"
)

func TestDurations(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"15min": 15 * time.Minute, "90s": 90 * time.Second, "1h 30min": 90 * time.Minute, "2 Hours": 2 * time.Hour, "15": 0, "0": 0, "-1s": 0,
		"1\u00a0hr 5 mins": 65 * time.Minute, "1 30min": 0, "1 000s": 0,
	} {
		if got, err := ParseDuration(text); got != want || (err != nil) != (want == 0) {
			t.Errorf("%q gives %v, %v", text, got, err)
		}
	}
}
