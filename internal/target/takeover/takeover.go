// Package takeover writes the steps that replace RAM disk exports made by hand with ramswap's. It touches nothing.
package takeover

import (
	"maps"
	"slices"

	"ramswap/internal/kernel/lio"
	"ramswap/internal/kernel/rdma"
	"ramswap/internal/kernel/sysfs"
	"ramswap/internal/plumbing/address"
	"ramswap/internal/plumbing/conf"
	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/report"
	"ramswap/internal/target/config"
	"ramswap/internal/target/plan"
)

// Input is what the target knows.
type Input struct {
	Tree      conf.Tree
	Config    config.Config
	Host      plan.Host
	TPGs      []lio.ForeignTPG
	Targetcli bool
	// Secret draws a new client's initiator_ext.
	Secret func() address.Extension
	// ClientConfig renders the file for a client that reaches these ports.
	ClientConfig func(config.Client, []rdma.Port) (string, error)
}

// Plan is the way from the exports that were found to ramswap's.
type Plan struct {
	Disks []Disk `json:"disks"`
	Steps []Step `json:"steps"`
	// Blocked names each port whose RAM disks must stay as they are.
	Blocked  []report.Note `json:"blocked"`
	Warnings []report.Note `json:"warnings"`
}

// Disk is one that the steps replace.
type Disk struct {
	Path      string `json:"path"`
	Medium    string `json:"medium"`
	SizeBytes int64  `json:"size_bytes"`
}

// Step is one command for one host.
type Step struct {
	// Host is "target" or "client". Port says which client.
	Host    string `json:"host"`
	Port    string `json:"port,omitempty"`
	What    string `json:"what"`
	Command string `json:"command"`
}

type planner struct {
	Plan
	Input
	// moving are the TPGs that go, and disks their backstores. Staying are the other foreign TPGs.
	moving, staying []lio.ForeignTPG
	disks           []lio.Backstore
	clients         []*client
}

// Make plans.
func Make(in Input) (Plan, error) {
	p := &planner{Input: in, Plan: Plan{[]Disk{}, []Step{}, []report.Note{}, []report.Note{}}}
	if p.choosePorts(); len(p.moving) == 0 {
		return p.Plan, nil
	}
	p.disks = disksOf(p.moving)
	for _, disk := range p.disks {
		p.Disks = append(p.Disks, Disk{string(disk.Dir), string(disk.Medium), int64(disk.Size)})
	}
	p.findClients()
	for _, c := range p.clients {
		p.planLeaving(c)
	}
	p.planRemoval()
	p.planSettings()
	for _, c := range p.clients {
		if err := p.planJoining(c); err != nil {
			return p.Plan, err
		}
	}
	return p.Plan, p.rehearse()
}

func (p *planner) warn(err error) { p.Warnings = append(p.Warnings, report.NoteOf("", err)) }

// disksOf lists each backstore once.
func disksOf(tpgs []lio.ForeignTPG) []lio.Backstore {
	var disks []lio.Backstore
	for _, tpg := range tpgs {
		for _, disk := range tpg.Disks {
			if !slices.ContainsFunc(disks, hasDir(disk.Dir)) {
				disks = append(disks, disk)
			}
		}
	}
	return disks
}

func hasDir(dir sysfs.Dir) func(lio.Backstore) bool {
	return func(disk lio.Backstore) bool { return disk.Dir == dir }
}

// rehearse plans the new config for the host as the steps leave it, to warn of what would be refused.
func (p *planner) rehearse() error {
	c, err := config.Parse(p.Tree, nil)
	if err != nil {
		return err
	}
	host := p.Host
	host.Exports = maps.Clone(host.Exports)
	for _, tpg := range p.moving {
		delete(host.Exports, tpg.Port)
	}
	for _, disk := range p.disks {
		host.Memory.Available += disk.Held
		if disk.Medium == lio.BRD {
			p.warn(fault.New(fault.NotEnoughMemory, "%s keeps its RAM after the steps", disk.Source).
				WithFix("once no other /dev/ram disk is needed, run `modprobe -r brd`"))
		}
	}
	for _, refusal := range plan.Make(c, host, plan.Force{}).Refusals {
		refusal.Reason = "ramswap would refuse this after the old disks are gone: " + refusal.Reason
		p.Warnings = append(p.Warnings, refusal)
	}
	return nil
}
