package client

import (
	"bytes"
	"cmp"
	"slices"
	"sync"

	"ramswap/internal/client/area"
	"ramswap/internal/client/config"
	"ramswap/internal/client/control"
	"ramswap/internal/kernel/systemd"
	"ramswap/internal/plumbing/conf"
	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/report"
)

// edit is a change of the config's files, in an order in which each step leaves one that can be read.
type edit struct {
	save   []conf.File
	delete []string
}

func (e edit) appliedTo(tree conf.Tree) conf.Tree {
	for _, file := range e.save {
		tree = tree.Without(file.Path).With(file)
	}
	for _, path := range e.delete {
		tree = tree.Without(path)
	}
	return tree
}

func (e edit) write(before conf.Tree, changes *Changes, options Options) error {
	for _, file := range e.save {
		if old, exists := before.Find(file.Path); exists && bytes.Equal(old.Text, file.Text) {
			continue
		}
		if err := file.Save(); err != nil {
			return err
		}
		changes.Add("store " + file.Path)
		options.say("storing " + file.Path)
	}
	for _, path := range e.delete {
		if err := conf.Delete(path); err != nil {
			return err
		}
		changes.Add("delete " + path)
		options.say("deleting " + path)
	}
	return nil
}

// rearrangement is what one command does to one swap.
type rearrangement struct {
	edit
	// holder is a target or a disk that the swap has afterwards, and formerly its name before, if it had another.
	holder, formerly string
	// input is what the user gave, for the places in errors.
	input conf.File
	// prepare, if set, comes once nothing can be refused any more.
	prepare func() error
	// unlabelled is a local disk that prepare is yet to label.
	unlabelled string
}

// rearrange edits the config, and has the swap follow under load or, if it is off, brings it up.
func rearrange(options Options, plan func(conf.Tree) (rearrangement, error)) (Changes, error) {
	changes := report.NoChanges()
	unlock, err := lockConfig()
	if err != nil {
		return changes, err
	}
	release := sync.OnceFunc(unlock)
	defer release()
	tree, err := conf.LoadTree(config.Path)
	if err != nil {
		return changes, err
	}
	r, err := plan(tree)
	if err != nil {
		return changes, err
	}
	c, err := r.parse(tree)
	if err != nil {
		return changes, err
	}
	declared, inUse := c.AreaOf(r.holder)
	var live area.Snapshot
	if inUse = inUse && systemd.Running(); inUse {
		if live, err = r.check(c, declared); err == nil && live.On {
			err = makeWay(c, declared, live, options)
		}
		if err == nil && live.On && r.formerly != "" && !canBecome(live, declared) {
			live, err = area.Snapshot{}, leaveForTheCipher(live.Name, options)
		}
	}
	if err == nil && r.prepare != nil {
		err = r.prepare()
	}
	if err == nil {
		err = r.write(tree, &changes, options)
	}
	if changes.Warnings = risks(c); err != nil || !inUse {
		return changes, err
	}
	if !changes.Changed && r.prepare == nil && owners.MarkedDown(declared.Name) {
		changes.Warnings = append(changes.Warnings, report.NoteOf(declared.Name,
			fault.New(fault.TakenDown, "%s was taken down, and stays down", declared.Name).WithFix("run `ramswap-client up %s`", declared.Name)))
		return changes, nil
	}
	if !live.On {
		release()
		return changes, r.bringUp(c, declared, &changes, options)
	}
	switch {
	case live.Name != declared.Name || live.Unsettled(declared) && (live.Stack.Encrypted() || !declared.Encrypt):
		err = follow(declared, live)
		if release(); err == nil {
			changes.Add(declared.Name + ": " + stepTexts[rearranged])
			changes.Pending, err = awaitChange(declared, live, options)
		}
	case !live.Differs(declared):
		release()
		err = bringUp(c, []string{declared.Name}, options)
	}
	if s, _ := owners.Look(declared.Name); s.Differs(declared) { // awaitChange has had any error
		changes.Pending = append(changes.Pending, pendingRelogin(declared, s))
	}
	changes.Pending = append([]Note{}, changes.Pending...)
	return changes, err
}

// parse gives the config as it will be. An error in the user's input has that one's name, and not its drop-in's.
func (r rearrangement) parse(tree conf.Tree) (config.Config, error) {
	tree = r.appliedTo(tree)
	if r.input.Path != "" {
		tree = tree.Without(r.save[0].Path).With(r.input)
	}
	return config.Parse(tree, config.ThisHost())
}

// check returns the live swap that is to change.
func (r rearrangement) check(c config.Config, declared config.Area) (area.Snapshot, error) {
	if err := requireHost(c); err != nil {
		return area.Snapshot{}, err
	}
	live, err := predecessor(c, declared)
	if r.formerly != "" && err == nil {
		if live, err = owners.Look(r.formerly); err == nil {
			err = requireChangeable(live)
		}
	}
	if err != nil {
		return live, err
	}
	vetted := declared
	vetted.Targets = slices.DeleteFunc(slices.Clone(declared.Targets), func(t config.Target) bool { return t.Name == r.unlabelled })
	return live, vet(vetted, live)
}

// requireChangeable looks at the owner first, since the state is only what the last one has recorded.
func requireChangeable(live area.Snapshot) error {
	state := live.State
	switch {
	case !live.On:
		return nil
	case !live.Owned:
		return control.ErrNoOwner(live.Name)
	case live.MarkedDown:
		state = "being taken down"
	case live.Serving():
		return nil
	}
	return fault.New(fault.NotApplied, "%s is %s, and cannot be changed now", live.Name, cmp.Or(state, "starting")).WithFix("`ramswap-client status` says why")
}

// leaveForTheCipher is the one move through memory that plain pages need before they may go anywhere encrypted.
// Version 0.2.0 brought swap up without the cipher.
func leaveForTheCipher(name string, options Options) error {
	options.say(name + ": swapping off once, since it came on without encryption")
	_, err := takeDown([]string{name}, Options{Progress: options.Progress})
	if fault.Is(err, fault.PagesDoNotFit) {
		return fault.New(fault.PagesDoNotFit, "%s came on without encryption, and must go off once to get it; but %s", name, fault.From(err).Reason).
			WithFix("stop some programs; or write encrypt = false for each of its targets, and the change is made under load")
	}
	return err
}

// bringUp is for swap that is off.
func (r rearrangement) bringUp(c config.Config, declared config.Area, changes *Changes, options Options) error {
	if note, pending, err := pendingRelayout(declared); pending || err != nil {
		changes.Pending = append(changes.Pending, note)
		return err
	}
	if _, stays := c.Area(r.formerly); r.formerly != "" && !stays {
		if _, err := takeDown([]string{r.formerly}, Options{Progress: options.Progress}); err != nil {
			return err
		}
		if err := owners.Forget(r.formerly); err != nil {
			return err
		}
	}
	if err := bringUp(c, []string{declared.Name}, options); err != nil {
		return err
	}
	changes.Add(declared.Name + isOn)
	options.say(declared.Name + isOn)
	return nil
}
