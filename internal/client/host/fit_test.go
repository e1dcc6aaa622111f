package host

import (
	"testing"

	"ramswap/internal/kernel/memory"
	"ramswap/internal/kernel/swap"
	"ramswap/internal/plumbing/size"
)

func TestFit(t *testing.T) {
	areas := []swap.Area{{Number: "ours", Size: 100, Used: 60}, {Number: "other", Size: 50, Used: 20}}
	for name, c := range map[string]struct {
		leaving           []string
		available, excess size.Bytes
		fits              bool
	}{
		"in RAM and the other swap": {[]string{"ours"}, 30, 0, true},
		"one byte short":            {[]string{"ours"}, 29, 0, false},
		"the other leaves too":      {[]string{"ours", "other"}, 79, 0, false},
		"a limited unit can spill":  {[]string{"ours"}, 999, 30, true},
		"a limited unit cannot":     {[]string{"ours", "other"}, 999, 1, false},
	} {
		if err := fit(areas, c.leaving, memory.Info{Available: c.available}, "/a.service", c.excess); (err == nil) != c.fits {
			t.Errorf("%s: %v", name, err)
		}
	}
}
