package client

import (
	"cmp"
	"path/filepath"

	"ramswap/internal/client/config"
	"ramswap/internal/client/localdisk"
	"ramswap/internal/client/machine"
	"ramswap/internal/plumbing/conf"
	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/report"
)

// AddDisk labels a partition or a logical volume, and stores it as a [[disk]]. Force destroys a signature on it.
func AddDisk(name, device string, place Placement, options Options) (Changes, error) {
	name, err := conf.ParseName(name)
	if err != nil {
		return report.NoChanges(), err
	}
	var candidate *localdisk.Candidate
	defer func() {
		if candidate != nil {
			candidate.Close()
		}
	}()
	changes, err := rearrange(options, func(tree conf.Tree) (r rearrangement, err error) {
		c, err := config.Parse(tree, config.Self{})
		if err != nil {
			return r, err
		}
		if holds(c, name, device) {
			r.holder = name
			return r, r.addCopy(tree, place)
		}
		if candidate, err = localdisk.Examine(owners.Root, device, options.Force); err != nil {
			return r, err
		}
		text := "[[disk]]\n" + conf.Line("name", name) + conf.Line("id", candidate.Label.ID) + conf.Line("device", candidate.StablePath(device))
		if r, err = store(tree, input{file: conf.File{Text: []byte(text)}, kind: "disk", name: name}); err != nil {
			return r, err
		}
		if err := r.addCopy(tree, place); err != nil {
			return r, err
		}
		if swap, declared := c.AreaOf(cmp.Or(place.CopyOf, name)); declared {
			if err := checkReplacement(swap.Name, name, device, candidate); err != nil {
				return r, err
			}
		}
		r.unlabelled, r.prepare = name, func() error {
			defer candidate.Close() // or the owner could not claim it
			options.say("labelling " + device)
			return candidate.Take()
		}
		return r, nil
	})
	if err == nil && candidate != nil {
		changes.Changed, changes.Steps = true, append([]string{"label " + device}, changes.Steps...)
	}
	return changes, err
}

// holds reports whether a device is in use as the disk of that name, so that adding it again changes nothing.
func holds(c config.Config, name, device string) bool {
	swap, _ := c.AreaOf(name)
	s, _ := owners.Look(swap.Name) // then Examine finds the device in use
	held, _, found := s.Copy(name)
	resolved, _ := filepath.EvalSymlinks(device)
	return found && s.On && held.Local && held.State != machine.CopyMissing && held.Target == resolved
}

// checkReplacement also has the label remember the swap's size.
func checkReplacement(swap, name, device string, candidate *localdisk.Candidate) error {
	s, err := owners.Look(swap)
	if err != nil || !s.On {
		return err
	}
	if held, _, found := s.Copy(name); found && held.State != machine.CopyMissing {
		return fault.Input("%s is the name of %s, which holds a copy of %s", name, held.Target, swap).WithFix("give this disk another name, and remove that one afterwards")
	}
	candidate.Label.Size = s.Stack.Length()
	return checkDiskRoom(device, candidate.Size(), swap, s.Stack.Length())
}
