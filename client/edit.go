package client

import (
	"bytes"

	"ramswap/client/internal/area"
	"ramswap/client/internal/config"
	"ramswap/internal/conf"
	"ramswap/internal/fault"
	"ramswap/internal/rdma"
	"ramswap/internal/report"
	"ramswap/internal/runstate"
	"ramswap/internal/systemd"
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
	file, needed, err := tree.SoftRoCEFile(c.Top, iface)
	if err != nil {
		return err
	}
	if err := rdma.EnsureSoftRoCE(iface); err != nil || !needed {
		return err
	}
	return file.Save()
}

// Add stores a target in place of one of that name, and brings it up. In an image that is not booted, it only stores it.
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
	changes, target := report.NoChanges(), in.target
	if stored, err := store(in.file, target.Name); err != nil {
		return changes, in.place(err)
	} else if stored != "" {
		changes.Add("store " + stored)
		options.say("store " + stored)
	}
	if !systemd.Running() {
		return changes, nil
	}
	s, err := area.Look(target.Name)
	if err != nil {
		return changes, err
	}
	if s.On && s.Fingerprint != target.Fingerprint() {
		changes.Pending = append(changes.Pending, pendingRelogin(target.Name))
		return changes, nil
	}
	if err := bringUp([]string{target.Name}, options); err != nil || s.On {
		return changes, err
	}
	changes.Add(target.Name + ": swap is on")
	options.say(target.Name + ": swap is on")
	return changes, nil
}

// store returns the path that it wrote, or "" if the file was so already.
func store(input conf.File, name string) (string, error) {
	unlock, err := lockConfig()
	if err != nil {
		return "", err
	}
	defer unlock()
	tree, err := conf.LoadTree(config.Path)
	if err != nil {
		return "", err
	}
	path := tree.DropIn(name)
	old, exists := tree.Find(path)
	// A broken file may be replaced, but not one that holds anything else.
	if was, err := config.Parse(conf.Tree{Files: []conf.File{old}}, config.Self{}); exists && err == nil {
		if _, same := was.Find(name); len(was.Top.Keys()) > 0 || len(was.Targets) > 1 || len(was.Targets) == 1 && !same {
			return "", fault.Input("this file holds more than the target %s", name).WithFix("edit it, then run apply").At(path)
		}
	}
	c, err := config.Parse(tree.Without(path).With(input), config.ThisHost())
	if err == nil && systemd.Running() {
		err = requireHost(c)
	}
	if err != nil || exists && bytes.Equal(old.Text, input.Text) {
		return "", err
	}
	return path, conf.File{Path: path, Text: input.Text}.Save()
}

// Remove takes a swap down, and then deletes its file.
func Remove(name string, options Options) (Changes, error) {
	changes := report.NoChanges()
	tree, c, err := config.Load()
	if err != nil {
		return changes, err
	}
	if name, err = conf.ParseName(name); err != nil {
		return changes, err
	}
	if _, err := choose(name, allAreas(c)); err != nil {
		return changes, err
	}
	target, declared := c.Find(name)
	if declared {
		if err := tree.RequireAlone(target.Table, name); err != nil {
			return changes, err
		}
	}
	if err := fault.RequireRoot(); err != nil {
		return changes, err
	}
	if systemd.Running() {
		options.say(name + ": " + stepTexts[remove])
		if err := takeDown([]string{name}, options); err != nil {
			return changes, err
		}
		changes.Add(name + ": " + stepTexts[remove])
	}
	if declared {
		options.say("delete " + target.Table.Path)
		if err := conf.Delete(target.Table.Path); err != nil {
			return changes, err
		}
		changes.Add("delete " + target.Table.Path)
	}
	if !systemd.Running() {
		return changes, nil
	}
	return changes, area.Forget(name)
}
