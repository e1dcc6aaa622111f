package takeover

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"ramswap/internal/kernel/lio"
	"ramswap/internal/kernel/rdma"
	"ramswap/internal/plumbing/address"
	"ramswap/internal/plumbing/conf"
	"ramswap/internal/target/config"
	"ramswap/internal/target/plan"
)

// leftKey is the reservation key by which a client tells the target that it has swapped off. It spells "left".
const leftKey = "000000006c656674"

func (p *planner) onTarget(what, command string) {
	p.Steps = append(p.Steps, Step{Host: "target", What: what, Command: command})
}

// onClient makes a step that refuses to run on any other host.
func (p *planner) onClient(c *client, what string, body script) {
	guard := fmt.Sprintf(`gid=$(grep -ls %[1]s /dev/null /sys/class/infiniband/*/ports/*/gids/0) || die "this host has no port %[1]s"`, c.port)
	p.Steps = append(p.Steps, Step{"client", c.port.String(), what, append(script{guard}, body...).String()})
}

// bootScript disables the units that match both patterns, and lists other files that match the first.
func bootScript(suspect, ours string, alone bool) (s script) {
	s.set("suspect", suspect)
	s.set("ours", ours)
	s.set("alone", alone)
	s.include("boot")
	return s
}

func (p *planner) planLeaving(c *client) {
	// All of a host's ports have one service GUID, so a login that names it may be for an export that stays.
	alone := !slices.ContainsFunc(p.staying, func(tpg lio.ForeignTPG) bool { return tpg.Port != 0 })
	var boot, leave script
	var rules, old []string
	for _, port := range c.via {
		if !port.ByIPOnly {
			rules = append(rules, "d dgid="+port.GID.Hex())
		}
	}
	if len(rules) > 0 {
		boot.setList("rules", rules)
		boot.include("srpdaemon")
	}
	p.onClient(c, "Stop the login at boot. If a file that this lists logs in to the old disk, edit it",
		append(boot, bootScript("add_target", p.Host.Service.Hex(), alone)...))

	for _, disk := range c.disks {
		old = append(old, identity(disk))
	}
	leave.set("service", "0x"+p.Host.Service.Hex())
	leave.setList("old", slices.Compact(old))
	leave.set("key", leftKey)
	leave.include("leave")
	p.onClient(c, "Take the old disk out of fstab, swap it off, and only then log out", leave)
}

var (
	// targetcli parses its arguments again, with no quoting.
	plainName    = regexp.MustCompile(`^\w[\w.-]*$`)
	targetcliTPG = regexp.MustCompile(`/0x([0-9a-f]{32})/tpgt_1$`)
	// targetcliDirs has targetcli's name for each plugin.
	targetcliDirs = map[string]string{"rd_mcp": "ramdisk", "iblock": "block", "fileio": "fileio"}
)

func (p *planner) planRemoval() {
	var ports []string
	for _, tpg := range p.moving {
		ports = append(ports, tpg.Port.Hex(), tpg.Port.String())
	}
	anyPort := strings.Join(ports, "|")
	p.onTarget("Stop scripts from making the export at boot. If a file that this lists makes it, edit it",
		bootScript("rd_pages=|config/target|targetcli ", "rd_pages=|ramdisk.*create|srpt/.*lun|"+anyPort, len(p.staying) == 0).String())

	s := p.requireUnused()
	if commands, fit := p.targetcliRemoval(); fit {
		s = append(s, commands...)
	} else {
		s.include("unexport")
		for _, disk := range p.disks {
			s.run("rmdir", string(disk.Dir))
		}
	}
	if p.Targetcli {
		s.set("ports", anyPort)
		s.include("save")
	}
	for _, disk := range p.disks {
		switch disk.Medium {
		case lio.Tmpfs:
			s.run("rm", "-f", disk.Source)
		case lio.ZRAM:
			s = append(s, "echo 1 >"+shellescape.Quote("/sys/block/"+filepath.Base(disk.Source)+"/reset"))
		}
	}
	p.onTarget("Once every client has swapped off, delete the old exports and disks", s.String())
}

// requireUnused stops unless the exports are as they were found, and every client has left.
func (p *planner) requireUnused() (s script) {
	var tpgs, disks, users []string
	luns := 0
	for _, tpg := range p.moving {
		tpgs, luns = append(tpgs, string(tpg.Dir)), luns+len(tpg.Disks)
		for _, acl := range tpg.ACLs {
			if acl.Connected && slices.ContainsFunc(acl.Disks, func(disk lio.Backstore) bool { return disk.TakesKeys }) {
				users = append(users, acl.Name)
			}
		}
	}
	for _, disk := range p.disks {
		disks = append(disks, string(disk.Dir))
	}
	s.setList("tpgs", tpgs)
	s.setList("disks", disks)
	s.set("luns", luns)
	s.setList("users", users)
	s.set("key", leftKey)
	s.include("unused")
	return s
}

