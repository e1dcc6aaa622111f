// Package client swaps to the RAM of other hosts. Each exported function is one command of ramswap-client,
// and those that take swap down, own it or measure it start the running program again, so they suit no other.
package client

import (
	"runtime"
	"slices"
	"time"

	"ramswap/internal/client/config"
	"ramswap/internal/client/control"
	"ramswap/internal/plumbing/conf"
	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/report"
)

// owners is a variable so that a test can give the commands another host.
var owners = control.ThisHost

// Changes is what Plan would do, or what another command did.
type Changes = report.Changes

// Note is a reason and its fix.
type Note = report.Note

// Options are for the commands that change the host.
type Options struct {
	// Force gives up pages that cannot come back, which kills the programs that they belong to.
	Force bool
	// Timeout bounds the wait for swap to come on.
	Timeout time.Duration
	// Progress, if set, is told of each step.
	Progress func(line string)
}

func (o Options) say(line string) {
	if o.Progress != nil {
		o.Progress(line)
	}
}

// ParseTimeout reads a time such as "90s" or "2min". A bare number counts seconds.
func ParseTimeout(text string) (time.Duration, error) { return conf.ParseTimeout(text) }

// Meaning is what a config would log in to.
type Meaning struct {
	Targets []TargetMeaning `json:"targets"`
	Mirrors []MirrorMeaning `json:"mirrors"`
	// Only, Never and Offloads have their units as they will be matched.
	Only     []string         `json:"only"`
	Never    []string         `json:"never"`
	Offloads []config.Offload `json:"offloads"`
	// Warnings are about a config that works, but perhaps not as well as it could.
	Warnings []Note `json:"warnings"`
}

// TargetMeaning is one swap area, or one copy of the named Mirror. AddTarget is the first of AddTargets, which are tried in order.
type TargetMeaning struct {
	Name       string   `json:"name"`
	Priority   int      `json:"priority"`
	AddTarget  string   `json:"add_target"`
	AddTargets []string `json:"add_targets"`
	Encrypted  bool     `json:"encrypted"`
	Mirror     string   `json:"mirror"`
}

// MirrorMeaning is one swap area with a copy on each of its targets.
type MirrorMeaning struct {
	Name      string   `json:"name"`
	Targets   []string `json:"targets"`
	Priority  int      `json:"priority"`
	Encrypted bool     `json:"encrypted"`
}

// Check validates the config at path, or this host's if that is "". It needs no root and no hardware.
func Check(path string) (Meaning, error) {
	meaning := Meaning{Targets: []TargetMeaning{}, Mirrors: []MirrorMeaning{}}
	tree, err := conf.LoadTreeOr(path, config.Path)
	if err != nil {
		return meaning, err
	}
	c, err := config.Parse(tree, config.ThisHost())
	if err == nil {
		err = c.CheckOffloads()
	}
	for _, target := range c.Targets {
		var logins []string
		for _, login := range target.Logins(runtime.NumCPU()) {
			logins = append(logins, login.String())
		}
		in, _ := c.AreaOf(target.Name)
		described := TargetMeaning{target.Name, in.Priority, logins[0], logins, in.Encrypt, ""}
		if in.Mirrored() {
			described.Mirror = in.Name
		}
		meaning.Targets = append(meaning.Targets, described)
	}
	for _, mirror := range c.Areas[:len(c.Mirrors)] {
		meaning.Mirrors = append(meaning.Mirrors, MirrorMeaning{mirror.Name, mirror.TargetNames(), mirror.Priority, mirror.Encrypt})
	}
	meaning.Only, meaning.Never, meaning.Offloads = append([]string{}, c.Only...), append([]string{}, c.Never...), append([]config.Offload{}, c.Offloads...)
	if meaning.Warnings = risks(c); path == "" {
		meaning.Warnings = append(meaning.Warnings, idleSettings(c, true)...)
	}
	return meaning, err
}

func risks(c config.Config) []Note {
	notes := []Note{}
	if risk := c.Risk(); risk != nil {
		notes = append(notes, report.NoteOf("", risk))
	}
	if refused := c.CheckOffloads(); refused != nil {
		notes = append(notes, report.NoteOf("", refused))
	}
	for _, disk := range c.Disks {
		if _, inUse := c.AreaOf(disk.Name); !inUse {
			notes = append(notes, report.NoteOf(disk.Name, fault.New(fault.NoEffect, "the disk %s is in no mirror, and holds nothing", disk.Name).
				WithFix("list it in a mirror's targets, or run `ramswap-client add-disk` again with --copy-of")))
		}
	}
	return notes
}

// allAreas lists the declared areas, then those that only the running host knows.
func allAreas(c config.Config) []string {
	names := c.Names()
	for _, name := range owners.Known() {
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// choose returns the one name, or all for "".
func choose(name string, all []string, c config.Config) ([]string, error) {
	switch mirror, isCopy := c.AreaOf(name); {
	case name == "":
		return all, nil
	case slices.Contains(all, name):
		return []string{name}, nil
	case isCopy:
		return nil, fault.Input("%s holds a copy of the mirror %s, and is no swap by itself", name, mirror.Name).
			WithFix("name the mirror; to free that one host, run `ramswap-target drain` there")
	case len(all) == 0:
		return nil, fault.Input("there is no target %.80q", name).WithFix("store one with `ramswap-client add`")
	}
	return nil, fault.Input("there is no target %.80q", name).WithFix("did you mean %q?", conf.Nearest(name, all))
}
