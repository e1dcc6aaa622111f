package cli

import (
	"strconv"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"
)

func TestPageHasEachSeriesOnce(t *testing.T) {
	page := newPage("some-program")
	page.Gauge("unused", "Never set.")
	page.Counter("bytes_total", "Bytes.").Set(1 << 60)
	state := page.Gauge("state", "A state.", "name", "state")
	state.SetState("on", []string{"on", "off"}, "a")
	state.SetState("novel", []string{"on"}, "b")
	const want = `# HELP some_program_bytes_total Bytes.
# TYPE some_program_bytes_total counter
some_program_bytes_total 1152921504606846976
# HELP some_program_state A state.
# TYPE some_program_state gauge
some_program_state{name="a",state="on"} 1
some_program_state{name="a",state="off"} 0
some_program_state{name="b",state="on"} 0
some_program_state{name="b",state="novel"} 1
`
	if got := page.String(); got != want {
		t.Errorf("got\n%s", got)
	}
}

func FuzzLabelStaysText(f *testing.F) {
	for _, seed := range []string{"", "é", `a\`, "\"} 1\nforged{a=\"", "\x1b[2J\xff\r"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, value string) {
		page := newPage("p")
		page.Gauge("g", "Help.", "label").Set(7, value)
		quoted := strings.TrimSuffix(strings.TrimPrefix(page.String(), "# HELP p_g Help.\n# TYPE p_g gauge\np_g{label="), "} 7\n")
		got, err := strconv.Unquote(quoted)
		if err != nil || got != plain(value) || !utf8.ValidString(quoted) || strings.ContainsFunc(quoted, unicode.IsControl) {
			t.Errorf("%q became %q", value, page)
		}
	})
}
