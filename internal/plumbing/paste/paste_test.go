package paste

import (
	"fmt"
	"strings"
	"testing"

	"ramswap/internal/plumbing/address"
	"ramswap/internal/plumbing/conf"
	"ramswap/internal/plumbing/fault"
)

func read(text string) (Listing, error) {
	file, err := conf.Read("f", strings.NewReader(text))
	if err != nil {
		return Listing{}, err
	}
	return Read(file)
}

func clientPorts(text string) ([]Port, error) {
	listing, err := read(text)
	if err != nil {
		return nil, err
	}
	return listing.ClientPorts()
}

func guids(ports []Port) string {
	var found []string
	for _, p := range ports {
		if p.Problem == nil {
			found = append(found, p.GUID.Hex())
		}
	}
	return strings.Join(found, " ")
}

// fill writes out two ports, A and B, and their card, N. In lower case they have colons.
var fill = strings.NewReplacer(
	"{A}", "1070fd0300aa0001", "{B}", "1070fd0300aa0002", "{N}", "1070fd0300aa0000",
	"{a}", "1070:fd03:00aa:0001", "{b}", "1070:fd03:00aa:0002", "{n}", "1070:fd03:00aa:0000", "{fe80}", "fe80000000000000",
	"{link}", cardPort{guid: 0x1070fd0300aa0001}.link(), "{brd}", broadcast,
).Replace

func TestWhatIsListed(t *testing.T) {
	for text, want := range map[string]string{
		"CA: 'x0'\nPort 2:\nState: Initializing\nPort GUID: 0x{A}\nLink layer: InfiniBand":                         "{a} (x0/2 InfiniBand init)",
		"State: Down\nPort GUID: 0x{A}\nState: Active\nPort GUID: 0x{B}":                                           "{a} (down), {b} (active)",
		"> Node GUID:\n> 0x{N}\n> Port GUID:\n> 0x{A}":                                                             "{a}",
		"n1: Node GUID: 0x{N}\nn1: Port GUID: 0x{A}\nn2: Port GUID: 0x{B}":                                         "{a}, {b}",
		"Port \x1b[01;31m\x1b[KGUID\x1b[m\x1b[K: 0x{A}\n\ufeffPort GUID: 0x{B}":                                    "{a}, {b}",
		"hca_id: rxe0\nport: 1\nlink_layer: Ethernet\nGID[  0]: fe80::ff:fe00:7, RoCE v2":                          "0000:00ff:fe00:0007 (rxe0/1 RoCE)",
		"hca_id: x0\nport: 1\n$ ibstat\nCA 'x0'\nPort 1:\nPort GUID: 0x{A}":                                        "{a} (x0/1)",
		"n1: Port 1:\nn2: Port 1:\nn1: State: Down\nn2: State: Active\nn2: Port GUID: 0x{B}\nn1: Port GUID: 0x{A}": "{b} (active), {a} (down)",
		"9:\tPort GUID: 0x{A}\n19:\tPort GUID: 0x{B}":                                                              "{a}, {b}",
		"\"stdout_lines\": [\n  \"\\tState: Active\",\n  \"\\tPort GUID: 0x{A}\"\n]":                               "{a} (active)",
		"**State:** **Active**\n**Port GUID:** `0x{A}`":                                                            "{a} (active)",
		"Switch 'sw'\nPort 0:\nPort GUID: 0x{N}\nCA 'x0'\nPort 1:\nPort GUID: 0x{A}":                               "{a} (x0/1)",
		"Port GUID: 0x0000000000000000\nPort GUID: 0x1070fd03xxxxxxxx\nPort GUID: 0x{B}":                           "zero, unreadable, {b}",

		"4: ib0: <UP> state DOWN\n link/infiniband {link}\n5: ib0.8004@ib0: <UP> state UP\n link/infiniband {link}": "{a} (InfiniBand on ib0 active)",
		"2: eth0: <UP> state UP\n link/ether 52:54:00:00:09:09\n link/infiniband\n{link} brd\n{brd}":                "{a} (InfiniBand)",
		"link/infiniband {link}\nbrd {brd}\ninet6 fe80::1270:fd03:aa:1/64 scope link":                               "{a} (InfiniBand)",
		"$ cat node_guid\n{n}\n$ cat ports/1/gids/0\nfe80:0000:0000:0000:{a}\n$ cat ports/1/gids/2\nfe80::{b}":      "{a}",

		"o- ib.{fe80}{A} .. [no-gen-acls]\n o- acls\n  o- ib.{fe80}{B}\n o- luns":   "{a} (target), {b} (client)",
		"o- acls\no- ib.00ffffffff12401b{B} .. [Mapped LUNs: 1]\no- ib.{fe80}{A} [": "{b} (client), {a} (target)",
		"Created target ib.{fe80}{A}.\nCreated Node ACL for ib.{N}{B}":              "{a} (target), {b} (client)",
		"\"node_wwn\": \"ib.{N}{B}\"\n\"wwn\": \"ib.{fe80}{A}\",":                   "{b} (client), {a} (target)",
		"Allowed WWNs list: ib.{fe80}{A},\nib.{fe80}{B}":                            "{a}, {b}",
		"id_ext={N},ioc_guid={N},dgid={fe80}{A},pkey=ffff,service_id={N}":           "{a} (target)",
		"IO Unit Info:\n port GID: {fe80}{A}\n controller[ 1]\n GUID: {N}":          "{a} (target)",
	} {
		if listing, err := read(fill(text)); list(listing.Ports) != fill(want) {
			t.Errorf("%q gives %q, %v", text, list(listing.Ports), err)
		}
	}
}

