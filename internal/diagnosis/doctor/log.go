package doctor

import (
	"errors"
	"io/fs"
	"sync"
	"time"

	"ramswap/internal/diagnosis/klog"
	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/report"
)

// Log is the running kernel's, read once. It has no cases for a user who may not read it.
type Log func() ([]klog.Case, error)

// NewLog reads nothing yet.
func NewLog() Log {
	return sync.OnceValues(func() ([]klog.Case, error) {
		log, err := klog.ReadRing()
		if err != nil {
			return nil, err
		}
		return log.Cases(), nil
	})
}

// Recent reports whether a case may still be going on. The slowest of those who try again do so every few minutes.
func Recent(c klog.Case) bool { return !c.Mended && c.Age() < 10*time.Minute }

// Check hands on the cases, with the latest first.
func (l Log) Check(look func(*Findings, []klog.Case)) Check {
	return Check{"the kernel's log", func(found *Findings) error {
		cases, err := l()
		if errors.Is(err, fs.ErrPermission) {
			found.Add(report.Info, "", fault.New(fault.NotChecked, "the kernel's log was not checked").WithFix("run this with sudo"))
			return nil
		}
		look(found, cases)
		return err
	}}
}

// AddCase records a case as no more than a warning: a log tells what was, and the other checks what is.
func (f *Findings) AddCase(name string, c klog.Case) {
	finding := c.Finding()
	if finding.Name = name; finding.Severity == report.Error {
		finding.Severity = report.Warning
	}
	*f = append(*f, finding)
}
