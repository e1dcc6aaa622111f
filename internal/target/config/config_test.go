package config

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"ramswap/internal/plumbing/address"
	"ramswap/internal/plumbing/conf"
	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/size"
	"ramswap/internal/plumbing/testkit"
)

const everyKey = `reserve = "4GiB"
ports = ["1070:fd03:00aa:0001", "1070:fd03:00aa:0002"]
slots = 1024
service_guid = "1070:fd03:00aa:0000"
rdma_cm_port = 5556
soft_roce = "eth1"
drain_limit = "10min"
refuse_reboot = true
[[client]]
name = "a"
port = "f070:fd03:00bb:0001"
size = "16GiB"
initiator_ext = "0x1a"
[[client]]
name = "b"
port = "1070:fd03:00bb:0002"
size = "auto"
`

func parse(text string) (Config, error) {
	file, err := conf.Read("f", strings.NewReader(text))
	if err != nil {
		return Config{}, err
	}
	return Parse(conf.Tree{Files: []conf.File{file}}, nil)
}

func meaning(c Config) string {
	text := fmt.Sprintln(c.Reserve, c.Ports, c.Slots, c.ServiceGUID, c.CMPort, c.SoftRoCE, c.DrainLimit, *c.RefuseReboot)
	for _, client := range c.Clients {
		text += fmt.Sprintln(client.Name, client.IDs(), client.Size.IsAuto(), client.Size.Of(size.TiB))
	}
	return text
}

func TestHoweverItIsTyped(t *testing.T) {
	const want = "4 GiB [1070:fd03:00aa:0001 1070:fd03:00aa:0002] 1024 1070:fd03:00aa:0000 5556 [eth1] 10m0s true\n" +
		"a [0x000000000000001af070fd0300bb0001] false 16 GiB\nb [0x00000000000000001070fd0300bb0002] true 0 B\n"
	testkit.Check(t, func(t *rapid.T) {
		text := testkit.Retype(t, everyKey, []testkit.Respelling{
			{`GiB`, " G"}, {`GiB`, "gb"}, {`auto`, "Auto"}, {`10min`, "10 Minutes"}, {`true`, `"TRUE"`}, {`1024`, "1_024"}, {`5556`, `"5556"`},
			{`"0x1a"`, "0x1A"}, {`"f070:fd03:00bb:0001"`, "0xf070fd0300bb0001"}, {`fd03:`, "FD03:"}, {`client`, "Client"}, {`size`, "SIZE"},
		}...)
		if c, err := parse(text); meaning(c) != want {
			t.Fatalf("%q gives %s%v", text, meaning(c), err)
		}
	})
}

func TestWhatIsAmbiguousIsNamed(t *testing.T) {
	for _, c := range []struct{ clean, typed, want string }{
		{`"16GiB"`, `16 G`, "f:12: not valid TOML: this value needs quotes"},
		{`"16GiB"`, `"1,500 MiB"`, "f:12: the comma"},
		{`"16GiB"`, `"1 500 MiB"`, `f:12: "1 500 MiB" is not a size`},
		{`"auto"`, `"auto."`, `f:17: "auto." is not a size`},
		{`1024`, `1.024`, `f:3: "1.024" is not a whole number`},
		{`"10min"`, `"1 5min"`, `f:7: "1 5min" is not a length of time`},
		{`"0x1a"`, `26`, "f:13: initiator_ext = 26 could be decimal or hex"},
		{`"a"`, `"é"`, `f:10: the name "é" is unfit`},
		{`1070:fd03:00bb:0002`, `fe80::1070:fd03:bb`, `f:16: "fe80::1070:fd03:bb" looks cut off`},
		{`1070:fd03:00bb:0002`, `20:00:11:07:fe:80:00:00`, "`ip link`"},
	} {
		if _, err := parse(strings.Replace(everyKey, c.clean, c.typed, 1)); !fault.Is(err, fault.BadInput) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s gives %v, want %s", c.typed, err, c.want)
		}
	}
}

func FuzzClientsAreDistinctAndComplete(f *testing.F) {
	f.Add(everyKey)
	f.Add("[[client]]\nname='a'\nport=['fe80::1:2:3:4', 0x0001000200030005]\nsize='1 %'")
	f.Fuzz(func(t *testing.T, text string) {
		c, err := parse(text)
		if err != nil && (!fault.Is(err, fault.BadInput) || fault.From(err).Fix == "") {
			t.Errorf("%v has no fix", err)
		}
		seen := map[address.InitiatorID]bool{}
		for _, client := range c.Clients {
			if client.Name == "" || strings.ContainsAny(client.Name, " \n/") || len(client.Ports) == 0 || client.Size.String() == "" {
				t.Errorf("accepted %+v", client)
			}
			for _, id := range client.IDs() {
				if seen[id] || id.Port == 0 {
					t.Errorf("%s gets the ACL %s", client.Name, id)
				}
				seen[id] = true
			}
		}
	})
}
