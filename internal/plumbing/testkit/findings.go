package testkit

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"ramswap/internal/plumbing/report"
)

// Finds checks that there is one finding for each pattern, in order. A finding reads "severity cause: reason; fix; details".
func Finds(t *testing.T, findings []report.Finding, patterns ...string) {
	t.Helper()
	var lines []string
	matches := len(findings) == len(patterns)
	for i, f := range findings {
		lines = append(lines, fmt.Sprintf("%s %s: %s; %s; %s", f.Severity, f.Cause, f.Reason, f.Fix, strings.Join(f.Details, " ")))
		matches = matches && regexp.MustCompile("^"+patterns[i]).MatchString(lines[i])
	}
	if !matches {
		t.Errorf("got\n%s\nwant\n%s", strings.Join(lines, "\n"), strings.Join(patterns, "\n"))
	}
}
