package target

import (
	"bytes"
	"slices"

	"ramswap/internal/kernel/rdma"
	"ramswap/internal/kernel/systemd"
	"ramswap/internal/plumbing/conf"
	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/report"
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
	before func(*Changes) error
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
			err = commit(e, c, options, &changes)
		}
		if err != nil {
			return err
		}
		edits := changes.Steps
		changes, err = this.Converge(c, lender.Manner{Force: e.force(options), Say: options.say})
		changes.Changed, changes.Steps = changes.Changed || len(edits) > 0, append(edits, changes.Steps...)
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
		old, _ := tree.Find(e.save.Path)
		if tree = tree.With(*e.save); bytes.Equal(old.Text, e.save.Text) {
			e.save = nil
		}
	}
	c, err = parse(tree)
	return e, c, err
}

func commit(e edit, c config.Config, options Options, changes *Changes) error {
	if e.before != nil {
		if err := e.before(changes); err != nil {
			return err
		}
	}
	portless := slices.DeleteFunc(slices.Clone(e.softRoCE), rdma.HasPort)
	if err := rdma.EnsureAnySoftRoCE(e.softRoCE...); err != nil {
		return err
	}
	for _, iface := range portless {
		if rdma.HasPort(iface) {
			changes.Add("start Soft-RoCE on " + iface)
		}
	}
	_, planned, err := this.Plan(c, e.force(options))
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
		changes.Add("store " + e.save.Path)
		return e.save.Save()
	case e.delete != "":
		changes.Add("delete " + e.delete)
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
