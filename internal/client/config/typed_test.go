package config

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"ramswap/internal/plumbing/conf"
	"ramswap/internal/plumbing/testkit"
)

const everyKey = `give_up_after = "90min"
essential = ["slurmd.service", "Batch.slice"]
soft_roce = "eth1"
only = ["docker-*", "/lxc/1??"]
never = "db@.service"
compress = true
[[offload]]
units = ["redis.service"]
stall = "1.5%"
without_copy = true
[[target]]
name = "a"
port = "fe80::1070:fd03:aa:1"
service_guid = "1070:fd03:00aa:0000"
local_port = "1070:fd03:00bb:0001"
pkey = "0x8004"
initiator_ext = "1a"
priority = 1200
[[target]]
name = "b"
address = "192.0.2.1:5555"
service_guid = "1070:fd03:00cc:0000"
`

func TestHoweverItIsTyped(t *testing.T) {
	const want = "1h30m0s [slurmd.service Batch.slice][docker-* /lxc/1??] [db@.service] [{[redis.service] 1.5 true}] true [eth1]\n" +
		"a [1070:fd03:00aa:0001] [] 1070:fd03:00aa:0000 1070:fd03:00bb:0001 0x8004 0x1a 1200\n" +
		"b [] [192.0.2.1:5555] 1070:fd03:00cc:0000 0000:0000:0000:0000 0xffff 0x0 50\n"
	testkit.Check(t, func(t *rapid.T) {
		text := testkit.Retype(t, everyKey, []testkit.Respelling{
			{`90min`, "1 H 30 Min"}, {`1\.5%`, "1.50 %"}, {`true`, `"True"`}, {`\.slice`, ".Slice"}, {`\.slice`, ".slice."}, {`\.service`, ""}, {`"0x8004"`, "0x8004"}, {`"0x8004"`, `"8004"`},
			{`fe80::1070:fd03:aa:1`, "0X1070FD0300AA0001"}, {`1200`, `"1200"`}, {`:5555`, ""}, {`target`, "TARGET"}, {`pkey`, "PKey"},
		}...)
		file, err := conf.Read("f", strings.NewReader(text))
		if err != nil {
			t.Fatal(err)
		}
		c, err := parse(string(file.Text), Self{})
		got := fmt.Sprintln(c.Settings(), c.SoftRoCE)
		for _, target := range c.Targets {
			got += fmt.Sprintln(target.Name, target.Fingerprint())
		}
		if got != want {
			t.Fatalf("%q gives %s%v", text, got, err)
		}
	})
}