// targetcliRemoval is fit only for what targetcli could have made, on ports that have no TPG of ours.
func (p *planner) targetcliRemoval() (s script, fit bool) {
	for _, tpg := range p.moving {
		match := targetcliTPG.FindStringSubmatch(string(tpg.Dir))
		if match == nil || p.Host.Exports[tpg.Port].Ours {
			return nil, false
		}
		s.run("targetcli", "/srpt", "delete", "ib."+match[1])
	}
	for _, disk := range p.disks {
		// It finds a disk by its name alone, which two HBAs may both have.
		twins := disk.Dir.Sub("../..").Glob(disk.Plugin() + "_*/" + disk.Dir.Name())
		if !plainName.MatchString(disk.Dir.Name()) || len(twins) > 1 {
			return nil, false
		}
		s.run("targetcli", "/backstores/"+targetcliDirs[disk.Plugin()], "delete", disk.Dir.Name())
	}
	return s, p.Targetcli
}

func (p *planner) planSettings() {
	if port := p.Host.Listener; port != 0 && port != address.DefaultCMPort && p.Config.CMPort == 0 {
		file := conf.File{Path: p.Tree.DropIn("_listener"), Text: fmt.Appendf(nil, "rdma_cm_port = %d\n", port)}
		p.Tree = p.Tree.With(file)
		p.onTarget("Keep the listener's port number", fmt.Sprintf("mkdir -p %s && echo 'rdma_cm_port = %d' >%s",
			shellescape.Quote(filepath.Dir(file.Path)), port, shellescape.Quote(file.Path)))
	}
	for _, tpg := range p.moving {
		if port, _ := rdma.Find(p.Host.Ports, tpg.Port); port.Software() && !slices.Contains(p.Config.SoftRoCE, port.Netdev) {
			p.Config.SoftRoCE = append(slices.Clip(p.Config.SoftRoCE), port.Netdev)
			p.onTarget("Start Soft-RoCE at every boot", "ramswap-target init --soft-roce "+shellescape.Quote(port.Netdev))
		}
	}
	p.planPorts()
}

// planPorts names the ports if one that moves is Ethernet on a host with InfiniBand, which add would refuse.
func (p *planner) planPorts() {
	var ports []string
	incidental := false
	for _, port := range p.Host.Ports {
		moves := slices.ContainsFunc(p.moving, func(tpg lio.ForeignTPG) bool { return tpg.Port == port.GID.GUID })
		stays := slices.ContainsFunc(p.staying, func(tpg lio.ForeignTPG) bool { return tpg.Port == port.GID.GUID })
		incidental = incidental || moves && plan.Incidental(p.Config, p.Host.Ports, port)
		if moves || !stays && (!plan.Incidental(p.Config, p.Host.Ports, port) || p.Host.Exports[port.GID.GUID].Ours) {
			ports = append(ports, port.GID.GUID.String())
		}
	}
	if incidental {
		file := conf.File{Path: p.Tree.DropIn("_ports"), Text: []byte(conf.Line("ports", ports...))}
		p.Tree = p.Tree.With(file)
		p.onTarget("Name the ports, as one of them is Ethernet", fmt.Sprintf("mkdir -p %s && echo %s >%s",
			shellescape.Quote(filepath.Dir(file.Path)), shellescape.Quote(strings.TrimSpace(string(file.Text))), shellescape.Quote(file.Path)))
	}
}

func (p *planner) planJoining(c *client) error {
	var declared config.Client
	if i := slices.IndexFunc(p.Config.Clients, func(d config.Client) bool { return slices.Contains(d.Ports, c.port) }); i >= 0 {
		declared = p.Config.Clients[i]
		p.onTarget("Export the disk that is already declared for "+declared.Name, "ramswap-target apply")
	} else if c.share > 0 {
		name, amount := p.declare(c)
		declared.Extension = p.Secret()
		p.onTarget("Lend the new disk. Any other name will do",
			shellescape.QuoteCommand([]string{"ramswap-target", "add", name, c.port.String(), amount, "--initiator-ext", declared.Extension.String()}))
	} else {
		return nil
	}
	text, err := p.ClientConfig(declared, c.via)
	if err != nil {
		return err
	}
	var s script
	what := "Swap to it, now and at every boot"
	if c.via[0].Ethernet {
		s.include("softroce")
	} else if !c.via[0].ByIPOnly {
		what += `. If logging out showed a pkey, add it to the printf, like 'pkey = "0x8004"'`
	}
	s = append(s, `printf '%s\n' `+shellescape.QuoteCommand(strings.Split(strings.TrimSpace(text), "\n"))+" | ramswap-client add -")
	p.onClient(c, what, s)
	return nil
}
