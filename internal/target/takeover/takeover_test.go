package takeover

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"ramswap/internal/kernel/lio"
	"ramswap/internal/kernel/memory"
	"ramswap/internal/kernel/rdma"
	"ramswap/internal/kernel/sysfs"
	"ramswap/internal/plumbing/address"
	"ramswap/internal/plumbing/conf"
	"ramswap/internal/plumbing/size"
	"ramswap/internal/plumbing/testkit"
	"ramswap/internal/target/config"
	"ramswap/internal/target/plan"
)

const (
	port1, port2 address.GUID = 0xa1b2c3d400000011, 0xa1b2c3d400000012
	acl1, acl2                = "0x0000000000000000a1b2c3d400000021", "0xfe80000000000000a1b2c3d400000022"
)

func ramDisk(name string) lio.Backstore {
	return lio.Backstore{
		Dir: sysfs.Dir("/configfs/core/rd_mcp_0").Sub(name), Serial: "serial of " + name, Medium: lio.RAMDisk,
		Size: 4 * size.GiB, Held: 4 * size.GiB, TakesKeys: true,
	}
}

var hardDisk = lio.Backstore{Dir: "/configfs/core/iblock_0/data", Serial: "data", Source: "/dev/sdb"}

// export is as targetcli makes it, with one client logged in.
func export(port address.GUID, disks ...lio.Backstore) lio.ForeignTPG {
	return lio.ForeignTPG{
		Dir: sysfs.Dir("/configfs/srpt/0xfe80000000000000" + port.Hex() + "/tpgt_1"), Port: port, Disks: disks,
		ACLs: []lio.ForeignACL{{Name: acl1, Connected: true, Disks: disks}},
	}
}

// input is a host with two InfiniBand ports, and too little free RAM for a second copy of a disk.
func input(t *testing.T, tpgs ...lio.ForeignTPG) Input {
	sys := testkit.Tree(t, testkit.InfiniBandPort("mlx", 1, port1.String(), "4: ACTIVE"), testkit.InfiniBandPort("mlx", 2, port2.String(), "4: ACTIVE"))
	in := Input{
		Tree: conf.Tree{Main: config.Path}, TPGs: tpgs, Targetcli: true, Secret: func() address.Extension { return 0x5ec2e7 },
		Host: plan.Host{
			Memory: memory.Info{Total: 20 * size.GiB, Available: size.GiB}, PageSize: 4 * size.KiB, Service: port1,
			Ports: rdma.Ports(sys), Exports: map[address.GUID]lio.Export{},
		},
		ClientConfig: func(_ config.Client, ports []rdma.Port) (string, error) {
			return fmt.Sprintf("[[target]]\nport = %q\n", ports[0].GID), nil
		},
	}
	for _, tpg := range tpgs {
		in.Host.Exports[tpg.Port] = lio.Export{Neighbours: []lio.Neighbour{{Dir: string(tpg.Dir)}}}
	}
	return in
}

func configure(t *testing.T, in *Input, text string) {
	var err error
	in.Tree = in.Tree.With(conf.File{Path: config.Path, Text: []byte(text)})
	if in.Config, err = config.Parse(in.Tree, nil); err != nil {
		t.Fatal(err)
	}
}

func mustMake(t *testing.T, in Input) Plan {
	t.Helper()
	made, err := Make(in)
	if err != nil {
		t.Fatal(err)
	}
	return made
}

// requireSteps wants a step for each pattern, in this order. A pattern sees the host, a colon and the command.
func requireSteps(t *testing.T, made Plan, patterns ...string) {
	t.Helper()
	rest := made.Steps
	for _, pattern := range patterns {
		i := slices.IndexFunc(rest, func(s Step) bool { return regexp.MustCompile("(?s)^" + pattern).MatchString(s.Host + ":" + s.Command) })
		if i < 0 {
			t.Fatalf("no step, or none late enough, matches %s in %v", pattern, made.Steps)
		}
		rest = rest[i+1:]
	}
}

func TestClientsLeaveBeforeTheExportGoes(t *testing.T) {
	made := mustMake(t, input(t, export(port1, ramDisk("swap0"))))
	requireSteps(t, made,
		"client:.*d dgid=fe80000000000000a1b2c3d400000011.*add_target", `client:.*'serial of swap0'.*swapoff.*O_EXCL.*/delete`, "target:.*rd_pages",
		"target:.*users=."+acl1+".*/srpt delete ib.fe80000000000000a1b2c3d400000011\ntargetcli /backstores/ramdisk delete swap0\n.*saveconfig",
		"target:ramswap-target add swap0 a1b2:c3d4:0000:0021 4GiB --initiator-ext 0x5ec2e7$", "client:.*a1b2:c3d4:0000:0011.* ramswap-client add -")
	if len(made.Steps) != 6 || len(made.Warnings)+len(made.Blocked) > 0 {
		t.Errorf("%d steps, %v, %v", len(made.Steps), made.Warnings, made.Blocked)
	}
}

