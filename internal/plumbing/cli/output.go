package cli

import (
	"fmt"
	"os"
	"strings"
	"text/tabwriter"
	"unicode"

	"github.com/spf13/cobra"

	"ramswap/internal/plumbing/report"
)

// plain keeps text from a file or the fabric from driving the terminal.
func plain(text string) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsGraphic(r) {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}

// Line prints one line.
func Line(format string, args ...any) { fmt.Println(plain(fmt.Sprintf(format, args...))) }

// Progress prints one line on stderr, where it stays out of the JSON.
func Progress(line string) { fmt.Fprintln(os.Stderr, plain(line)) }

// Lines prints each line.
func Lines(lines []string) {
	for _, line := range lines {
		Line("%s", line)
	}
}

// Table prints rows in columns.
func Table(rows [][]string) { Lines(Columns(rows)) }

// Columns is what Table prints.
func Columns(rows [][]string) []string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for i := range row {
			row[i] = plain(row[i])
		}
		_, _ = fmt.Fprintln(table, strings.Join(row, "\t"))
	}
	_ = table.Flush() // a Builder never fails
	return strings.Split(text.String(), "\n")[:len(rows)]
}

// Why prints a reason and its fix.
func Why(subject, reason, fix string) { Lines(WhyLines(subject, reason, fix)) }

// WhyLines is what Why prints, and nothing for no reason.
func WhyLines(subject, reason, fix string) []string {
	if reason == "" {
		return nil
	}
	if subject != "" && !strings.Contains(reason, subject+":") && !strings.HasPrefix(reason, subject+" ") {
		reason = subject + ": " + reason
	}
	if fix == "" {
		return []string{reason}
	}
	return []string{reason, "  fix: " + fix}
}

// Reporter makes a command print its result as text or, with --json, as one document.
// A result that comes with ErrUnhealthy is printed too.
func Reporter[T any](command *cobra.Command, work func(args []string) (T, error), text func(T)) *cobra.Command {
	asJSON := command.Flags().Bool("json", false, "print one JSON document")
	command.RunE = Run(func(args []string) error {
		result, err := work(args)
		switch {
		case err != nil && err != ErrUnhealthy: //nolint:errorlint // it is never wrapped
		case *asJSON:
			if err := writeJSON(os.Stdout, result); err != nil {
				return err
			}
		default:
			text(result)
		}
		return err
	})
	return command
}

// Planned prints what would be done.
func Planned(changes report.Changes) {
	if changes.Changed {
		Line("`apply` would take these steps:")
	}
	for _, step := range changes.Steps {
		Line("  %s", step)
	}
	printNotes(changes)
	if !changes.Changed {
		Line("%s", unchanged(changes))
	}
}

// Applied prints what is left to say after Progress has told of each step.
func Applied(changes report.Changes) {
	printNotes(changes)
	switch {
	case !changes.Changed:
		Line("%s", unchanged(changes))
	case len(changes.Pending) > 0:
		Line("changed, but for what is pending")
	default:
		Line("changed")
	}
}

func unchanged(changes report.Changes) string {
	if len(changes.Pending) > 0 {
		return "nothing to change yet"
	}
	return "nothing to change"
}

func printNotes(changes report.Changes) {
	for _, note := range changes.Pending {
		Why("pending", note.Reason, note.Fix)
	}
	for _, note := range changes.Warnings {
		Why("warning", note.Reason, note.Fix)
	}
}
