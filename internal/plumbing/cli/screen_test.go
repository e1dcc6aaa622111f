package cli

import (
	"strings"
	"testing"
	"time"

	"ramswap/internal/plumbing/size"
)

func twoSamples() (last, now sample) {
	const mib = int64(size.MiB)
	start := time.Date(2030, 1, 2, 3, 4, 5, 0, time.UTC)
	last = sample{Frame{Rows: []Row{
		{Cells: []string{"reset"}, Read: 900 * mib, Written: 900 * mib},
		{Cells: []string{"busy"}, Read: mib, Written: 10 * mib},
	}}, start}
	return last, sample{Frame{Columns: []string{"NAME"}, Share: "FULL", Notes: []string{"a\x1b[2J\nnote"}, Rows: []Row{
		{Cells: []string{"busy"}, Tone: Good, Part: 3, Whole: 10, Read: 5 * mib, Written: 13 * mib},
		{Cells: []string{"reset"}, Tone: Bad, Part: 3, Whole: 2, Read: 2 * mib},
		{Cells: []string{"new\t"}, Tone: Unready, Read: mib},
	}}, start.Add(2 * time.Second)}
}

func TestPipeGetsRatesAsPlainText(t *testing.T) {
	const want = `2030-01-02 03:04:07
NAME   READ     WRITE      FULL
busy   2 MiB/s  1.5 MiB/s  30%
reset  1 MiB/s  0 B/s      150%
new�   -        -          -
a�[2J�note

`
	if got := (screen{}).draw(twoSamples()); got != want {
		t.Errorf("got\n%s", got)
	}
}

func TestTerminalGetsBarsAndColour(t *testing.T) {
	busy, reset := "busy   2 MiB/s  1.5 MiB/s  [###       ] 30%", "reset  1 MiB/s  0 B/s      [##########] 150%"
	coloured, bare := screen{80, 24, true}.draw(twoSamples()), screen{80, 24, false}.draw(twoSamples())
	if !strings.Contains(coloured, "\n\x1b[32m"+busy+"\x1b[0m\x1b[K\n\x1b[31m"+reset+"\x1b[0m") {
		t.Errorf("with colour: %q", coloured)
	}
	if !strings.HasPrefix(bare, "\x1b[H") || !strings.Contains(bare, "\n"+busy+"\x1b[K\n") || strings.Contains(bare, "\x1b[0m") {
		t.Errorf("without colour: %q", bare)
	}
}

func TestFrameNeverScrollsTheTerminal(t *testing.T) {
	for s, end := range map[screen]string{
		{width: 80, height: 7}: "note\x1b[K\n\x1b[J",
		{width: 80, height: 4}: "30%\x1b[K\n(3 more lines)\x1b[J",
		{width: 40, height: 5}: "30%\x1b[K\n(3 more lines)\x1b[J",
		{width: 43, height: 5}: "30%\n(3 more lines)\x1b[J",
		{width: 80, height: 1}: "\x1b[H(6 more lines)\x1b[J",
	} {
		if got := s.draw(twoSamples()); !strings.HasSuffix(got, end) {
			t.Errorf("%+v: %q", s, got)
		}
	}
}
