package swap

import (
	"slices"
	"testing"

	"ramswap/internal/plumbing/testkit"
)

const listing = "Filename\t\t\t\tType\t\tSize\t\tUsed\t\tPriority\n" +
	"/dev/dm-0                               partition\t131068\t\t512\t\t50\n" +
	"/my\\040swap\u00a0file\\040(deleted)         file\t\t4\t\t0\t\t-2\n"

func TestParse(t *testing.T) {
	want := []Area{{Path: "/dev/dm-0", Size: 131068 << 10, Used: 512 << 10, Priority: 50}, {Path: "/my\\040swap\u00a0file\\040(deleted)", Size: 4096, Priority: -2}}
	if got, err := parse([]byte(listing)); err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
}

// A line that was passed over would make live swap look gone.
func FuzzNoLineIsPassedOver(f *testing.F) {
	f.Add(listing)
	f.Fuzz(func(t *testing.T, text string) {
		before, err := parse([]byte(text + "\n"))
		if after, laterErr := parse([]byte(text + "\n/dev/x partition 1 1 1\n")); err == nil && (laterErr != nil || len(after) != len(before)+1) {
			t.Errorf("got %v, then %v, %v", before, after, laterErr)
		}
	})
}

func TestSwapOutlivesItsNode(t *testing.T) {
	sys := testkit.Tree(t, map[string]string{"class/block/dm-977/dev": "254:977"})
	for path, want := range map[string]string{"/dev/dm-977": "254:977", `/dev/dm-977\040(deleted)`: "254:977", "/dm-977": ""} {
		if got := deviceNumber(sys, path); got != want {
			t.Errorf("%s is on %q, want %q", path, got, want)
		}
	}
}
