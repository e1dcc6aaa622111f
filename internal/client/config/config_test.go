package config

import (
	"strings"
	"testing"

	"ramswap/internal/plumbing/address"
	"ramswap/internal/plumbing/conf"
	"ramswap/internal/plumbing/fault"
)

const sample = "[[target]]\nname = \"a\"\nport = \"5849:560e:53b7:0b02\"\nservice_guid = \"5849:560e:53b7:0b01\"\n"

func parse(text string, self Self) (Config, error) {
	return Parse(conf.Tree{Files: []conf.File{{Path: "f", Text: []byte(text)}}}, self)
}

func TestAHostIsNotItsOwnTarget(t *testing.T) {
	for guid, where := range map[address.GUID]string{0x5849560e53b70b02: "f:3", 0x5849560e53b70b01: "f:4"} {
		if _, err := parse(sample, Self{GUIDs: []address.GUID{guid}}); err == nil || fault.From(err).Where != where {
			t.Errorf("as %s: %v", guid, err)
		}
	}
}

func FuzzNothingTypedReachesTheKernelAsAnOption(f *testing.F) {
	f.Add(sample)
	f.Add("profile = 'latency'\n" + sample + everyTuningKey)
	f.Add(two + mirror("m", `["a", "b"]`, "encrypt = true"))
	f.Add("essential = ['a', 'b@.service']\ngive_up_after = '1h'\n[[target]]\nname='b'\naddress=['[2001:db8::1]:7']\nservice_guid='0x0000000000000001'")
	f.Fuzz(func(t *testing.T, text string) {
		c, err := parse(text, Self{})
		if err != nil && (!fault.Is(err, fault.BadInput) || fault.From(err).Fix == "") {
			t.Errorf("%v has no fix", err)
		}
		for _, target := range c.Targets {
			for _, login := range target.Logins(1) {
				if text := login.String(); strings.Count(text, ",") != strings.Count(text, "=")-1 || strings.ContainsAny(text+target.Name, " \n/") {
					t.Errorf("%q logs in with %q", target.Name, text)
				}
			}
		}
	})
}
