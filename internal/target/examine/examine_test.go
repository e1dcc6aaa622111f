package examine

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"ramswap/internal/diagnosis/doctor"
	"ramswap/internal/diagnosis/klog"
	"ramswap/internal/kernel/lio"
	"ramswap/internal/kernel/memory"
	"ramswap/internal/kernel/rdma"
	"ramswap/internal/kernel/sysfs"
	"ramswap/internal/plumbing/address"
	"ramswap/internal/plumbing/size"
	"ramswap/internal/plumbing/testkit"
	"ramswap/internal/target/config"
	"ramswap/internal/target/plan"
)

const (
	store              = "0c42:a103:00aa:0011"
	node1 address.GUID = 0x0c42a10300bb0021
	port1              = "class/infiniband/ibp1s0/ports/1/"
)

type files = map[string]string

func host(t *testing.T, changes ...files) Target {
	discoverable := files{port1 + "cap_mask": "0x02594868"}
	sys := testkit.Tree(t, append([]files{testkit.InfiniBandPort("ibp1s0", 1, store, "4: ACTIVE"), discoverable}, changes...)...)
	return Target{
		Config: config.Config{Clients: []config.Client{{Name: "node1", Ports: []address.GUID{node1}}}},
		Host:   plan.Host{Service: 0x0c42a10300aa0010, Disks: []lio.Disk{{Size: size.GiB}}, Memory: memory.Info{Available: 8 * size.GiB}},
		Plan:   plan.Plan{Ports: rdma.Ports(sys), Budget: plan.Budget{Lendable: 4 * size.GiB}},
	}
}

func finds(t *testing.T, check doctor.Check, patterns ...string) {
	t.Helper()
	testkit.Finds(t, doctor.Examine(doctor.Patience, check).Findings, patterns...)
}

func TestPorts(t *testing.T) {
	finds(t, host(t).Ports(), `info partitions.* in 0x8004 \(limited\), 0xffff \(full\).*0x8004 : 0x0c42a10300aa0011=full ;.*0x0c42a10300bb0021=limited ;`)
	finds(t, host(t, files{port1 + "pkeys/1": "0x8123"}).Ports(), "info partitions.*--pkey 0x8123")
	finds(t, host(t, files{port1 + "pkeys/0": "0x7fff"}).Ports(), "warning partitions.*no limited member can reach it")
	finds(t, host(t, files{port1 + "cap_mask": "0x02514868"}).Ports(), "info no-discovery", "info partitions")
	finds(t, host(t, files{port1 + "link_layer": "Ethernet", port1 + "state": "1: DOWN"}, testkit.InfiniBandPort("ibp1s0", 2, "0c42:a103:00aa:0012", "4: ACTIVE")).Ports(),
		"error port-1-is-ethernet.*IPoIB", "info partitions")
	finds(t, host(t, files{port1 + "link_layer": "Ethernet"}).Ports(), "error no-route")
}

func TestACLs(t *testing.T) {
	acl := func(extension uint64, connected bool) lio.ACL {
		id := address.InitiatorID{Extension: address.Extension(extension), Port: node1}
		return lio.ACL{ID: id, Dir: sysfs.Dir("srpt/0xfe800000000000000c42a10300aa0011/tpgt_1/acls/" + id.String()), Connected: connected}
	}
	finds(t, host(t).ACLs([]lio.ACL{acl(address.DefaultPrefix, false)}),
		"error acl-mismatch.*`targetcli /srpt/ib.fe800000000000000c42a10300aa0011/acls create ib.00000000000000000c42a10300bb0021`")
	finds(t, host(t).ACLs([]lio.ACL{acl(address.DefaultPrefix, false), acl(0, false)}), "info acl-mismatch.*has an ACL too")
	finds(t, host(t).ACLs([]lio.ACL{acl(address.DefaultPrefix, true), acl(7, false)}))
}

func TestLimits(t *testing.T) {
	var found doctor.Findings
	for _, clients := range []int{25, 26, 101} {
		queuePairs(&found, "card", rdma.Limits{QueuePairs: 100, WorkRequests: 4096, Segments: 30}, clients)
	}
	testkit.Finds(t, found, "info card-limits.*takes 100 of the 100", "warning card-limits", "error card-limits")

	found = nil
	sharedQueue(&found, rdma.Port{}, 4095, 16383, 32)
	sharedQueue(&found, rdma.Port{}, 4095, 0, 33)
	sharedQueue(&found, rdma.Port{}, 4095, 16383, 33)
	sharedQueue(&found, rdma.Port{}, 65535, 4095, 33)
	testkit.Finds(t, found, "info.*cannot overflow", "warning.*srpt_srq_size=16896`", "warning.*srpt_srq_size=16383`", "warning.* of 4095 entries.*resume`; $")
}

func TestRefusedLogins(t *testing.T) {
	refused := func(id string) doctor.Log {
		log, err := klog.Read(strings.NewReader(fmt.Sprintf("[999999999.0] ib_srpt Received SRP_LOGIN_REQ with i_port_id %s, t_port_id %[2]s:%[2]s and it_iu_len 8260 "+
			"on port 1 (guid=fe80:0000:0000:0000:%[2]s)\n[999999999.1] ib_srpt Rejecting login with reason 0x10006", id, store)))
		return func() ([]klog.Case, error) { return log.Cases(), err }
	}
	const zeros, stranger = "0000:0000:0000:0000:", "0c42:a103:00cc:0031"
	finds(t, host(t).Log(refused(zeros+stranger)), "warning acl-mismatch.*`ramswap-target add host-0c42a10300cc0031 "+stranger+" 1024MiB`, then .*client-config host-0c42a10300cc0031`; $")
	finds(t, host(t).Log(refused("0000:0000:0000:0007:"+node1.String())), "warning acl-mismatch.*client-config node1")
	finds(t, host(t).Log(refused(store+":"+stranger)), "warning srp-daemon-running.*d ioc_guid=0c42a10300aa0010")
	finds(t, host(t).Log(refused(zeros+node1.String())))
	withSecret := host(t)
	withSecret.Config.Clients[0].Extension = 7
	finds(t, withSecret.Log(refused("0000:0000:0000:0007:"+stranger)), "info acl-mismatch.*node1 also tries a path.*set node1 --port -")
	finds(t, host(t).Log(func() ([]klog.Case, error) { return nil, os.ErrPermission }), "info not-checked.*sudo")
}

func TestWhatTargetcliRestores(t *testing.T) {
	for text, want := range map[string]string{
		`{"storage_objects": [{"name": "ramswap-node1"}], "targets": [{"fabric": "srpt", "wwn": "ib.fe800000000000000c42a10300aa0011", "tpgs": [{"luns": []}]}]}`: "info.*empty copies",
		`{"targets": [{"fabric": "srpt", "wwn": "ib.fe800000000000000c42a10300aa0011", "tpgs": [{"luns": [{"index": 0}]}]}]}`:                                     "info.*restores an export",
		`{"targets": [{"fabric": "srpt", "wwn": "ib.fe800000000000000c42a10300aa0012", "tpgs": [{"luns": [{"index": 0}]}]}]}`:                                     "info.*seconds;",
	} {
		var found doctor.Findings
		saved, err := lio.ReadSaved(testkit.Tree(t, files{"saved": text}).Path("saved"))
		if err != nil {
			t.Fatal(err)
		}
		host(t).savedConfig(&found, saved)
		testkit.Finds(t, found, want)
	}
}
