package figures

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
)

func number(value float64) string {
	if value >= 100 {
		return fmt.Sprintf("%.0f", value)
	}
	return strconv.FormatFloat(value, 'g', 3, 64)
}

func (s Spread) String() string {
	if s.Least == s.Most {
		return number(s.Median)
	}
	return fmt.Sprintf("%s (%s to %s)", number(s.Median), number(s.Least), number(s.Most))
}

// differing lists the settings that are not the same for all rows.
func (r *Results) differing() []string {
	values := map[string]map[string]bool{}
	for _, settings := range r.Settings {
		for name, value := range settings {
			if values[name] == nil {
				values[name] = map[string]bool{}
			}
			values[name][value] = true
		}
	}
	maps.DeleteFunc(values, func(_ string, seen map[string]bool) bool { return len(seen) == 1 })
	return slices.Sorted(maps.Keys(values))
}

// Table shows everything as text.
func (r *Results) Table() string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	line := func(cells ...string) { _, _ = fmt.Fprintln(table, strings.Join(cells, "\t")) } // a Builder never fails
	for _, name := range slices.Sorted(maps.Keys(r.Conditions)) {
		line(name, r.Conditions[name])
	}
	line()
	line("WORK", "ROW", "MEDIAN (LEAST TO MOST)")
	var works []string
	for _, series := range r.Series {
		if !slices.Contains(works, series.Work) {
			works = append(works, series.Work)
		}
	}
	for _, work := range works {
		heading := work
		for _, series := range r.Series {
			if series.Work == work {
				line(heading, series.Row, series.String())
				heading = ""
			}
		}
	}
	line()
	differing := r.differing()
	line(append([]string{"HOST-WIDE SETTINGS THAT DIFFER"}, differing...)...)
	for _, row := range slices.Sorted(maps.Keys(r.Settings)) {
		cells := []string{row}
		for _, name := range differing {
			cells = append(cells, r.Settings[row][name])
		}
		line(cells...)
	}
	line()
	line("GOAL", "WANTED", "GOT", "")
	for _, goal := range r.Goals {
		wanted := map[bool]string{false: "at least ", true: "at most "}[goal.AtMost] + number(goal.Bound)
		if goal.Value == nil {
			line(goal.Goal, wanted, "", "NOT MEASURED")
		} else {
			line(goal.Goal, wanted, goal.Value.String(), map[bool]string{false: "MISSED", true: "met"}[goal.Met])
		}
	}
	_ = table.Flush()
	return text.String()
}
