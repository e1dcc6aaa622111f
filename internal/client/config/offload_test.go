package config

import "testing"

func TestOnlyTheSwapThatTakesPagesFirstNeedsACopy(t *testing.T) {
	const section = "[[offload]]\nunits = 'a'\n"
	third := "[[target]]\nname = 'c'\nport = '5849:560e:53b7:0b09'\nservice_guid = '5849:560e:53b7:0b09'\n"
	mirrored := two + mirror("m", `["a", "b"]`)
	for text, allowed := range map[string]bool{
		section + two: false, section + "without_copy = true\n" + two: true, section + mirrored: true,
		section + mirrored + "\n" + third: false, section + mirrored + "\n" + third + "priority = 1": true,
	} {
		if c, err := parse(text, Self{}); err != nil || (c.CheckOffloads() == nil) != allowed {
			t.Errorf("%s\ngives %v, %v", text, err, c.CheckOffloads())
		}
	}
}

func FuzzParseStall(f *testing.F) {
	for _, text := range []string{"0.5%", "0%", "-1%", "NaN%", "10.1 %", ".5%"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if percent, err := parseStall(text); err == nil && !(percent >= leastStall && percent <= mostStall) {
			t.Errorf("%q gives %g", text, percent)
		}
	})
}
