package klog

import (
	"slices"

	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/report"
)

// sameEvent reports whether c may be a less telling view of other, such as the client's of a refusal that the target logged.
func (c Case) sameEvent(other Case) bool {
	vague := c.kind == vagueRefusal && slices.Contains([]kind{noACL, portDisabled, targetResources}, other.kind)
	sameClient := c.Client == 0 || c.Client == other.Client
	sameTarget := c.Target == Place{} || c.Target == other.Target || other.AtTarget && (c.Target.Address.IsValid() || other.Target == Place{})
	tellsMore := other.AtTarget && !c.AtTarget || c.Client == 0 && c.Target == Place{}
	return (vague || c.Cause() == other.Cause()) && sameClient && sameTarget && tellsMore
}

// fold joins the two sides of one event, where only one reading is possible.
func fold(cases []Case) []Case {
	for i := 0; i < len(cases); i++ {
		var others []int
		for j := range cases {
			if j != i && cases[i].sameEvent(cases[j]) {
				others = append(others, j)
			}
		}
		if len(others) == 1 {
			other := &cases[others[0]]
			// The two logs may have been pasted in either order, so a success in one mends both.
			mended := cases[i].Mended || other.Mended
			other.absorb(cases[i])
			other.Mended = mended
			cases, i = slices.Delete(cases, i, i+1), i-1
		}
	}
	return cases
}

// Diagnosis has one finding for each cause and pair of ports.
// A log is healthy only if it shows a completed login, all its trouble was mended, and nothing in it is in doubt.
func (log *Log) Diagnosis() report.Diagnosis {
	cases := fold(log.Cases())
	slices.SortStableFunc(cases, func(a, b Case) int { return int(a.kind - b.kind) })
	var findings []report.Finding
	for _, c := range cases {
		findings = append(findings, c.Finding())
	}
	doubts := log.doubts()
	for _, doubt := range doubts {
		findings = append(findings, report.Found(report.Info, doubt))
	}
	if len(findings) == 0 {
		findings = append(findings, report.Found(report.Info, log.uneventful()))
	}
	diagnosis := report.Diagnose(findings)
	diagnosis.Ignorable = log.ignorable
	diagnosis.Healthy = diagnosis.Healthy && log.logins > 0 && len(doubts) == 0 &&
		!slices.ContainsFunc(cases, func(c Case) bool { return !c.Mended && meanings[c.kind].severity != report.Info && !c.FromItself() })
	return diagnosis
}

func (log *Log) doubts() (doubts []*fault.Error) {
	if log.overflowed {
		doubts = append(doubts, fault.New(fault.NotChecked, "the log has more than %d pairs of ports in trouble, and the later ones are counted without their names", mostCases).
			WithFix("pick out one port's lines with `grep -A3`"))
	}
	if log.shuffled {
		doubts = append(doubts, fault.New(fault.NotChecked, "the lines are not in the order of their times, so it is not certain which came last").
			WithFix("if they are from several boots or clients, give each by itself; or use `journalctl -k -b all -o short-iso`"))
	}
	if log.untimed {
		doubts = append(doubts, fault.New(fault.NotChecked, "the connection broke again after its reconnects, and the times that would tell a loop from separate outages cannot be read").
			WithFix("give it the output of plain `dmesg`"))
	}
	return doubts
}

// uneventful sums up a log that shows no trouble.
func (log *Log) uneventful() *fault.Error {
	switch {
	case log.logins > 0:
		return fault.New(fault.Healthy, "every login in the log worked")
	case log.accepted > 0:
		return fault.New(fault.NotChecked, "no login was refused, but a target does not log whether it was completed").
			WithFix("add the client's log, or see `ramswap-target status`")
	case len(log.ignorable) > 0:
		return fault.New(fault.NotChecked, "the lines about SRP name no cause").WithFix("if something failed, read the lines before them, and the other host's log")
	}
	return fault.New(fault.NotChecked, "none of the %d lines is about SRP", log.lines).
		WithFix("give it the text of `journalctl -k` or `dmesg`, from either host; if that is attached to a mail, save it first")
}
