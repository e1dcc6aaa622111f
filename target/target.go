// Package target lends this host's RAM: one RAM disk for each declared client, exported over SRP.
// Each exported function is one command of ramswap-target.
package target

import (
	"strings"

	"ramswap/internal/address"
	"ramswap/internal/conf"
	"ramswap/internal/lio"
	"ramswap/internal/memory"
	"ramswap/internal/rdma"
	"ramswap/internal/report"
	"ramswap/internal/runstate"
	"ramswap/internal/sysfs"
	"ramswap/target/internal/config"
	"ramswap/target/internal/plan"
)

// Changes is what Plan would do, or what another command did.
type Changes = report.Changes

// Note is a reason and its fix.
type Note = report.Note

// Options are for the commands that change the host.
type Options struct {
	// Force also changes disks that are in use, which kills the programs that have pages on them.
	Force bool
	// Progress, if set, is told of each step, and of how far a long one has come.
	Progress func(line string)
}

const (
	state = runstate.Target
	// Whoever plans and applies holds this lock.
	lockName = "lock"
	// This mark tells the service that the config files are to be served as they now are.
	reloadMark      = "reload"
	bystanderPrefix = "bystander-"
)

func parse(tree conf.Tree) (config.Config, error) {
	var own []address.GUID
	for _, port := range rdma.Ports(sysfs.Sys) {
		own = append(own, port.GID.GUID)
	}
	return config.Parse(tree, own)
}

func load() (conf.Tree, config.Config, error) {
	tree, err := conf.LoadTree(config.Path)
	if err != nil {
		return tree, config.Config{}, err
	}
	c, err := parse(tree)
	return tree, c, err
}

func observe() (plan.Host, error) {
	host := plan.Host{
		PageSize: memory.PageSize(), Ports: rdma.Ports(sysfs.Sys), Exports: lio.Exports(),
		Service: lio.ServiceGUID(), Pinned: lio.PinnedGUID(), Listener: lio.Listener(),
		HadBystander: map[address.GUID]bool{},
	}
	for _, mark := range sysfs.Dir(state).Glob(bystanderPrefix + "*") {
		guid, _ := address.ParseGUID(strings.TrimPrefix(mark.Name(), bystanderPrefix))
		host.HadBystander[guid] = true
	}
	var err error
	if host.Disks, err = lio.Disks(); err != nil {
		return host, err
	}
	host.Memory, err = memory.Read()
	return host, err
}

func survey(c config.Config, force bool) (plan.Host, plan.Plan, error) {
	host, err := observe()
	if err != nil {
		return host, plan.Plan{}, err
	}
	return host, plan.Make(c, host, force), nil
}

// Plan lists the changes that the config calls for. It needs no root.
func Plan() (Changes, error) {
	changes := report.NoChanges()
	_, c, err := load()
	if err != nil {
		return changes, err
	}
	_, planned, err := survey(c, false)
	if err != nil {
		return changes, err
	}
	if len(planned.Refusals) > 0 {
		return changes, planned.Refusals[0].Err()
	}
	for _, step := range planned.Steps {
		changes.Add(step.String())
	}
	changes.Pending = append(changes.Pending, planned.Pending...)
	changes.Warnings = append(changes.Warnings, planned.Warnings...)
	return changes, nil
}
