//go:build specimens

package srpdaemon

import (
	"testing"

	"ramswap/internal/plumbing/address"
	"ramswap/internal/plumbing/testkit"
)

func TestSpecimenRulesShutNobodyOut(t *testing.T) {
	named := Target{Service: 0x0002c90300001678, Ports: []address.GID{{Prefix: address.DefaultPrefix, GUID: 0x0002c90300001679}}}
	type reading struct {
		rules int
		// With a closing d line, these are still let in.
		named, others bool
	}
	testkit.EachSpecimen(t, "discovery/*.conf", map[string]reading{
		"discovery/05-srp_daemon-one-target.conf":      {1, true, false},
		"discovery/06-srp_daemon-space-separated.conf": {1, true, true},
		"discovery/07-srp_daemon-oversized.conf":       {1, true, true},
		"public/srp_daemon-stock.conf":                 {0, false, false},
	}, func(t *testing.T, path string, want reading) {
		text, err := readRules(path)
		all, closed := parseRules(text), parseRules(text+"d\n")
		if err != nil || all.badLine != 0 || !all.allow(named) || !all.allow(store) {
			t.Errorf("%+v, %v", all, err)
		}
		if got := (reading{len(all.list), closed.allow(named), closed.allow(store)}); got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	})
}
