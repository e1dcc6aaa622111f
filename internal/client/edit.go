package client

import (
	"bytes"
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
func InitSoftRoCE(iface string) error {
	iface, err := conf.ParseInterface(iface)
	if err != nil {
		return err
	}
	if err := rdma.CheckSoftRoCE(iface); err != nil {
		return err
	}
	unlock, err := lockConfig()
	if err != nil {
		return err
	}
	defer unlock()
	tree, c, err := config.Load()
	if err != nil {
		return err
	}
	file, needed := tree.SoftRoCEFile(c.Top, iface)
	if err := rdma.EnsureSoftRoCE(iface); err != nil || !needed {
		return err
	}
	return file.Save()
}

// Add stores a target or a mirror in place of one of that name, and brings it up. In an image that is not booted, it only stores it.
// The source is a file of TOML or login lines, "-" for standard input, or a login line itself.
func Add(source string, options Options) (Changes, error) { return AddAs("", source, options) }

// AddAs is Add under another name, unless that is "".
func AddAs(name, source string, options Options) (Changes, error) {
	in, err := readInput(source, name)
	if err != nil {
		return report.NoChanges(), err
	}
	changes, err := add(in, options)
	changes.Warnings = append(changes.Warnings, in.warnings...)
	if err != nil { // the changes go unread then, and a warning may be the cause
		for _, note := range in.warnings {
			options.say("warning: " + note.String())
		}
	}
	return changes, err
}

func add(in input, options Options) (Changes, error) {
	changes := report.NoChanges()
	c, stored, err := store(in.file, in.kind, in.name)
	if err != nil {
		return changes, in.place(err)
	} else if stored != "" {
		changes.Add("store " + stored)
		options.say("store " + stored)
	}
	if changes.Warnings = risks(c); !systemd.Running() {
		return changes, nil
	}
	declared, _ := c.AreaOf(in.name)
	s, err := owners.Look(declared.Name)
	if err != nil {
		return changes, err
	}
	note, pending, err := pendingRelayout(declared)
	if s.Differs(declared) {
		note, pending = pendingRelogin(declared, s), true
	}
	if pending {
		changes.Pending = append(changes.Pending, note)
	}
	if pending || err != nil {
		return changes, err
	}
	if err := bringUp(c, []string{declared.Name}, options); err != nil || s.On {
		return changes, err
	}
	changes.Add(declared.Name + ": swap is on")
	options.say(declared.Name + ": swap is on")
	return changes, nil
}

// store returns the config as it now is, and the path that it wrote, or "" if the file was so already.
func store(input conf.File, kind, name string) (config.Config, string, error) {
	unlock, err := lockConfig()
	if err != nil {
		return config.Config{}, "", err
	}
	defer unlock()
	tree, err := conf.LoadTree(config.Path)
	if err != nil {
		return config.Config{}, "", err
	}
	path := tree.DropIn(name)
	old, exists := tree.Find(path)
	// A broken file may be replaced, but not one that holds anything else.
	if was, err := config.ParsePart(conf.Tree{Files: []conf.File{old}}, config.Self{}); exists && err == nil {
		switch sections, same := len(was.Targets)+len(was.Mirrors), was.Section(name); {
		case len(was.Top.Keys()) > 0 || sections > 1 || sections == 1 && same == nil:
			return was, "", fault.Input("this file holds more than the %s %s", kind, name).WithFix("edit it, then run apply").At(path)
		case same != nil && same.Name != kind:
			return was, "", fault.Input("%s is the name of a %s", name, same.Name).WithFix("give the %s another, with --name", kind).At(same.Where)
		}
	}
	c, err := config.Parse(tree.Without(path).With(input), config.ThisHost())
	if err == nil && systemd.Running() {
		err = requireHost(c)
	}
	if err != nil || exists && bytes.Equal(old.Text, input.Text) {
		return c, "", err
	}
	return c, path, conf.File{Path: path, Text: input.Text}.Save()
}

// Remove takes a swap down, and then deletes its file. A mirror's targets stay declared.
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
	if declared && wanted.Name != name {
		return changes, fault.Input("%s holds a copy of the mirror %s", name, wanted.Name).
			WithFix("first remove the mirror, or take it out of the mirror's targets").At(wanted.Table.WhereIs("targets"))
	}
	if _, err := choose(name, allAreas(c), c); err != nil {
		return changes, err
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
		options.say(name + ": " + stepTexts[remove])
		losses, err := takeDown([]string{name}, options)
		if changes.Warnings = append(changes.Warnings, losses...); err != nil {
			return changes, err
		}
		changes.Add(name + ": " + stepTexts[remove])
	}
	if declared {
		options.say("delete " + wanted.Table.Path)
		if err := conf.Delete(wanted.Table.Path); err != nil {
			return changes, err
		}
		changes.Add("delete " + wanted.Table.Path)
	}
	if wanted.Mirrored() {
		changes.Warnings = append(changes.Warnings, report.NoteOf(name, fault.New(fault.NotMirrored,
			"%s are still declared, and each is now a swap by itself", strings.Join(wanted.TargetNames(), " and ")).
			WithFix("run `ramswap-client up`, or remove them too")))
	}
	if !systemd.Running() {
		return changes, nil
	}
	return changes, owners.Forget(name)
}
