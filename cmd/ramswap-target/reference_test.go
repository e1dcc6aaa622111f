package main

import (
	"testing"

	"ramswap/internal/plumbing/conf"
	"ramswap/internal/plumbing/report"
	"ramswap/internal/plumbing/testkit"
	"ramswap/internal/target"
	"ramswap/internal/target/config"
)

func TestTheReferenceIsComplete(t *testing.T) {
	tree, err := conf.LoadTree("../../packaging/examples/target.toml")
	if err != nil {
		t.Fatal(err)
	}
	c, err := config.Parse(tree, nil)
	if err != nil {
		t.Fatal(err)
	}
	reference := testkit.ReadReference(t)
	reference.HasKeys("## The target's config", c.Top.Known())
	reference.HasKeys("has a `[[client]]` section", c.Clients[0].Table.Known())
	reference.HasCommands(rootCommand())
	reference.HasFields(report.Changes{}, report.Diagnosis{}, target.Meaning{}, target.Report{}, target.DrainReport{}, target.ImportPlan{})
	reference.HasMetrics("metrics.go")
}
