package main

import (
	"testing"

	"ramswap/internal/client"
	"ramswap/internal/client/config"
	"ramswap/internal/client/top"
	"ramswap/internal/plumbing/conf"
	"ramswap/internal/plumbing/testkit"
)

const everySection = `[[target]]
name = "a"
port = "0c42:a103:00aa:0011"
service_guid = "0c42:a103:00aa:0010"
[[disk]]
name = "b"
id = "00112233445566778899aabbccddeeff"
[[mirror]]
name = "c"
targets = ["a", "b"]
`

func TestTheReferenceIsComplete(t *testing.T) {
	c, err := config.Parse(conf.Tree{Files: []conf.File{{Path: "f", Text: []byte(everySection)}}}, config.Self{})
	if err != nil {
		t.Fatal(err)
	}
	reference := testkit.ReadReference(t)
	reference.HasKeys("## The client's config", c.Top.Known())
	reference.HasKeys("has a `[[target]]` section", c.Targets[0].Table.Known())
	reference.HasKeys("A `[[mirror]]` section", c.Mirrors[0].Table.Known())
	reference.HasKeys("A `[[disk]]` section", c.Disks[0].Table.Known())
	reference.HasKeys("An `[[offload]]` section", config.OffloadKeys)
	reference.HasCommands(rootCommand())
	reference.HasFields(client.Meaning{}, client.Planned{}, client.Report{}, client.Discovery{}, client.Speeds{}, top.Sample{})
	reference.HasMetrics("metrics.go")
}
