// Package srpdaemon keeps srptools' srp_daemon, which logs in to all that it finds, away from ramswap's targets.
package srpdaemon

import (
	"fmt"
	"slices"
	"strings"

	"ramswap/internal/kernel/srp"
	"ramswap/internal/kernel/sysfs"
	"ramswap/internal/plumbing/address"
	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/report"
)

// Target is one of ramswap's targets. Ports may be empty where it is reached by IP address.
type Target struct {
	Name    string
	Service address.GUID
	Ports   []address.GID
}

// Examine warns of each target that srp_daemon may log in to. With fix it adds the rules that stop that.
func Examine(targets []Target, fix bool) ([]report.Finding, error) {
	return host{sysfs.Sys, "/proc", "/etc/srp_daemon.conf", systemctl}.examine(targets, fix)
}

func (h host) examine(targets []Target, fix bool) ([]report.Finding, error) {
	if targets = byService(targets); len(targets) == 0 {
		return nil, nil
	}
	var findings []report.Finding
	for _, d := range h.daemons() {
		found, err := h.examineDaemon(d, targets, fix)
		if findings = append(findings, found...); err != nil {
			return findings, err
		}
	}
	return findings, nil
}

// byService merges the swap areas on one host, since one rule covers them all.
func byService(targets []Target) []Target {
	var merged []Target
	for _, t := range targets {
		switch i := slices.IndexFunc(merged, func(m Target) bool { return m.Service == t.Service }); {
		case t.Service == 0:
		case i < 0:
			merged = append(merged, t)
		default:
			merged[i].Ports = slices.Concat(merged[i].Ports, t.Ports)
		}
	}
	return merged
}

func (h host) examineDaemon(d *daemon, targets []Target, fix bool) ([]report.Finding, error) {
	text, err := readRules(d.rulesPath)
	if err != nil {
		return []report.Finding{report.Found(report.Warning, fault.New(fault.NotChecked, "srp_daemon's rules were not checked").WithFix("%v", err))}, nil
	}
	all := parseRules(text)
	var findings []report.Finding
	var added []string
	for _, t := range targets {
		if !all.allow(t) {
			continue
		}
		lines, obstacle := h.denial(t, all)
		if fix && obstacle == "" {
			added = append(added, lines...)
		} else {
			findings = append(findings, d.warning(t, lines, obstacle, all.badLine))
		}
	}
	if len(added) == 0 {
		return findings, nil
	}
	backup, err := replace(d.rulesPath, strings.Join(added, "\n")+"\n"+text)
	if err != nil {
		return findings, fault.New(fault.Failed, "adding rules to %s: %v", d.rulesPath, err).WithFix("run it with sudo, and check that the file can be written")
	}
	done := h.restart(d, backup, all.badLine).With(added...)
	done.Fixed = true
	return append(findings, done), nil
}

// denial returns the rules that stop logins to the target, and what they would cut off, if anything.
func (h host) denial(t Target, all rules) (lines []string, obstacle string) {
	whole := "d ioc_guid=" + t.Service.Hex()
	if r, found := all.allowedElsewhere(t); found {
		obstacle = fmt.Sprintf("what line %d allows on port %s", r.line, r.port)
	}
	for _, disk := range srp.ForeignDisks(h.sys, t.Service) {
		obstacle = "/dev/" + disk.Name + ", which is not ramswap's and comes from the same service"
		if disk.Port.GUID == 0 || slices.Contains(t.Ports, disk.Port) {
			return []string{whole}, obstacle
		}
	}
	if obstacle == "" || len(t.Ports) == 0 {
		return []string{whole}, obstacle
	}
	for _, port := range t.Ports {
		if line := whole + ",dgid=" + port.Hex(); !slices.Contains(lines, line) {
			lines = append(lines, line)
		}
	}
	return lines, ""
}

func (d *daemon) warning(t Target, lines []string, obstacle string, badLine int) report.Finding {
	state := "enabled"
	if d.running {
		state = "running"
	}
	err := fault.New(fault.SRPDaemon, "srp_daemon is %s, and %s lets it log in to service %s, which fills both hosts' logs with refused logins",
		state, d.rulesPath, t.Service).WithFix("run `doctor --fix`, or put this at the top of that file and restart srp_daemon:")
	if badLine > 0 {
		err.Reason += fmt.Sprintf("; it cannot start again until line %d is mended", badLine)
	}
	if obstacle != "" {
		err.Fix = "`doctor --fix` leaves this alone, since the rule would cut off " + obstacle + "; once nobody needs that, put this at the top of the file:"
	}
	return report.NoteOf(t.Name, err).Found(report.Warning).With(lines...)
}

// restart has srp_daemon read its rules again, which it does only as it starts. Its sessions stay.
func (h host) restart(d *daemon, backup string, badLine int) report.Finding {
	done := fault.New(fault.SRPDaemon, "added rules at the top of %s that keep srp_daemon away from ramswap", d.rulesPath)
	if backup != "" {
		done.Reason += "; the old file is " + backup
	}
	if badLine > 0 {
		return report.Found(report.Warning, done.WithFix(
			"srp_daemon cannot read what was line %d, and would not start; mend it, then run `systemctl try-restart %s`", badLine, unit))
	}
	_, err := h.systemctl("try-restart", unit)
	switch {
	case len(d.byHand) > 0:
		return report.Found(report.Warning, done.WithFix("restart the srp_daemon that was started by hand, process %s", strings.Join(d.byHand, ", ")))
	case err != nil && d.running:
		return report.Found(report.Warning, done.WithFix("%v; restart it, so that it reads them", err))
	}
	return report.Found(report.Info, done)
}