func TestBlockedPortsGetNoSteps(t *testing.T) {
	swap, ours, nameless, zram := ramDisk("swap"), ramDisk("ramswap-a"), ramDisk("a"), ramDisk("z")
	ours.Ours, nameless.Serial, zram.Source = true, "", "/dev/zram0"
	twin, sameDevice := hardDisk, hardDisk
	twin.Serial, twin.Size, sameDevice.Source = "", nameless.Size, zram.Source
	byIP := export(port1, swap)
	byIP.ACLs[0].Name, byIP.ACLs[0].Connected = "192.0.2.1", false
	for reason, tpgs := range map[string][]lio.ForeignTPG{
		"/dev/sdb, which is not RAM": {export(port1, swap, hardDisk)},
		"which is not RAM":           {export(port1, swap), export(port1, hardDisk)},
		"shares swap with /iscsi":    {export(port1, swap), {Dir: "/iscsi", Disks: []lio.Backstore{swap}}},
		"shares z with /iscsi":       {export(port1, zram), {Dir: "/iscsi", Disks: []lio.Backstore{sameDevice}}},
		"0011 shares swap":           {export(port1, swap), export(port2, swap, hardDisk)},
		"cannot tell from":           {export(port1, nameless), export(port2, twin)},
		"ramswap's own disk":         {export(port1, ours)},
		"cannot be pasted":           {export(port1, ramDisk("a\nEND\nreboot"))},
		"names no other host's port": {byIP},
		"has gone":                   {export(port2+1, swap)},
	} {
		if made := mustMake(t, input(t, tpgs...)); len(made.Steps) > 0 || !strings.Contains(fmt.Sprint(made.Blocked), reason) {
			t.Errorf("want %q, got %d steps and %v", reason, len(made.Steps), made.Blocked)
		}
	}
}

func TestAnotherPortsExportIsLeftAlone(t *testing.T) {
	made := mustMake(t, input(t, export(port1, ramDisk("swap")), export(port2, hardDisk)))
	requireSteps(t, made, "client:.*alone=false", "target:.*alone=false", "target:.*delete swap")
	if steps := fmt.Sprint(made.Steps); strings.Contains(steps, port2.Hex()) || strings.Contains(steps, "iblock") {
		t.Errorf("the steps name what stays: %s", steps)
	}
	if !strings.Contains(fmt.Sprint(made.Warnings), "0012 carries") {
		t.Errorf("got %v", made.Warnings)
	}
}

func TestSizesGoToThePortsThatHaveASession(t *testing.T) {
	tpg := export(port1, ramDisk("swap"))
	tpg.ACLs = append(tpg.ACLs, lio.ForeignACL{Name: acl2, Disks: tpg.Disks})
	made := mustMake(t, input(t, tpg))
	requireSteps(t, made, "client:.*0021.*swapoff", "client:.*0022.*swapoff", `target:.*users=\(`+acl1+`\)`, "target:.* add swap .*0021 4GiB")
	if !regexp.MustCompile("0022 has no session.*0022 gets no new disk").MatchString(fmt.Sprint(made.Warnings)) {
		t.Errorf("got %v", made.Warnings)
	}
	tpg.ACLs[1].Connected = true
	requireSteps(t, mustMake(t, input(t, tpg)), "target:.* add swap .*0021 2GiB", "target:.* add client-a1b2c3d400000022 .*0022 2GiB")
}

func TestTheConfigIsRespected(t *testing.T) {
	in := input(t, export(port1, ramDisk("swap")))
	configure(t, &in, "[[client]]\nname = 'mine'\nport = '"+acl1+"'\nsize = '1GiB'")
	requireSteps(t, mustMake(t, in), "target:ramswap-target apply")

	configure(t, &in, "reserve = '17GiB'\n[[client]]\nname = 'SWAP'\nport = '"+acl2+"'\nsize = '1MiB'")
	made := mustMake(t, in)
	requireSteps(t, made, "target:.* add client-a1b2c3d400000021 ")
	if !strings.Contains(fmt.Sprint(made.Warnings), "4 GiB does not fit") {
		t.Errorf("got %v", made.Warnings)
	}

	configure(t, &in, "ports = ['"+port2.String()+"']")
	if made := mustMake(t, in); len(made.Steps) > 0 || len(made.Blocked) != 1 {
		t.Errorf("got %+v", made)
	}
}

func TestSoftRoCEAndTheListenerAreKept(t *testing.T) {
	in := input(t, export(port1, ramDisk("swap")))
	in.Host.Listener, in.Host.Ports = 5999, rdma.Ports(testkit.Tree(t, testkit.InfiniBandPort("rxe0", 1, port1.String(), "4: ACTIVE"), map[string]string{
		"class/infiniband/rxe0/parent": "eth7", "class/infiniband/rxe0/ports/1/link_layer": "Ethernet", "class/infiniband/rxe0/ports/1/gid_attrs/ndevs/0": "eth7",
	}))
	requireSteps(t, mustMake(t, in), "target:.*rdma_cm_port = 5999", "target:ramswap-target init --soft-roce eth7$", "target:.* add swap",
		"client:.*init --soft-roce.*ramswap-client add")

	configure(t, &in, "soft_roce = 'eth7'\nrdma_cm_port = 5999")
	if made := mustMake(t, in); len(made.Steps) != 6 {
		t.Errorf("got %v", made.Steps)
	}
}
