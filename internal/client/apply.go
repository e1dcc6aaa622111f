package client

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"ramswap/internal/client/area"
	"ramswap/internal/client/config"
	"ramswap/internal/client/offload"
	"ramswap/internal/client/profile"
	"ramswap/internal/client/top"
	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/report"
)

type action int

const (
	nothing    action = iota
	start             // start an owner
	reload            // have the owner read the config again
	rearranged        // have the owner change the copies and the paths
	relogin           // swap off, and log in as the config now says
	remove            // swap off, and forget the area
)

// decide compares one area with the config. One that was taken down by command stays down.
func decide(name string, c config.Config, s area.Snapshot) action {
	wanted, declared := c.Area(name)
	switch {
	case !declared:
		return remove
	case s.MarkedDown:
		return nothing
	case !s.Owned:
		return start
	case s.Differs(wanted):
		return relogin
	case s.Unsettled(wanted):
		return rearranged
	case s.On && s.Settings != c.Settings():
		return reload
	}
	return nothing
}

// keep is what is left to do for live swap whose change has to wait.
func keep(s area.Snapshot, c config.Config) action {
	switch wanted, declared := c.Area(s.Name); {
	case s.MarkedDown:
	case !s.Owned:
		return start
	case declared && s.Unsettled(wanted) && canBecome(s, wanted):
		return rearranged
	case s.Settings != c.Settings():
		return reload
	}
	return nothing
}

var stepTexts = map[action]string{
	start:      "start logging in",
	reload:     "apply the settings for the whole host",
	rearranged: "change its copies and paths under load",
	relogin:    "swap off, and log in as the config now says",
	remove:     "swap off and log out",
}

// progressTexts tell of a step as it is being taken.
var progressTexts = map[action]string{
	start:      "starting to log in",
	reload:     "applying the settings for the whole host",
	rearranged: "changing its copies and paths under load",
	relogin:    "swapping off, to log in as the config now says",
	remove:     "swapping off and logging out",
}

func pendingRelogin(declared config.Area, s area.Snapshot) Note {
	why := fault.New(fault.DiskInUse, "the config of %s has changed, and its swap is in use", s.Name)
	if declared.Encrypt && !s.Stack.Encrypted() {
		why = fault.New(fault.NotEncrypted, "%s is to be encrypted, but came on without that, and its swap is in use", s.Name)
	}
	return report.NoteOf(s.Name, why.WithFix("it applies from the next login: run `ramswap-client down %[1]s`, then `ramswap-client up %[1]s`", s.Name))
}

// inherit lets live swap become the declared swap that has its targets. It returns the names that it has dealt with.
func inherit(c config.Config, changes *Changes, act func(name string, a action) error) (settled []string, err error) {
	for _, declared := range c.Areas {
		live, err := predecessor(c, declared)
		if err != nil {
			return settled, err
		} else if !live.On || live.Name == declared.Name || slices.Contains(settled, live.Name) || owners.MarkedDown(declared.Name) {
			continue
		}
		others, err := owners.Overlapping(declared)
		if act != nil && err == nil {
			err = act(declared.Name, rearranged)
		}
		switch {
		case fault.Is(err, fault.PagesDoNotFit) || fault.Is(err, fault.LinkLost):
			changes.Pending = append(changes.Pending, report.NoteOf(declared.Name, err))
		case err != nil:
			return settled, err
		default:
			changes.Add(declared.Name + ": take over the live swap of " + live.Name + ", and " + stepTexts[rearranged])
		}
		settled = append(settled, declared.Name)
		for _, other := range others {
			if _, stays := c.Area(other.Name); !stays {
				settled = append(settled, other.Name)
			}
		}
	}
	return settled, nil
}

// changeUnderLoad does not wait for a fill.
func changeUnderLoad(c config.Config, name string, options Options) error {
	declared, _ := c.Area(name)
	live, err := predecessor(c, declared)
	if err == nil {
		err = vet(declared, live)
	}
	if err == nil {
		err = makeWay(c, declared, live, options)
	}
	if err == nil && live.Name != name {
		options.say(name + ": taking over the live swap of " + live.Name)
	}
	if err == nil {
		err = follow(declared, live)
	}
	if err == nil {
		owners.AwaitWoken(name)
	}
	return err
}

