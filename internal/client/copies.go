package client

import (
	"cmp"
	"slices"
	"strings"

	"ramswap/internal/client/area"
	"ramswap/internal/client/config"
	"ramswap/internal/client/machine"
	"ramswap/internal/plumbing/conf"
	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/report"
)

// Placement says which swap gets a new copy. A swap on one target becomes a mirror, which is called Mirror unless that is "".
type Placement struct{ CopyOf, Mirror string }

// addCopy lists a target or a disk in a swap's mirror, which it makes if there is none.
func (r *rearrangement) addCopy(tree conf.Tree, place Placement) error {
	if place.CopyOf == "" {
		if place.Mirror != "" {
			return fault.Input("--mirror names the mirror that --copy-of makes").WithFix("give both, or neither")
		}
		return nil
	}
	c, err := config.Parse(tree, config.Self{})
	if err != nil {
		return err
	}
	swap, declared := c.AreaOf(place.CopyOf)
	if !declared {
		_, err := choose(place.CopyOf, c.Names(), config.Config{})
		return err
	}
	names := swap.TargetNames()
	if r.formerly = swap.Name; slices.Contains(names, r.holder) && swap.Mirrored() {
		return nil
	} else if slices.Contains(names, r.holder) {
		return fault.Input("%s cannot be a copy of itself", r.holder).WithFix("take the output of `ramswap-target client-config` on another host")
	}
	if swap.Mirrored() {
		if place.Mirror != "" && place.Mirror != swap.Name {
			return fault.Input("%s is a mirror already", swap.Name).WithFix("leave out --mirror")
		}
		r.relist(tree, swap, append(names, r.holder))
		return nil
	}
	name, err := conf.ParseName(cmp.Or(place.Mirror, swap.Name+"-mirror"))
	if err != nil {
		return err
	}
	if _, taken := tree.Find(tree.DropIn(name)); taken {
		return fault.Input("%s exists", tree.DropIn(name)).WithFix("give the mirror another name, with --mirror")
	}
	text := "[[mirror]]\n" + conf.Line("name", name) + conf.Line("targets", swap.Name, r.holder)
	r.save = append(r.save, conf.File{Path: tree.DropIn(name), Text: []byte(text)})
	return nil
}

func (r *rearrangement) relist(tree conf.Tree, mirror config.Area, names []string) {
	file, _ := tree.Find(mirror.Table.Path)
	r.save = append(r.save, file.Replace(mirror.Table, "targets", names...))
}

// dropHolder takes a target or a disk out of its mirror, puts any others in, and deletes its file.
func (r *rearrangement) dropHolder(tree conf.Tree, c config.Config, name string, others ...string) error {
	holder, _ := c.Find(name)
	if err := tree.RequireAlone(holder.Table, name, config.Kinds...); err != nil {
		return err
	}
	swap, inUse := c.AreaOf(name)
	names := append(slices.DeleteFunc(swap.TargetNames(), func(other string) bool { return other == name }), others...)
	switch r.formerly = swap.Name; {
	case !inUse:
	case !slices.ContainsFunc(names, func(other string) bool { t, _ := c.Find(other); return !t.IsLocal() }):
		return fault.Input("%s is the only target of %s", name, swap.Name).WithFix("use `ramswap-client move`, or remove %s", swap.Name)
	case len(names) > 1:
		r.relist(tree, swap, names)
	case swap.Mirrored():
		if err := tree.RequireAlone(swap.Table, swap.Name, config.Kinds...); err != nil {
			return err
		}
		r.delete = append(r.delete, swap.Table.Path)
	}
	if r.delete = append(r.delete, holder.Table.Path); len(names) > 0 {
		r.holder = names[len(names)-1]
	}
	return nil
}

// removeCopy takes one out under load. A mirror that is left with one target becomes that one's swap.
func removeCopy(name string, options Options) (Changes, error) {
	return rearrange(options, func(tree conf.Tree) (r rearrangement, err error) {
		c, err := config.Parse(tree, config.Self{})
		if err != nil {
			return r, err
		}
		if err := r.dropHolder(tree, c, name); err != nil || r.formerly == "" {
			return r, err
		}
		s, err := owners.Look(r.formerly)
		if s.On && !slices.ContainsFunc(s.Copies(), func(other area.Copy) bool { return other.Name != name && other.State == machine.CopyWhole }) {
			return r, fault.New(fault.OnlyCopy, "%s has the only whole copy of %s", name, s.Name).WithFix("wait for another to be whole; `ramswap-client status` shows them")
		}
		return r, err
	})
}

// Move puts another target in the place of one, under load. The source is as for Add, or the name of a stored target.
// A swap on one target takes the new one's name.
func Move(from, source, name string, options Options) (Changes, error) {
	_, c, err := config.Load()
	if err != nil {
		return report.NoChanges(), err
	}
	in := input{name: source, kind: "target"}
	if _, stored := c.Find(source); !stored {
		if in, err = readInput(source, name); err != nil {
			return report.NoChanges(), err
		}
	}
	changes, err := rearrange(options, func(tree conf.Tree) (r rearrangement, err error) {
		if c, err = config.Parse(tree, config.Self{}); err != nil {
			return r, err
		}
		if err := checkMove(c, from, in); err != nil {
			return r, err
		}
		if in.file.Path != "" {
			if r, err = store(tree, in); err != nil {
				return r, err
			}
		}
		return r, r.dropHolder(tree, c, from, in.name)
	})
	return in.explain(changes, err, options)
}

func checkMove(c config.Config, from string, to input) error {
	_, declared := c.Find(from)
	mirror, inUse := c.AreaOf(to.name)
	switch swap, isSwap := c.Area(from); {
	case !declared && isSwap:
		return fault.Input("%s is a mirror", from).WithFix("name the copy that is to move: %s", strings.Join(swap.TargetNames(), " or "))
	case !declared:
		_, err := choose(from, c.Names(), config.Config{})
		return err
	case to.kind != "target":
		return fault.Input("a swap moves to a [[target]], and this is a [[%s]]", to.kind).WithFix("use the output of `ramswap-target client-config`")
	case to.name == from:
		return fault.Input("the new target is called %s too", from).WithFix("give it another name, with --name")
	case inUse && mirror.Mirrored():
		return fault.Input("%s holds a copy of %s already", to.name, mirror.Name).WithFix("to go on without %s, remove it", from)
	}
	return nil
}
