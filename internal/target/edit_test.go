package target

import (
	"testing"

	"ramswap/internal/kernel/lio"
	"ramswap/internal/plumbing/address"
	"ramswap/internal/plumbing/conf"
	"ramswap/internal/target/config"
)

const node1Port address.GUID = 0x5849560e59150301

func TestANewClientsExtension(t *testing.T) {
	disks := []lio.Disk{{Name: "old", Label: lio.Label{Owners: []address.InitiatorID{{Port: node1Port}}}}}
	for _, c := range []struct {
		name        string
		port        address.GUID
		asked, want string
	}{{"new", node1Port, "", "0x5ec"}, {"old", node1Port + 1, "", "0x5ec"}, {"old", node1Port, "", "0x0"}, {"old", node1Port, "0x7", "0x7"}} {
		if got := (Spec{Ports: []string{c.port.String()}, Extension: c.asked}).extensionFor(c.name, disks, 0x5ec); got != c.want {
			t.Errorf("%+v gives %s", c, got)
		}
	}
	if first, second := address.SecretExtension(), address.SecretExtension(); first == second || !first.MayBeSecret() {
		t.Errorf("drew %s and %s", first, second)
	}
}

func TestAPortIsSharedOnlyOnRequest(t *testing.T) {
	text := "[[client]]\nname='a'\nsize='1G'\ninitiator_ext='0x5ec'\n" + conf.Line("port", node1Port.String())
	c, err := config.Parse(conf.Tree{Files: []conf.File{{Path: "a.toml", Text: []byte(text)}}}, nil)
	if err != nil {
		t.Fatal(err)
	}
	ports := []string{node1Port.String()}
	if (Spec{Ports: ports}).checkNewPorts(c, nil, nil) == nil {
		t.Error("another client's port is taken")
	}
	if (Spec{Ports: ports, Extension: "0x1"}).checkNewPorts(c, nil, nil) != nil || (Spec{Ports: ports}).checkNewPorts(c, c.Clients[0].Ports, nil) != nil {
		t.Error("a second disk is refused, or a client's own port")
	}
}
