package figures

import (
	"encoding/xml"
	"regexp"
	"strings"
	"testing"
)

func TestGoalsAreJudgedRoundByRound(t *testing.T) {
	r := Results{Settings: map[string]map[string]string{Ramswap: {"page-cluster": "5", "swappiness": "60"}, NBD: {"page-cluster": "3", "swappiness": "60"}}}
	for _, work := range []string{InOrder, Shuffled} {
		for row, rounds := range map[string][]float64{Ramswap: {10, 20, 10}, ByHand: {16, 40, 14}, NVMe: {12, 30, 12}, NBD: {9, 19, 8}} {
			for _, seconds := range rounds {
				if work == InOrder || row != NBD {
					r.Add("paging", work, row, seconds)
				}
			}
		}
	}
	r.Add("paging", WriteCommands, Ramswap, 2.5)
	r.Add("sharing", WriteCommands, Debian12, 7)
	r.Judge()
	for _, want := range []string{
		`over by hand +at least 2 +1.6 \(1.4 to 2\) +MISSED`, `in order: .*fastest peer +at least 1.25 +0.9 \(0.8 to 0.95\) +MISSED`,
		`over NVMe +at least 1 +1.2 \(1.2 to 1.5\) +met`, `shuffled: .*fastest peer +at least 0.95 +NOT MEASURED`, `Debian 13 +at most 3 +2.5 +met`, `Debian 12 +at most 3 +7 +MISSED`, `DIFFER +page-cluster\n`,
	} {
		if !regexp.MustCompile(want).MatchString(r.Table()) {
			t.Errorf("no %s in\n%s", want, r.Table())
		}
	}
	if chart := r.Chart(); xml.Unmarshal([]byte(chart), new(any)) != nil || !strings.Contains(chart, ">1.60<") {
		t.Errorf("got %s", chart)
	}
	if r.Forget("paging"); len(r.Series) != 1 {
		t.Errorf("kept %v", r.Series)
	}
}
