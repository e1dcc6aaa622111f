package target

import (
	"cmp"
	"slices"
	"strings"

	"ramswap/internal/kernel/lio"
	"ramswap/internal/kernel/rdma"
	"ramswap/internal/kernel/sysfs"
	"ramswap/internal/kernel/systemd"
	"ramswap/internal/plumbing/address"
	"ramswap/internal/plumbing/conf"
	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/report"
	"ramswap/internal/plumbing/size"
	"ramswap/internal/target/config"
	"ramswap/internal/target/lender"
	"ramswap/internal/target/plan"
)

// edit is a change to the config files: one saved, one deleted, or neither.
type edit struct {
	save   *conf.File
	delete string
	// softRoCE lists interfaces to start Soft-RoCE on first.
	softRoCE []string
	// client is the one that the edit is about, if any.
	client string
	// sized says that it gives a client a size.
	sized bool
	// before, if set, runs first.
	before func() error
}

func (e edit) force(options Options) plan.Force {
	if !options.Force {
		return plan.Force{}
	}
	return plan.Force{All: e.client == "", Client: e.client}
}

// check refuses a result that cannot be served. The reserve may cut the sizes that are there, but no new one.
func (e edit) check(planned plan.Plan) error {
	switch {
	case e.delete != "": // removing a client may be the very cure
		return nil
	case len(planned.Refusals) > 0:
		return planned.Refusals[0].Err()
	case e.sized || planned.Gains && e.client == "" && e.before == nil:
		return planned.Overdrawn
	}
	return nil
}

// change makes an edit and applies the result. It touches nothing unless the result can be served.
func change(options Options, decide func(conf.Tree, config.Config) (edit, error)) (Changes, error) {
	// Bad input is worth naming even to a user who is not root.
	if _, _, err := propose(decide); err != nil {
		return report.NoChanges(), err
	}
	if err := fault.RequireRoot(); err != nil {
		return report.NoChanges(), err
	}
	changes := report.NoChanges()
	err := this.Locked(func() error {
		e, c, err := propose(decide)
		if err == nil {
			err = commit(e, c, e.force(options))
		}
		if err == nil {
			changes, err = this.Converge(c, lender.Manner{Force: e.force(options), Say: options.say})
		}
		return err
	})
	if err == nil && systemd.Running() {
		err = systemd.Start("ramswap-target.service")
	}
	return changes, err
}

func propose(decide func(conf.Tree, config.Config) (edit, error)) (edit, config.Config, error) {
	tree, c, err := load()
	if err != nil {
		return edit{}, c, err
	}
	e, err := decide(tree, c)
	if err != nil {
		return e, c, err
	}
	if tree = tree.Without(e.delete); e.save != nil {
		tree = tree.With(*e.save)
	}
	c, err = parse(tree)
	return e, c, err
}

func commit(e edit, c config.Config, force plan.Force) error {
	if e.before != nil {
		if err := e.before(); err != nil {
			return err
		}
	}
	if err := rdma.EnsureAnySoftRoCE(e.softRoCE...); err != nil {
		return err
	}
	_, planned, err := this.Plan(c, force)
	if err != nil {
		return err
	}
	if err := e.check(planned); err != nil {
		return err
	}
	if err := this.Prepare(c); err != nil {
		return err
	}
	if err := this.AskForReload(); err != nil {
		return err
	}
	switch {
	case e.save != nil:
		return e.save.Save()
	case e.delete != "":
		return conf.Delete(e.delete)
	}
	return nil
}

// Apply makes the changes that the config calls for.
func Apply(options Options) (Changes, error) {
	return change(options, func(_ conf.Tree, c config.Config) (edit, error) { return edit{softRoCE: c.SoftRoCE}, nil })
}

// InitSoftRoCE gives an Ethernet interface an RDMA port, now and at every boot.
func InitSoftRoCE(iface string, options Options) (Changes, error) {
	return change(options, func(tree conf.Tree, c config.Config) (edit, error) {
		iface, err := conf.ParseInterface(iface)
		if err != nil {
			return edit{}, err
		}
		file, needed := tree.SoftRoCEFile(c.Top, iface)
		e := edit{softRoCE: []string{iface}}
		if needed {
			e.save = &file
		}
		return e, rdma.CheckSoftRoCE(iface)
	})
}

// Spec is what a client is lent, as the user typed it.
type Spec struct {
	Ports []string
	Size  string
	// Extension is for Add, which draws a secret one if it is empty.
	Extension string
}

// parse checks the fields that are set, and spells the ports the one way.
func (s Spec) parse() (Spec, error) {
	clean := Spec{Size: strings.TrimSpace(s.Size)}
	for _, text := range s.Ports {
		port, err := address.ParsePortGUID(text)
		if err != nil {
			return clean, err
		}
		clean.Ports = append(clean.Ports, port.String())
	}
	if s.Extension != "" {
		extension, err := address.ParseExtension(s.Extension)
		if err != nil {
			return clean, err
		}
		clean.Extension = extension.String()
	}
	if s.Size == "" {
		return clean, nil
	}
	_, err := size.ParseShare(s.Size)
	return clean, err
}

