package client

import (
	"slices"
	"strings"

	"ramswap/internal/client/config"
	"ramswap/internal/kernel/rdma"
	"ramswap/internal/kernel/systemd"
	"ramswap/internal/plumbing/conf"
	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/report"
	"ramswap/internal/plumbing/runstate"
)

// lockConfig keeps two commands from each saving a file that clashes with the other's.
func lockConfig() (unlock func(), err error) {
	if err := fault.RequireRoot(); err != nil {
		return nil, err
	}
	return runstate.Client.Lock("_config.lock")
}

// InitSoftRoCE gives an Ethernet interface an RDMA port, now and at every boot.
func InitSoftRoCE(iface string) (changed bool, err error) {
	if iface, err = conf.ParseInterface(iface); err != nil {
		return false, err
	}
	if err := rdma.CheckSoftRoCE(iface); err != nil {
		return false, err
	}
	unlock, err := lockConfig()
	if err != nil {
		return false, err
	}
	defer unlock()
	tree, c, err := config.Load()
	if err != nil {
		return false, err
	}
	file, needed := tree.SoftRoCEFile(c.Top, iface)
	changed = needed || !rdma.HasPort(iface)
	if err := rdma.EnsureSoftRoCE(iface); err != nil || !needed {
		return changed, err
	}
	return true, file.Save()
}

// Add stores a target or a mirror in place of one of that name, and brings it up. Live swap gets the new copies and
// paths under load. In an image that is not booted, it only stores it.
// The source is a file of TOML or login lines, "-" for standard input, or a login line itself.
func Add(source string, options Options) (Changes, error) {
	return AddAs("", source, Placement{}, options)
}

// AddAs is Add under another name, unless that is "", and perhaps as a further copy of a swap.
func AddAs(name, source string, place Placement, options Options) (Changes, error) {
	in, err := readInput(source, name)
	if err == nil && in.kind == "mirror" && place != (Placement{}) {
		err = fault.Input("a copy is a [[target]], and this is a [[mirror]]").WithFix("leave out --copy-of and --mirror")
	}
	if err != nil {
		return report.NoChanges(), err
	}
	changes, err := rearrange(options, func(tree conf.Tree) (rearrangement, error) {
		r, err := store(tree, in)
		if err == nil {
			err = r.addCopy(tree, place)
		}
		return r, err
	})
	return in.explain(changes, err, options)
}

// store plans to save the input as its drop-in.
func store(tree conf.Tree, in input) (rearrangement, error) {
	path := tree.DropIn(in.name)
	r := rearrangement{edit: edit{save: []conf.File{{Path: path, Text: in.file.Text}}}, holder: in.name, input: in.file}
	old, exists := tree.Find(path)
	// A broken file may be replaced, but not one that holds anything else.
	if was, err := config.ParsePart(conf.Tree{Files: []conf.File{old}}, config.Self{}); exists && err == nil {
		switch sections, same := len(was.Holders())+len(was.Mirrors), was.Section(in.name); {
		case len(was.Top.Keys())+len(was.Offloads) > 0 || sections > 1 || sections == 1 && same == nil:
			return r, fault.Input("this file holds more than the %s %s", in.kind, in.name).WithFix("edit it, then run apply").At(path)
		case same != nil && same.Name != in.kind && in.kind == "disk":
			return r, fault.Input("%s is the name of a %s", in.name, same.Name).WithFix("give the disk another").At(same.Where)
		case same != nil && same.Name != in.kind:
			return r, fault.Input("%s is the name of a %s", in.name, same.Name).WithFix("give the %s another, with --name", in.kind).At(same.Where)
		}
	}
	return r, nil
}

// Remove takes a swap down, and then deletes its file. A mirror's targets stay declared.
// One of a mirror's copies leaves under load instead. A name that is not here is as good as removed.
func Remove(name string, options Options) (Changes, error) {
	changes := report.NoChanges()
	tree, c, err := config.Load()
	if err != nil {
		return changes, err
	}
	if name, err = conf.ParseName(name); err != nil {
		return changes, err
	}
	wanted, declared := c.AreaOf(name)
	if _, isHolder := c.Find(name); isHolder && wanted.Name != name {
		return removeCopy(name, options)
	}
	if all := allAreas(c); !slices.Contains(all, name) {
		return report.NothingToRemove("target", name, conf.Nearest(name, all)), nil
	}
	if declared {
		if err := tree.RequireAlone(wanted.Table, name, config.Kinds...); err != nil {
			return changes, err
		}
	}
	if err := fault.RequireRoot(); err != nil {
		return changes, err
	}
	if systemd.Running() {
		options.say(name + ": " + progressTexts[remove])
		losses, err := takeDown([]string{name}, options)
		if changes.Warnings = append(changes.Warnings, losses...); err != nil {
			return changes, err
		}
		changes.Add(name + ": " + stepTexts[remove])
	}
	if declared {
		options.say("deleting " + wanted.Table.Path)
		if err := conf.Delete(wanted.Table.Path); err != nil {
			return changes, err
		}
		changes.Add("delete " + wanted.Table.Path)
	}
	if wanted.Mirrored() {
		changes.Warnings = append(changes.Warnings, report.NoteOf(name, fault.New(fault.NotMirrored,
			"%s are still declared, and each target is now a swap by itself", strings.Join(wanted.TargetNames(), " and ")).
			WithFix("run `ramswap-client up`, or remove them too")))
	}
	if !systemd.Running() {
		return changes, nil
	}
	return changes, owners.Forget(name)
}
