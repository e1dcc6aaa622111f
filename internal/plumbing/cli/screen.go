package cli

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/term"
)

// Tone is the colour of a row.
type Tone string

// The tones are green, yellow and red. The zero Tone has no colour.
const (
	Good    Tone = "\x1b[32m"
	Unready Tone = "\x1b[33m"
	Bad     Tone = "\x1b[31m"
)

const (
	noTone      = "\x1b[0m"
	cursorHome  = "\x1b[H"
	eraseLine   = "\x1b[K"
	eraseBelow  = "\x1b[J"
	usualWidth  = 80
	usualHeight = 24
)

// screen is where frames go. The zero screen is a pipe, where each is appended as plain text.
type screen struct {
	width, height int
	colour        bool
}

// stdoutScreen is asked for each frame, as a window can be resized.
func stdoutScreen() screen {
	width, height, err := term.GetSize(int(os.Stdout.Fd()))
	if err != nil || os.Getenv("TERM") == "dumb" {
		return screen{}
	}
	// A serial console does not know its size.
	return screen{cmp.Or(width, usualWidth), cmp.Or(height, usualHeight), os.Getenv("NO_COLOR") == ""}
}

// OnTerminal reports whether standard output can be redrawn.
func OnTerminal() bool { return stdoutScreen() != screen{} }

func (s screen) draw(last, now sample) string {
	lines := slices.Concat([]string{now.at.Format(time.DateTime)}, now.table(last, s != screen{}))
	for _, note := range now.Notes {
		lines = append(lines, plain(note))
	}
	return s.paint(lines, now.Rows)
}

// paint sets no mode that would outlast it, so a watch may be killed or suspended at any time.
func (s screen) paint(lines []string, rows []Row) string {
	const linesAboveRows = 2
	if s == (screen{}) {
		return strings.Join(lines, "\n") + "\n\n"
	}
	text, shown := cursorHome, s.fit(lines)
	for i, line := range lines[:shown] {
		end := eraseLine + "\n"
		if line != "" && utf8.RuneCountInString(line)%s.width == 0 {
			end = "\n" // the cursor is still on the last character
		}
		if row := i - linesAboveRows; s.colour && row >= 0 && row < len(rows) {
			line = string(rows[row].Tone) + line + noTone
		}
		text += line + end
	}
	if shown < len(lines) {
		text += fmt.Sprintf("(%d more lines)", len(lines)-shown)
	}
	return text + eraseBelow
}

// fit counts the lines that leave the last row free. One more would scroll the top away.
func (s screen) fit(lines []string) int {
	free := s.height - 1
	for i, line := range lines {
		if free -= 1 + utf8.RuneCountInString(line)/s.width; free < 0 {
			return i
		}
	}
	return len(lines)
}
