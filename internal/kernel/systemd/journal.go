package systemd

import (
	"fmt"
	"io"
	"strings"
	"time"
	"unicode"
)

// Journal logs without ever blocking its caller, since journald or PID 1 may be stuck on swap.
type Journal struct {
	out     io.Writer
	pending chan func()
	// status is the line last sent. Sending it again would wake PID 1 for nothing.
	status string
}

// NewJournal logs to out, which in a unit is the journal.
func NewJournal(out io.Writer) *Journal {
	journal := &Journal{out: out, pending: make(chan func(), 256)}
	go func() {
		for write := range journal.pending {
			write()
		}
	}()
	return journal
}

func (j *Journal) send(write func()) {
	select {
	case j.pending <- write:
	default: // a lost line is better than a stuck rescue
	}
}

// Printf logs one line.
func (j *Journal) Printf(format string, args ...any) {
	line := oneLine(fmt.Sprintf(format, args...))
	j.send(func() { _, _ = fmt.Fprintln(j.out, line) })
}

// Status sets the line that `systemctl status` shows.
func (j *Journal) Status(text string) {
	j.send(func() {
		if text != j.status {
			j.status = text
			Status(text)
		}
	})
}

// Flush gives what was logged a moment to get out.
func (j *Journal) Flush() {
	done := make(chan struct{})
	j.send(func() { close(done) })
	select {
	case <-done:
	case <-time.After(time.Second):
	}
}

// oneLine keeps outside text from forging a log line or a notification.
func oneLine(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text)
}
