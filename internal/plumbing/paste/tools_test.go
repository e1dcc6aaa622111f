package paste

import (
	"fmt"
	"strings"

	"ramswap/internal/plumbing/address"
)

// card is a made-up adapter whose GUID no port shares.
type card struct {
	node  address.GUID
	ports []cardPort
}

type cardPort struct {
	guid   address.GUID
	active bool
}

func (p cardPort) says(active, down string) string {
	if p.active {
		return active
	}
	return down
}

func (p cardPort) gid() string { return "fe80:0000:0000:0000:" + p.guid.String() }

func (p cardPort) link() string {
	return fmt.Sprintf("20:00:11:07:fe:80:00:00:00:00:00:00:%s", bytePairs(p.guid))
}

func bytePairs(guid address.GUID) string {
	var pairs []string
	for digits := guid.Hex(); digits != ""; digits = digits[2:] {
		pairs = append(pairs, digits[:2])
	}
	return strings.Join(pairs, ":")
}

const broadcast = "00:ff:ff:ff:ff:12:40:1b:ff:ff:00:00:00:00:00:00:ff:ff:ff:ff"

// tool prints a card in the shape of one program's output, with that output's traps.
type tool struct {
	name       string
	showsState bool
	head       func(c card, device string) string
	port       func(c card, device string, number int, p cardPort) string
}

func (t tool) print(cards []card) string {
	var text strings.Builder
	for i, c := range cards {
		device := fmt.Sprintf("ibp%ds0", i)
		if t.head != nil {
			text.WriteString(t.head(c, device))
		}
		for j, p := range c.ports {
			text.WriteString(t.port(c, device, j+1, p))
		}
	}
	return text.String()
}

var tools = []tool{
	{"ibstat", true, func(c card, device string) string {
		return fmt.Sprintf("CA '%s'\n\tCA type: MT4115\n\tNode GUID: 0x%s\n\tSystem image GUID: 0x%[2]s\n", device, c.node.Hex())
	}, func(_ card, _ string, number int, p cardPort) string {
		return fmt.Sprintf("\tPort %d:\n\t\tState: %s\n\t\tPhysical state: LinkUp\n\t\tPort GUID: 0x%s\n\t\tLink layer: InfiniBand\n",
			number, p.says("Active", "Down"), p.guid.Hex())
	}},
	{"ibstat -p", false, nil, func(_ card, _ string, _ int, p cardPort) string { return "0x" + p.guid.Hex() + "\n" }},
	{"ibstatus", true, nil, func(_ card, device string, number int, p cardPort) string {
		return fmt.Sprintf("Infiniband device '%s' port %d status:\n\tdefault gid:\t %s\n\tstate:\t\t %s\n\tphys state:\t 5: LinkUp\n\n",
			device, number, p.gid(), p.says("4: ACTIVE", "1: DOWN"))
	}},
	{"ibv_devinfo -v", true, func(c card, device string) string {
		return fmt.Sprintf("hca_id:\t%s\n\tnode_guid:\t\t\t%s\n\tsys_image_guid:\t\t\t%[2]s\n\tmax_mr_size:\t\t\t0xffffffffffffffff\n", device, c.node)
	}, func(c card, _ string, number int, p cardPort) string {
		return fmt.Sprintf("\t\tport:\t%d\n\t\t\tstate:\t\t\t%s\n\t\t\tGID[  0]:\t\t%s, RoCE v1\n\t\t\tGID[  1]:\t\tfe80::%s, RoCE v2\n\n",
			number, p.says("PORT_ACTIVE (4)", "PORT_DOWN (1)"), p.gid(), c.node)
	}},
	{"ip link", true, nil, func(c card, device string, number int, p cardPort) string {
		return fmt.Sprintf("%d: %sd%[1]d: <BROADCAST,MULTICAST,UP> mtu 2044 qdisc mq state %[3]s mode DEFAULT\n    link/infiniband %s brd %s\n"+
			"    vf 0     link/infiniband %s brd %[5]s, spoof checking off, NODE_GUID %[7]s, PORT_GUID %[7]s, trust off\n",
			number, device, p.says("UP", "DOWN"), p.link(), broadcast, cardPort{guid: c.node}.link(), bytePairs(c.node))
	}},
	{"ip -o link", true, nil, func(_ card, device string, number int, p cardPort) string {
		return fmt.Sprintf("%d: %sd%[1]d: <BROADCAST,UP> mtu 2044 state %[3]s qlen 256\\    link/infiniband %s brd %s\n",
			number, device, p.says("UP", "DOWN"), p.link(), broadcast)
	}},
	{"ip -br link", true, nil, func(_ card, device string, number int, p cardPort) string {
		return fmt.Sprintf("%sd%d     %s     %s <BROADCAST,MULTICAST,UP>\n", device, number, p.says("UP", "DOWN"), p.link())
	}},
	{"show_gids", false, nil, func(c card, device string, number int, p cardPort) string {
		return fmt.Sprintf("%s\t%d\t0\t%s\t\t\tv1\tenp%[2]d\n%[1]s\t%[2]d\t1\t%[4]s\t\t\tv2\tenp%[2]d\n", device, number, p.gid(), cardPort{guid: c.node}.gid())
	}},
	{"targetcli", false, func(card, string) string { return "| o- acls ...... [ACLs: 1]\n" }, func(c card, _ string, _ int, p cardPort) string {
		return fmt.Sprintf("| | o- ib.%s%s ...... [Mapped LUNs: 1]\n| |   o- mapped_lun0 ... [lun0 ramdisk/a (rw)]\n", c.node.Hex(), p.guid.Hex())
	}},
	{"grep in sysfs", false, func(c card, device string) string {
		return fmt.Sprintf("/sys/class/infiniband/%s/node_guid:%s\n", device, c.node)
	}, func(_ card, device string, number int, p cardPort) string {
		return fmt.Sprintf("/sys/class/infiniband/%s/ports/%d/gids/0:%s\n", device, number, p.gid())
	}},
}