func TestWhatIsNoPort(t *testing.T) {
	for text, want := range map[string]string{
		"":                                    "names no port",
		"CA 'x0'\nNode GUID: 0x{N}":           "node GUID",
		"hca_id: x0\nnode_guid: {n}\nport: 1": "`ibv_devinfo -v`",
		"root@n1:~# cat /sys/class/infiniband/x0/node_guid\n{n}":               "node GUID",
		"[me@n1 ~]$ ibv_devices | cut -f2\n{N}":                                "node GUID",
		"device   node GUID\n------  ---------\nx0   {N}":                      "node GUID",
		"GID[  1]: fe80::{a}, RoCE v2":                                         "GID 0",
		"x0 1 2 fe80:0000:0000:0000:{a} v1 eth0":                               "GID 0",
		"link x0/1 subnet_prefix fe80:0000:0000:0000 lid 4":                    "subnet prefix",
		"link/ether 52:54:00:00:09:09 brd ff:ff:ff:ff:ff:ff":                   "MAC",
		"0x{N} \"leaf\" 4 17[ ] ==( 4X Active/ LinkUp)==> 0x{A} 5 1[ ] \"n1\"": "may be a switch's",
		"0x{N} 0x0004 0x0004":                                                  "may be a switch's",
		"$ ibswitches | cut -f2\n0x{N}":                                        "the whole fabric",
		"Port 0:\nPort GUID: 0x{N}":                                            "a switch's port",
		"CA 'x0'\\n\\tPort 1:\\n\\t\\tPort GUID: 0x{A}":                        "in place of its line breaks",
		"=09=09Port GUID: 0x{A}":                                               "quoted-printable",
		"default gid: fe80::1270:**03:aa**:1":                                  "masked",
		"vf 1 link/infiniband {link} brd {brd}":                                "virtual functions",
		"{brd}":                                                                "broadcast",
		"Port GUID: 0x0000000000000000":                                        "zero GUID",
		"default gid: fe80:0000:0000:0000:0000:0000:0000:0000":                 "zero GUID",
		"Port GUID: 0x1070fd03********":                                        "masked",
		"Port GUID: [redacted]":                                                "masked",
		"default gid: 2001:0db8:0000:0001":                                     "cut off",
		"o- ib.{A} ... [Mapped LUNs: 1]":                                       "cut off",

		"link/infiniband 20:00:11:07:fe:80:00:00:00:00:00:00:10:70:fd:03":        "`ip link`",
		"ib0 Link encap:UNSPEC HWaddr 20-00-11-07-FE-80-00-00-00-00-00-00-00-00": "`ip link`",
		"  infiniband {link}  txqueuelen 256  (InfiniBand)":                      "`ip link`",
	} {
		if _, err := read(fill(text)); !fault.Is(err, fault.BadInput) || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want %q", text, err, want)
		}
	}
}

