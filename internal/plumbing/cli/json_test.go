package cli

import (
	"strings"
	"testing"

	"ramswap/internal/plumbing/report"
)

func TestEveryDocumentSaysWhetherItChangedAnythingAndHasNoNullList(t *testing.T) {
	type inner struct{ List []int }
	type reading struct {
		Items   []inner
		Pointer *inner
		Unknown *[]int
	}
	for want, result := range map[string]any{
		`{"changed":true,"steps":[],"pending":[],"warnings":[]}`:                       report.Changes{Changed: true},
		`{"changed":false,"Items":[{"List":[]}],"Pointer":{"List":[]},"Unknown":null}`: reading{Items: []inner{{}}, Pointer: &inner{}},
	} {
		var text strings.Builder
		if err := writeJSON(&text, result); err != nil || strings.Join(strings.Fields(text.String()), "") != want {
			t.Errorf("got %s, %v; want %s", &text, err, want)
		}
	}
}

func TestDoctorDoesNotSendTheUserToItself(t *testing.T) {
	const fix = "bring back the target; `ramswap-client doctor` looks for the cause; run `ramswap-target doctor` there, or `ramswap-client doctor --fix`"
	if got := withoutClausesOn("`ramswap-client doctor`", fix); got != "bring back the target; run `ramswap-target doctor` there, or `ramswap-client doctor --fix`" {
		t.Errorf("got %q", got)
	}
}
