// Package figures holds what the benchmarks measured, judges it against the goals, and shows it.
package figures

import (
	"slices"
)

// Series is one quantity of one row, such as the seconds that NBD took, over the rounds.
type Series struct {
	Part   string    `json:"part"`
	Work   string    `json:"work"`
	Row    string    `json:"row"`
	Rounds []float64 `json:"rounds"`
	Spread
}

// Spread sums up some rounds.
type Spread struct {
	Median float64 `json:"median"`
	Least  float64 `json:"least"`
	Most   float64 `json:"most"`
}

func spreadOf(values []float64) Spread {
	sorted := slices.Sorted(slices.Values(values))
	last := len(sorted) - 1
	return Spread{(sorted[last/2] + sorted[(last+1)/2]) / 2, sorted[0], sorted[last]}
}

// Results are the whole of dist/bench.json.
type Results struct {
	// Conditions say what ran where.
	Conditions map[string]string `json:"conditions"`
	// Settings are the host-wide ones that each row paged under.
	Settings map[string]map[string]string `json:"settings"`
	Series   []Series                     `json:"series"`
	Goals    []Verdict                    `json:"goals"`
}

func (r *Results) index(work, row string) int {
	return slices.IndexFunc(r.Series, func(s Series) bool { return s.Work == work && s.Row == row })
}

// Add records the next round of a series.
func (r *Results) Add(part, work, row string, value float64) {
	if r.index(work, row) < 0 {
		r.Series = append(r.Series, Series{Part: part, Work: work, Row: row})
	}
	series := &r.Series[r.index(work, row)]
	series.Rounds = append(series.Rounds, value)
	series.Spread = spreadOf(series.Rounds)
}

// Forget drops what a part measured before.
func (r *Results) Forget(part string) {
	r.Series = slices.DeleteFunc(r.Series, func(s Series) bool { return s.Part == part })
}

// find returns an empty series if there is none.
func (r *Results) find(work, row string) Series {
	if i := r.index(work, row); i >= 0 {
		return r.Series[i]
	}
	return Series{}
}

// ratios divides round by round, since the machine's own speed drifts from one to the next.
func ratios(over, under Series) []float64 {
	var quotients []float64
	for i := range min(len(over.Rounds), len(under.Rounds)) {
		if under.Rounds[i] > 0 {
			quotients = append(quotients, over.Rounds[i]/under.Rounds[i])
		}
	}
	return quotients
}