// checkNewPorts examines those that a client does not have yet. Two clients share a port only if that is asked for.
func (s Spec) checkNewPorts(c config.Config, had []address.GUID, here []rdma.Port) error {
	for _, text := range s.Ports {
		port, err := address.ParsePortGUID(text)
		if err != nil {
			return err
		}
		if _, own := rdma.Find(here, port); own || slices.Contains(had, port) { // the config's own check refuses the first
			continue
		}
		for _, other := range c.Clients {
			if s.Extension == "" && slices.Contains(other.Ports, port) {
				return fault.Input("port %s is already used at %s", port, other.Table.WhereIs("port")).
					WithFix("check `ramswap-client id` on each client; for a second disk on one port, add it with --initiator-ext")
			}
		}
		if err := plan.CheckNewPort(c, here, port); err != nil {
			return err
		}
	}
	return nil
}

// extensionFor keeps the extension of a disk that outlasts its client's removal, since its pages go by that.
func (s Spec) extensionFor(name string, disks []lio.Disk, drawn address.Extension) string {
	for _, disk := range disks {
		for _, owner := range disk.Owners {
			if disk.Name == name && slices.Contains(s.Ports, owner.Port.String()) {
				drawn = owner.Extension
			}
		}
	}
	return cmp.Or(s.Extension, drawn.String())
}

// Add declares a client and applies that. Adding the same again changes nothing.
func Add(name string, spec Spec, options Options) (Changes, error) {
	drawn := address.SecretExtension()
	return change(options, func(tree conf.Tree, c config.Config) (edit, error) {
		name, err := conf.ParseName(name)
		if err != nil {
			return edit{}, err
		}
		spec, err := spec.parse()
		if err != nil {
			return edit{}, err
		}
		if old, err := c.Find(name); err == nil {
			if slices.Equal(address.Strings(old.Ports), spec.Ports) && old.Size.String() == spec.Size {
				if spec.Extension != "" && spec.Extension != old.Extension.String() {
					return edit{}, fault.Input("%s is already declared with another initiator_ext", name).
						WithFix("change it there and run apply, or remove that client first").At(old.Table.WhereIs("initiator_ext"))
				}
				return edit{}, nil
			}
			return edit{}, fault.Input("the name %s is already used here", name).
				WithFix("change that client with `ramswap-target set`, or choose another name").At(old.Table.WhereIs("name"))
		}
		path := tree.DropIn(name)
		if _, taken := tree.Find(path); taken {
			return edit{}, fault.Input("this file exists and does not declare %s", name).WithFix("rename it, or choose another name").At(path)
		}
		if err := spec.checkNewPorts(c, nil, rdma.Ports(sysfs.Sys)); err != nil {
			return edit{}, err
		}
		disks, err := lio.Disks()
		if err != nil {
			return edit{}, err
		}
		text := "[[client]]\n" + conf.Line("name", name) + conf.Line("port", spec.Ports...) + conf.Line("size", spec.Size) +
			conf.Line("initiator_ext", spec.extensionFor(name, disks, drawn))
		return edit{save: &conf.File{Path: path, Text: []byte(text)}, sized: true}, nil
	})
}

// Set changes a client's size or ports in the file that declares it, and applies that.
// With neither, and Force, it carries out the change that is pending.
func Set(name string, spec Spec, options Options) (Changes, error) {
	var made rewrite
	changes, err := change(options, func(tree conf.Tree, c config.Config) (edit, error) {
		spec, err := spec.parse()
		if err != nil {
			return edit{}, err
		}
		client, err := c.Find(name)
		if err != nil {
			return edit{}, err
		}
		if err := spec.checkNewPorts(c, client.Ports, rdma.Ports(sysfs.Sys)); err != nil {
			return edit{}, err
		}
		file, _ := tree.Find(client.Table.Path)
		made = rewrite{client: client.Name, before: file}
		// From the end of the file backwards, so that the other key stays where it was parsed.
		for _, key := range slices.Backward(client.Table.Keys()) {
			if key == "port" && len(spec.Ports) > 0 {
				file = file.Replace(client.Table, key, spec.Ports...)
			} else if key == "size" && spec.Size != "" {
				file = file.Replace(client.Table, key, spec.Size)
			}
		}
		made.after = file
		return edit{save: &file, client: client.Name, sized: spec.Size != ""}, nil
	})
	if spec.Size == "" || options.Force || made.client == "" {
		return changes, err
	}
	return made.completeOrUndo(changes, err, options)
}

// Remove deletes a client's file and applies that.
func Remove(name string, options Options) (Changes, error) {
	return change(options, func(tree conf.Tree, c config.Config) (edit, error) {
		client, err := c.Find(name)
		if err == nil {
			return edit{delete: client.Table.Path, client: name}, tree.RequireAlone(client.Table, name)
		}
		// An earlier remove may be pending.
		if host, unreadable := this.Look(); unreadable == nil {
			if _, pending := host.Disk(name); pending {
				return edit{client: name}, nil
			}
		}
		return edit{}, err
	})
}
