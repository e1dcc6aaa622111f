//go:build specimens

package rdma

import (
	"encoding/json"
	"fmt"
	"net"
	"os"
	"strings"
	"testing"

	"ramswap/internal/plumbing/testkit"
)

func TestSysfsSpecimens(t *testing.T) {
	testkit.EachSpecimen(t, "public/sysfs-*", map[string]string{
		"public/sysfs-hwloc-mlx4.tsv":         "0002:c903:00f9:bfa1 (mlx4_0 port 1) ACTIVE [0xffff] IPoIB; 1 usable",
		"public/sysfs-hwloc-qib-with-srp.tsv": "0011:7500:0077:cfc8 (qib0 port 1) ACTIVE [0xffff] IPoIB; 1 usable",
		"public/sysfs-node_exporter.tsv":      "1 of i40iw0 ACTIVE []; 1 of mlx4_0 ACTIVE []; 2 of mlx4_0 ACTIVE []; 0 usable",
		"public/sysfs-procfs.tsv":             "1 of hfi1_0 ACTIVE []; 1 of mlx4_0 ACTIVE []; 2 of mlx4_0 ACTIVE []; 1 of mlx5_0 ACTIVE []; 0 usable",
	}, func(t *testing.T, path, want string) {
		listing, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		files := map[string]string{}
		for line := range strings.Lines(string(listing)) {
			var text string
			name, quoted, _ := strings.Cut(line, "\t")
			if err := json.Unmarshal([]byte(quoted), &text); err != nil {
				t.Fatal(err)
			}
			files[name] = text
		}
		sys, got := testkit.Tree(t, files), ""
		ipoib, _ := net.ParseMAC(sys.Text("class/net/ib0/address"))
		for _, port := range AllPorts(sys) {
			if got += fmt.Sprint(port, " ", port.State(), " ", port.Partitions()); port.carries("ib0", ipoib) {
				got += " IPoIB"
			}
			if got += "; "; port.Ethernet || port.ByIPOnly || port.VirtualFunction() || port.Discoverable() || port.Rate() == "" {
				t.Errorf("port %s is not plain InfiniBand", port)
			}
		}
		if got += fmt.Sprint(len(Ports(sys)), " usable"); got != want {
			t.Errorf("got %s", got)
		}
	})
}
