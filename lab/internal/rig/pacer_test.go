package rig

import (
	"testing"
)

func TestLabToSwitch(t *testing.T) {
	var (
		idle    = share{load: load{running: 0.1}}
		working = share{load: load{running: 0.95, waiting: 0.05}}
		crowded = share{load: load{running: 0.5, waiting: 0.5}}
		uneven  = share{load: load{running: 0.8, waiting: 0.15}}
		sharing = share{load: load{running: 0.62, waiting: 0.45}}
		paused  = share{paused: true}
	)
	const none = -1
	for name, test := range map[string]struct {
		shares []share
		want   int
	}{
		"both cores are used":                   {[]share{working, working, paused}, none},
		"the oldest paused lab gets a core":     {[]share{working, paused, idle, paused}, 1},
		"idle time is used, though guests wait": {[]share{uneven, uneven, paused}, 2},
		"three labs share two cores":            {[]share{sharing, sharing, sharing, paused}, none},
		"the youngest busy lab gives way":       {[]share{crowded, crowded, crowded, crowded, idle}, 3},
		"one lab runs however busy the machine": {[]share{crowded, idle}, none},
		"the last lab is resumed":               {[]share{{load: load{running: 2}, paused: true}}, 0},
	} {
		got, found := labToSwitch(test.shares, 2)
		if !found {
			got = none
		}
		if got != test.want {
			t.Errorf("%s: got %d, want %d", name, got, test.want)
		}
	}
}