func TestWhichPortsAreTheClients(t *testing.T) {
	block := func(state, digits string) string { return "State: " + state + "\nPort GUID: 0x" + digits + "\n" }
	const hidden, zero = "1070fd03xxxxxxxx", "0000000000000000"
	for text, want := range map[string]string{
		block("Down", "{A}"):                                "{A}",
		block("Down", "{A}") + block("Active", "{B}"):       "{B}",
		block("Active", "{A}") + block("Down", hidden):      "{A}",
		block("Active", "{A}") + block("Active", zero):      "{A}",
		"0x{A}\n0x" + zero:                                  "{A}",
		block("Down", "{A}") + block("Active", zero):        "could be the one",
		block("Active", "{A}") + block("Active", hidden):    "could be the one",
		block("Active", "{A}") + "Port 2:\nState: Act":      "could be the one",
		block("Active", "{A}") + block("Active", "{B}"):     "{A} {B}",
		block("Initializing", "{A}") + block("Down", "{B}"): "more than one",
		block("Active", "{A}") + "$ ibstat -p\n0x{B}":       "more than one",

		"{a}  x0 port 1  InfiniBand  ACTIVE\n{b}  x0 port 2  RoCE on eth1  DOWN":         "{A} {B}",
		"{a}  x0 port 1  InfiniBand  ACTIVE\n{b}  x0 port 1  InfiniBand  DOWN":           "several hosts",
		"n1: State: Down\nn1: Port GUID: 0x{A}\nn2: State: Active\nn2: Port GUID: 0x{B}": "several hosts",
		"{a}  x0/1  InfiniBand  active\n{b}  y0/1  InfiniBand  active":                   "{A} {B}",

		"o- ib.{fe80}{A} [no-gen-acls]\no- ib.{fe80}{B} [Mapped LUNs: 1]": "{B}",
		"o- ib.{fe80}{A} [no-gen-acls]":                                   "only a target's ports",
		"Allowed WWNs list: ib.{fe80}{A}":                                 "{A}",
	} {
		ports, err := clientPorts(fill(text))
		if guids(ports) != fill(want) && (!fault.Is(err, fault.BadInput) || !strings.Contains(err.Error(), fill(want))) {
			t.Errorf("%q gives %v, %v; want %q", text, ports, err, want)
		}
	}
}

func FuzzAListingReadsBack(f *testing.F) {
	for _, tool := range tools {
		f.Add(tool.print([]card{{0x1070fd0300aa0000, []cardPort{{0x1070fd0300aa0001, true}, {0, false}}}}))
	}
	f.Fuzz(func(t *testing.T, text string) {
		listing, err := read(text)
		if err != nil {
			if !fault.Is(err, fault.BadInput) || fault.From(err).Fix == "" {
				t.Errorf("%v has no fix", err)
			}
			return
		}
		var rows string
		for i, p := range listing.Ports {
			p.Device, p.Interface = fmt.Sprint("x", i), "" // no real one is named like a tool's label
			if _, err := address.ParsePort(p.GUID.String()); (err == nil) != (p.Problem == nil) {
				t.Errorf("%v has the problem %v, but parsing it gives %v", p, p.Problem, err)
			}
			rows += strings.Join(p.Row(), "  ") + "\n"
		}
		again, err := read(rows)
		if guids(again.Ports) != guids(listing.Ports) {
			t.Errorf("%q reads back as %v, %v", rows, again.Ports, err)
		}
		if chosen, _ := clientPorts(rows); len(chosen) > 1 && len(keep(chosen, func(p Port) bool { return p.State != Active })) > 0 {
			t.Errorf("%q declares %v", rows, chosen)
		}
	})
}
