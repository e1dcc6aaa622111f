// Package target lends this host's RAM: one RAM disk for each declared client, exported over SRP.
// Each exported function is one command of ramswap-target.
package target

import (
	"time"

	"ramswap/internal/kernel/rdma"
	"ramswap/internal/kernel/sysfs"
	"ramswap/internal/plumbing/address"
	"ramswap/internal/plumbing/conf"
	"ramswap/internal/plumbing/report"
	"ramswap/internal/target/config"
	"ramswap/internal/target/host"
	"ramswap/internal/target/lender"
	"ramswap/internal/target/plan"
)

// Changes is what Plan would do, or what another command did.
type Changes = report.Changes

// DrainReport is how a drain went.
type DrainReport = lender.DrainReport

// Note is a reason and its fix.
type Note = report.Note

// Options are for the commands that change the host.
type Options struct {
	// Force also changes disks that are in use, which kills the programs that have pages on them.
	// For Set and Remove it covers only the client that they name.
	Force bool
	// Progress, if set, is told of each step, and of how far a long one has come.
	Progress func(line string)
}

func (o Options) say(line string) {
	if o.Progress != nil {
		o.Progress(line)
	}
}

// ParseTimeout reads a time such as "90s" or "2min". A bare number counts seconds.
func ParseTimeout(text string) (time.Duration, error) { return conf.ParseTimeout(text) }

// These are variables so that a test can give the commands another host.
var (
	this       = lender.Lender{Host: host.ThisHost}
	configPath = config.Path
)

func parse(tree conf.Tree) (config.Config, error) {
	var own []address.GUID
	for _, port := range rdma.Ports(sysfs.Sys) {
		own = append(own, port.GID.GUID)
	}
	return config.Parse(tree, own)
}

func load() (conf.Tree, config.Config, error) {
	tree, err := conf.LoadTree(configPath)
	if err != nil {
		return tree, config.Config{}, err
	}
	c, err := parse(tree)
	return tree, c, err
}

// Plan lists the changes that the config calls for. It needs no root.
func Plan() (Changes, error) {
	changes := report.NoChanges()
	_, c, err := load()
	if err != nil {
		return changes, err
	}
	_, planned, err := this.Plan(c, plan.Force{})
	if err != nil {
		return changes, err
	}
	if err := (edit{}).check(planned); err != nil {
		return changes, err
	}
	for _, step := range planned.Steps {
		changes.Add(step.String())
	}
	changes.Pending = append(changes.Pending, planned.Pending...)
	changes.Warnings = append(changes.Warnings, planned.Warnings...)
	return changes, nil
}
