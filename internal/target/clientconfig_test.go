package target

import (
	"slices"
	"strings"
	"testing"

	"ramswap/internal/client"
	"ramswap/internal/kernel/rdma"
	"ramswap/internal/plumbing/address"
	"ramswap/internal/plumbing/testkit"
	"ramswap/internal/target/config"
	"ramswap/internal/target/plan"
)

// From an InfiniBand card's sysfs, through client-config, to the client's login.
func TestInfiniBandLogins(t *testing.T) {
	const first = "id_ext=5849560e53b70b01,ioc_guid=5849560e53b70b01,dgid=fe800000000000005849560e53b70b01,pkey=ffff,service_id=5849560e53b70b01,"
	second := strings.Replace(first, "0b01,pkey", "0b02,pkey", 1)
	ports := rdma.Ports(testkit.Tree(t,
		testkit.InfiniBandPort("mlx5_0", 1, "5849:560e:53b7:0b01", "4: ACTIVE"),
		testkit.InfiniBandPort("mlx5_0", 2, "5849:560e:53b7:0b02", "4: ACTIVE")))
	for _, c := range []struct {
		options ClientConfigOptions
		want    []string
	}{
		{ClientConfigOptions{Encrypt: new(bool)}, []string{first, second}},
		{ClientConfigOptions{Via: []string{"0x5849560e53b70b02"}}, []string{second}},
		{ClientConfigOptions{Via: []string{"5849:560e:53b7:0b01"}, PKey: "0x8004"}, []string{strings.Replace(first, "ffff", "8004", 1)}},
	} {
		text, err := renderClientConfig("store1", []config.Client{{}}, plan.Host{Service: 0x5849560e53b70b01}, ports, c.options)
		if err != nil {
			t.Fatal(err)
		}
		meaning, err := client.Check(testkit.Tree(t, map[string]string{"client.toml": text}).Path("client.toml"))
		if err != nil || len(meaning.Targets[0].AddTargets) != len(c.want) || meaning.Targets[0].Encrypted != (c.options.Encrypt == nil) {
			t.Fatalf("%s gives %+v, %v", text, meaning, err)
		}
		for i, want := range c.want {
			if got := meaning.Targets[0].AddTargets[i]; !strings.HasPrefix(got, want) {
				t.Errorf("got %s, want %s", got, want)
			}
		}
	}
}

func TestAPortWithNoAddressIsNamed(t *testing.T) {
	if _, err := wayIn([]rdma.Port{{ByIPOnly: true}, {ByIPOnly: true}}, ClientConfigOptions{}, 5555); err == nil || !strings.Contains(err.Error(), "has none") {
		t.Errorf("got %v", err)
	}
}

func TestTheOnlyUsablePortIsChosen(t *testing.T) {
	infiniBand := rdma.Port{Device: "ib"}
	up, down := rdma.Port{Device: "up", Ethernet: true, ByIPOnly: true}, rdma.Port{Device: "down", Ethernet: true, ByIPOnly: true}
	const roce address.GUID = 0x505400fffe000102
	for _, c := range []struct {
		client      address.GUID
		ports, want []rdma.Port
	}{
		{node1Port, []rdma.Port{up, infiniBand}, []rdma.Port{infiniBand}},
		{roce, []rdma.Port{down, up, infiniBand}, []rdma.Port{up}},
		{roce, []rdma.Port{down}, []rdma.Port{down}},
		{roce, []rdma.Port{up, up, down}, []rdma.Port{up, up}},
	} {
		clients := []config.Client{{Ports: []address.GUID{c.client}}}
		if got := likeliestPorts(c.ports, clients, func(port rdma.Port) bool { return port != down }); !slices.Equal(got, c.want) {
			t.Errorf("%+v gives %v", c, got)
		}
	}
}

func TestASharedFileNeedsOneSecret(t *testing.T) {
	ports, host := []rdma.Port{{}}, plan.Host{Service: 1}
	if text, err := renderClientConfig("s", []config.Client{{Extension: 7}, {Extension: 7}}, host, ports, ClientConfigOptions{}); !strings.Contains(text, `initiator_ext = "0x7"`) {
		t.Errorf("got %s, %v", text, err)
	}
	if _, err := renderClientConfig("s", []config.Client{{Extension: 7}, {Extension: 8}}, host, ports, ClientConfigOptions{}); err == nil || !strings.Contains(err.Error(), "--initiator-ext 0x") {
		t.Errorf("got %v", err)
	}
}
