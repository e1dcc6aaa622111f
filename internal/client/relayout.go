package client

import (
	"slices"

	"ramswap/internal/client/area"
	"ramswap/internal/client/config"
	"ramswap/internal/plumbing/report"
)

// successor returns a declared area that wants one of the targets of an area that the config no longer has.
func successor(c config.Config, s area.Snapshot) (config.Area, bool) {
	for _, declared := range c.Areas {
		if slices.ContainsFunc(s.TargetNames(), func(target string) bool { return slices.Contains(declared.TargetNames(), target) }) {
			return declared, true
		}
	}
	return config.Area{}, false
}

// pendingRelayout says why an area must wait, if another's live swap has one of its targets.
// It leaves out swaps that are changing under load, as those let the target go by themselves.
func pendingRelayout(declared config.Area, changing ...string) (note Note, pending bool, err error) {
	overlapping, err := owners.Overlapping(declared)
	var names []string
	for _, other := range overlapping {
		if other.On && !slices.Contains(changing, other.Name) {
			names = append(names, other.Name)
		}
	}
	return report.NoteOf(declared.Name, area.ErrRelayout(declared.Name, names...)), len(names) > 0, err
}

// relayoutOf is pendingRelayout for either side: an area that waits, or live swap that is in its way.
func relayoutOf(c config.Config, s area.Snapshot, changing ...string) (note Note, pending bool, err error) {
	waiting, found := c.Area(s.Name)
	if found == s.On {
		return Note{}, false, nil
	} else if !found {
		waiting, found = successor(c, s)
	}
	note, pending, err = pendingRelayout(waiting, changing...)
	return note, found && pending, err
}

// forgetPredecessors clears away the areas whose place a declared one takes. Their swap must be off.
func forgetPredecessors(c config.Config, declared config.Area, options Options) error {
	overlapping, err := owners.Overlapping(declared)
	for _, other := range overlapping {
		if _, stays := c.Area(other.Name); stays || other.On {
			continue
		}
		if _, err := takeDown([]string{other.Name}, Options{Progress: options.Progress}); err != nil {
			return err
		}
		if err := owners.Forget(other.Name); err != nil {
			return err
		}
	}
	return err
}
