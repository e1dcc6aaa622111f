package client

import (
	"strings"
	"testing"

	"ramswap/internal/client/config"
	"ramswap/internal/client/discovery"
	"ramswap/internal/plumbing/address"
	"ramswap/internal/plumbing/conf"
	"ramswap/internal/plumbing/testkit"
)

const loginLine = "id_ext=248a070300aa0010,ioc_guid=248a070300aa0010,dgid=fe80000000000000248a070300aa0011,pkey=ffff,service_id=248a070300aa0010"

func TestAddNamesItsTargetAndWarns(t *testing.T) {
	dir := testkit.Tree(t, map[string]string{
		"line": "\ufeff" + loginLine + ",max_sect=8\r",
		"toml": "[[target]]\nname = 'old' # kept\nport = '248a070300aa0011'\nservice_guid = '248a070300aa0010'",
	})
	for _, c := range []struct{ source, name, text, warning string }{
		{loginLine, "", `name = "srp-248a070300aa0010"`, ""},
		{loginLine + ",initiator_ext=248a070300aa0011", "store1", `name = "store1"`, "srp_daemon -n"},
		{dir.Path("line"), "store1", `name = "store1"`, "left out max_sect"},
		{dir.Path("toml"), "", "name = 'old' # kept", ""},
		{dir.Path("toml"), "store1", `name = "store1" # kept`, ""},
	} {
		in, err := readInput(c.source, c.name)
		warnings := strings.Join(address.Strings(in.warnings), "")
		if err != nil || !strings.Contains(string(in.file.Text), c.text) || !strings.Contains(c.text, in.name) ||
			!strings.Contains(warnings, c.warning) || (warnings == "") != (c.warning == "") {
			t.Errorf("%+v: got %s, %q, %v", c, in.file.Text, warnings, err)
		}
	}
}

func TestDiscoverOffersOnlyWhatCanBeAdded(t *testing.T) {
	found, err := discovery.Read(conf.File{Text: []byte(loginLine)})
	if err != nil {
		t.Fatal(err)
	}
	if got := discovered(found, config.Config{}, config.Self{}); got.Add != "ramswap-client add "+loginLine {
		t.Errorf("a new target: %+v", got)
	}
	declared := config.Config{Targets: []config.Target{{Name: "store1", Service: found.Service}}}
	if got := discovered(found, declared, config.Self{}); got.Add != "" || got.Name != "store1" {
		t.Errorf("a declared target: %+v", got)
	}
	if got := discovered(found, config.Config{}, config.Self{GUIDs: []address.GUID{found.Service}}); got.Add != "" || !strings.Contains(got.Reason, "itself") {
		t.Errorf("this host: %+v", got)
	}
}
