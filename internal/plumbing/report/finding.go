package report

import (
	"cmp"
	"slices"

	"ramswap/internal/plumbing/fault"
)

// Severity says how much a finding matters.
type Severity string

// Only an error makes the command fail.
const (
	Error   Severity = "error"
	Warning Severity = "warning"
	Info    Severity = "info"
)

// NoFix is the fix of a finding that asks for nothing.
const NoFix = "none needed"

// Finding is one cause that doctor or explain has found.
type Finding struct {
	Cause    string   `json:"cause"`
	Severity Severity `json:"severity"`
	Reason   string   `json:"reason"`
	Fix      string   `json:"fix"`
	// Name is the declared client or swap area, Client a port's GUID, and Target a port's GUID or an IP address.
	Name   string `json:"name,omitempty"`
	Client string `json:"client,omitempty"`
	Target string `json:"target,omitempty"`
	// ACL is the name that would have admitted the client.
	ACL string `json:"acl,omitempty"`
	// Possible lists the causes that the evidence cannot tell apart.
	Possible []string `json:"possible,omitempty"`
	// Details are lines to run or to paste, which go with the fix.
	Details []string `json:"details,omitempty"`
	// Evidence has the first few of Lines log lines.
	Evidence []string `json:"evidence,omitempty"`
	Lines    int      `json:"lines,omitempty"`
	// Routine marks figures that show nothing amiss, which only the JSON has. Fixed marks what doctor --fix has changed.
	Routine bool `json:"-"`
	Fixed   bool `json:"-"`
}

// Found makes a finding of an error.
func Found(severity Severity, err error) Finding { return NoteOf("", err).Found(severity) }

// Found makes a finding of a note.
func (n Note) Found(severity Severity) Finding {
	return Finding{Cause: n.Cause, Severity: severity, Reason: n.Reason, Fix: cmp.Or(n.Fix, NoFix), Name: n.Name}
}

// With adds details.
func (f Finding) With(details ...string) Finding {
	f.Details = slices.Concat(f.Details, details)
	return f
}

// Is reports whether the finding has one of the causes.
func (f Finding) Is(causes ...fault.Cause) bool { return slices.Contains(causes, fault.Cause(f.Cause)) }

// Ignorable is a kind of log line that looks alarming and is not a cause.
type Ignorable struct {
	Example string `json:"example"`
	Lines   int    `json:"lines"`
	Why     string `json:"why"`
}

// Diagnosis is what doctor and explain report.
type Diagnosis struct {
	Changed   bool        `json:"changed"`
	Healthy   bool        `json:"healthy"`
	Findings  []Finding   `json:"findings"`
	Ignorable []Ignorable `json:"ignorable,omitempty"`
}

// Diagnose puts the worst findings first, and otherwise keeps their order.
func Diagnose(findings []Finding) Diagnosis {
	order := []Severity{Error, Warning, Info}
	findings = append([]Finding{}, findings...)
	slices.SortStableFunc(findings, func(a, b Finding) int {
		return slices.Index(order, a.Severity) - slices.Index(order, b.Severity)
	})
	diagnosis := Diagnosis{Changed: slices.ContainsFunc(findings, func(f Finding) bool { return f.Fixed }), Findings: findings}
	diagnosis.Healthy = !diagnosis.HasError()
	return diagnosis
}

// HasError decides the exit code. A log can be free of errors and still prove no health.
func (d Diagnosis) HasError() bool { return len(d.Findings) > 0 && d.Findings[0].Severity == Error }
