// Package report holds the parts of the commands' output that the target and the client share.
package report

import (
	"fmt"

	"ramswap/internal/plumbing/fault"
)

// Changes is what plan would do, or what apply did.
type Changes struct {
	Changed bool     `json:"changed"`
	Steps   []string `json:"steps"`
	// Pending lists the changes that wait for something, such as a disk to fall out of use.
	Pending []Note `json:"pending"`
	// Warnings lists what is wrong but stopped nothing.
	Warnings []Note `json:"warnings"`
}

// NoChanges has empty lists, which JSON shows as [] and not null.
func NoChanges() Changes { return Changes{Steps: []string{}, Pending: []Note{}, Warnings: []Note{}} }

// NothingToRemove is the outcome of removing what is not there. Nearest is the likeliest name that was meant, or "".
func NothingToRemove(kind, name, nearest string) Changes {
	why := fault.New(fault.NoEffect, "there is no %s %q", kind, name).WithFix("none is needed")
	if nearest != "" {
		why.Fix = fmt.Sprintf("none is needed, unless you meant %q", nearest)
	}
	changes := NoChanges()
	changes.Warnings = append(changes.Warnings, NoteOf(name, why))
	return changes
}

// Add records one step.
func (c *Changes) Add(step string) { c.Changed, c.Steps = true, append(c.Steps, step) }

// Note is a reason and its fix.
type Note struct {
	Name   string `json:"name,omitempty"` // the client or swap area, if it is about one
	Cause  string `json:"cause"`
	Reason string `json:"reason"`
	Fix    string `json:"fix"`
}

// NoteOf describes an error.
func NoteOf(name string, err error) Note {
	known := fault.From(err)
	note := Note{name, string(known.Cause), known.Reason, known.Fix}
	if known.Where != "" {
		note.Reason = known.Where + ": " + note.Reason
	}
	return note
}

// Err is the reverse of NoteOf.
func (n Note) Err() error {
	return &fault.Error{Cause: fault.Cause(n.Cause), Reason: n.Reason, Fix: n.Fix}
}

func (n Note) String() string { return n.Err().Error() }