// converge lists the changes, and makes them unless act is nil.
func converge(c config.Config, force bool, act func(name string, a action) error) (Changes, error) {
	changes := report.NoChanges()
	var errs []error
	changes.Warnings = append(changes.Warnings, idleSettings(c, true)...)
	names := allAreas(c)
	// Before any step, since the owners make this change.
	readahead, unknown := profile.On(owners.Host).Plan(c.Profile, slices.ContainsFunc(c.Names(), func(name string) bool { return !owners.MarkedDown(name) }))
	settled, err := inherit(c, &changes, act)
	if err != nil {
		return changes, err
	}
	// Removals first, since a renamed area needs the old one's session gone.
	for _, name := range slices.Concat(names[len(c.Areas):], names[:len(c.Areas)]) {
		if slices.Contains(settled, name) {
			continue
		}
		s, err := owners.Look(name)
		if err != nil {
			return changes, err
		}
		a := decide(name, c, s)
		if note, pending, err := relayoutOf(c, s, settled...); err != nil {
			return changes, err
		} else if pending && !force && s.On {
			a = keep(s, c)
		} else if pending && !force {
			changes.Pending, a = append(changes.Pending, note), nothing
		}
		if a == relogin && !force {
			declared, _ := c.Area(name)
			changes.Pending = append(changes.Pending, pendingRelogin(declared, s))
			a = keep(s, c)
		}
		if a == nothing {
			continue
		}
		if act != nil {
			err = act(name, a)
		}
		switch {
		case err == nil:
			changes.Add(name + ": " + stepTexts[a])
		case fault.Is(err, fault.PagesDoNotFit) || fault.Is(err, fault.LinkLost):
			changes.Pending = append(changes.Pending, report.NoteOf(name, err))
		default:
			errs = append(errs, err)
		}
	}
	switch {
	case !changes.Changed:
	case unknown != nil:
		changes.Warnings = append(changes.Warnings, report.NoteOf("", fmt.Errorf("reading the swap readahead: %w", unknown)))
	case readahead.Changes():
		changes.Add(readahead.String())
	case readahead.LeftAlone != "":
		changes.Warnings = append(changes.Warnings, report.NoteOf("", fault.New(fault.ReadaheadKept, "%s", readahead).
			WithFix(`to page faster, write profile = "balanced" in %s`, config.Path)))
	}
	return changes, errors.Join(errs...)
}

// Planned is what Apply would do, and what the offloader is doing. Offload is nil unless a section is in force.
type Planned struct {
	Changes
	Offload *top.Offload `json:"offload"`
}

// Plan lists the changes that the config calls for. It needs no root.
func Plan() (planned Planned, err error) {
	_, c, err := config.Load()
	if err == nil {
		err = c.CheckOffloads()
	}
	if err == nil {
		planned.Changes, err = converge(c, false, nil)
	}
	if err != nil {
		return planned, err
	}
	progress, unread := offload.Read(owners.Host)
	if planned.Offload = top.OffloadOf(progress, owners.Cgroups()); unread != nil {
		planned.Warnings = append(planned.Warnings, report.NoteOf("", unread))
	}
	return planned, nil
}

// Apply makes the changes that the config calls for. It does not wait for swap to come on.
func Apply(options Options) (Changes, error) {
	_, c, err := config.Load()
	if err == nil {
		err = cmp.Or(c.CheckOffloads(), fault.RequireRoot())
	}
	if err == nil && (len(c.Targets) > 0 || len(c.SoftRoCE) > 0) {
		err = requireHost(c)
	}
	if err != nil {
		return report.NoChanges(), err
	}
	var losses []Note
	changes, err := converge(c, options.Force, func(name string, a action) error {
		options.say(name + ": " + progressTexts[a])
		if a == rearranged {
			return changeUnderLoad(c, name, options)
		}
		if a == relogin || a == remove {
			lost, err := takeDown([]string{name}, options)
			if losses = append(losses, lost...); err != nil {
				return err
			}
		}
		if a == remove {
			return owners.Forget(name)
		}
		if err := owners.RequestUp(name); err != nil {
			return err
		}
		owners.AwaitWoken(name)
		return nil
	})
	changes.Warnings = append(changes.Warnings, losses...)
	return changes, err
}
