package size

import (
	"strings"
	"testing"
)

func TestShares(t *testing.T) {
	for text, want := range map[string]Bytes{
		"16GiB": 16 * GiB, "16G": 16 * GiB, "16 gb": 16 * GiB, "1.5GiB": 1536 * MiB, " 512M ": 512 * MiB, "25%": 25 * GiB, "12.5 %": 12800 * MiB,
	} {
		if share, err := ParseShare(text); err != nil || share.Of(100*GiB) != want {
			t.Errorf("%q gives %v, %v", text, share.Of(100*GiB), err)
		}
	}
}

func TestRefusals(t *testing.T) {
	for text, want := range map[string]string{
		"16": "no unit", "1,5G": "comma", "-1G": "not a size", "": "not a size", "16GG": "unknown unit",
		"0%": "out of range", "101%": "out of range", "99999999999999999999T": "past the limit",
	} {
		if _, err := ParseShare(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want %q", text, err, want)
		}
	}
}

func FuzzShareStaysInRange(f *testing.F) {
	for _, text := range []string{"16GiB", "0.001%", "auto", "1024T"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if share, err := ParseShare(text); err == nil && (share.Of(Largest) < 0 || share.Of(Largest) > Largest) {
			t.Errorf("%q gives %d", text, share.Of(Largest))
		}
	})
}
