//go:build specimens

package paste

import (
	"strings"
	"testing"

	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/testkit"
)

// reading has the ports that are listed, and then the one that add takes or else a part of its refusal.
type reading struct{ ports, taken, refusal string }

const ambiguous = "more than one port"

func only(port string) reading { return reading{ports: port, taken: port} }

func checkReading(t *testing.T, path string, want reading) {
	listing, err := Open(path)
	if got := guids(listing.Ports); got != want.ports {
		t.Errorf("lists %q, %v", got, err)
	}
	var taken []Port
	if err == nil {
		taken, err = listing.ClientPorts()
	}
	if guids(taken) != want.taken || err != nil && (!fault.Is(err, fault.BadInput) || !strings.Contains(err.Error(), want.refusal)) {
		t.Errorf("takes %v, %v", taken, err)
	}
}

func TestAddressSpecimens(t *testing.T) {
	four := reading{ports: "ec0d9a03000c8981 ec0d9a03000c8982 f45214030033b851 f45214030033b852", refusal: ambiguous}
	testkit.EachSpecimen(t, "addresses/*", map[string]reading{
		"addresses/01-ibstat-two-dual-port.txt":       only(four.ports),
		"addresses/02-ibstat-p-four.txt":              four,
		"addresses/04-ibstat-s-no-ports.txt":          {refusal: "node GUID"},
		"addresses/05-ibstat-no-subnet-manager.txt":   {ports: "5cf3fc000004ec03 5cf3fc000004ec04", refusal: "ec03 (mlx4_0/1 InfiniBand init)"},
		"addresses/06-ibstat-roce.txt":                only("5aa2e1fffedae626 5aa2e1fffedae627"),
		"addresses/07-ibstat-omnipath.txt":            only("0011750101670fb0"),
		"addresses/08-ibstatus-zero-gids.txt":         {refusal: "zero GUID"},
		"addresses/09-ibstatus-roce-port2-active.txt": {ports: "0202c9fffe4b5890 0202c9fffe4b5891", taken: "0202c9fffe4b5891"},
		"addresses/12-ip-link-two-ipoib.txt":          only("e41d2d0300e70f8f 0002c90300e77e12"),
		"addresses/13-ip-link-brd-on-next-line.txt":   only("f4521403002c18b1"),
		"addresses/15-ifconfig-truncated.txt":         {refusal: "`ip link`"},
		"addresses/16-ibstat-p-one.txt":               only("002590ffff2e4f6d"),
		"addresses/17-ibv_devinfo-vf.txt":             {refusal: "`ibv_devinfo -v`"},
		"addresses/18-ibv_devinfo-softroce.txt":       {refusal: "`ibv_devinfo -v`"},
		"addresses/21-show_gids-roce.txt":             only("0e42a1fffe5d4db8"),
		"addresses/22-rdma-dev-and-link.txt":          {refusal: "`ibstat`"},
		"addresses/24-targetcli-ls-bad-acl.txt":       {ports: "5849560e53b70b01 5849560e59150301", taken: "5849560e59150301"},
		"addresses/25-targetcli-ls-reversed-ext.txt":  {ports: "7cfe900300726e4e 7cfe900300726ed2 7cfe900300726ed3", refusal: ambiguous},
		"addresses/26-targetcli-srpt-info.txt":        {ports: "0002c90300f6fca1 0002c90300f6fca2", refusal: ambiguous},
		"addresses/27-sysfs-gid.txt":                  only("0002c90300001e79"),
	}, checkReading)
}

func TestPublicSpecimens(t *testing.T) {
	const eight = "00155dfffd3411eb 00155dfffd3411ec 00155dfffd3411ed 00155dfffd3411ee 00155dfffd3411ef 00155dfffd3411f0 00155dfffd3411f1 00155dfffd3411f2"
	testkit.EachSpecimen(t, "public/ibstat*", map[string]reading{
		"public/ibstat-ends-in-panic.txt":   only(eight),
		"public/ibstatus-gid-unknown.txt":   {ports: eight, refusal: "cannot be read"},
		"public/ibstat-roce-zero-guids.txt": only("a288c2fffeadeab8 a288c2fffebb98b4 a288c2fffeadeaa8 a288c2fffeadeb88 a288c2fffebb9804 a288c2fffeadeb60"),
		"public/ibsrpdm-c-two-services.txt": {ports: "0005ad00000013e9", refusal: "only a target's ports"},
	}, checkReading)
}
