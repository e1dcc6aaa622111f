package takeover

import (
	"fmt"
	"slices"
	"strings"

	"ramswap/internal/kernel/lio"
	"ramswap/internal/kernel/rdma"
	"ramswap/internal/plumbing/address"
	"ramswap/internal/plumbing/conf"
	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/size"
)

// client is one port that an ACL admits. The target cannot tell whether two are on one host.
type client struct {
	port      address.GUID
	connected bool
	via       []rdma.Port
	disks     []lio.Backstore
	// share is the size of its new disk, or 0 if it gets none.
	share size.Bytes
}

// clientPort takes the low half of an ACL's name, whatever the extension. It is 0 if that is no other host's port.
func (p *planner) clientPort(acl lio.ForeignACL) address.GUID {
	id, err := address.ParseInitiatorID(acl.Name)
	if err == nil {
		_, err = address.ParsePortGUID(id.Port.String())
	}
	if _, own := rdma.Find(p.Host.Ports, id.Port); own || err != nil {
		return 0
	}
	return id.Port
}

func (p *planner) findClients() {
	for _, tpg := range p.moving {
		via, _ := rdma.Find(p.Host.Ports, tpg.Port)
		for _, acl := range tpg.ACLs {
			port := p.clientPort(acl)
			if port == 0 || len(acl.Disks) == 0 {
				continue
			}
			i := slices.IndexFunc(p.clients, func(c *client) bool { return c.port == port })
			if i < 0 {
				i, p.clients = len(p.clients), append(p.clients, &client{port: port})
			}
			c := p.clients[i]
			c.connected, c.disks = c.connected || acl.Connected, append(c.disks, acl.Disks...)
			if !slices.Contains(c.via, via) {
				c.via = append(c.via, via)
			}
		}
	}
	for _, disk := range p.disks {
		p.divide(disk)
	}
	for _, c := range p.clients {
		if !c.connected {
			p.warn(fault.New(fault.LinkLost, "port %s has no session, so this host cannot tell whether it has pages here", c.port).
				WithFix("skip its steps only if its host is off or gone"))
		}
		if c.share == 0 {
			p.warn(fault.New(fault.NoDisk, "port %s gets no new disk, as its old ones go to the ports that have a session", c.port).
				WithFix("if it needs swap, run `ramswap-target add NAME %s SIZE` afterwards", c.port))
		}
	}
}

// divide shares a disk's size among the ports that see it, or among the connected ones if there are any.
// targetcli shows every disk to every ACL unless it is told otherwise.
func (p *planner) divide(disk lio.Backstore) {
	users := slices.DeleteFunc(slices.Clone(p.clients), func(c *client) bool { return !slices.ContainsFunc(c.disks, hasDir(disk.Dir)) })
	if slices.ContainsFunc(users, func(c *client) bool { return c.connected }) {
		users = slices.DeleteFunc(users, func(c *client) bool { return !c.connected })
	}
	var ports []string
	for _, c := range users {
		c.share, ports = c.share+disk.Size/size.Bytes(len(users)), append(ports, c.port.String())
	}
	if len(users) == 0 {
		p.warn(fault.New(fault.ACLMismatch, "no ACL names a client's port for %s, so it is deleted and not replaced", disk.Dir.Name()).
			WithFix("make sure that no host uses it, and declare its client with `ramswap-target add` afterwards"))
	} else if len(users) > 1 {
		p.warn(fault.New(fault.ForeignExport, "%s is open to several ports, so its size is divided among them", disk.Dir.Name()).
			WithFix("if they are one host's, add one client with the port %s and the whole size", strings.Join(ports, ",")))
	}
}

// declare adds a client to the config that is rehearsed. It is named after its disk, if that name is fit and free.
func (p *planner) declare(c *client) (name, amount string) {
	free := func(name string) bool {
		return !slices.ContainsFunc(p.Tree.Files, func(file conf.File) bool { return strings.EqualFold(file.Path, p.Tree.DropIn(name)) }) &&
			!slices.ContainsFunc(p.Config.Names(), func(taken string) bool { return strings.EqualFold(taken, name) })
	}
	name, err := conf.ParseName(c.disks[0].Dir.Name())
	if err != nil || !free(name) || len(disksOf([]lio.ForeignTPG{{Disks: c.disks}})) > 1 {
		name = "client-" + c.port.Hex()
	}
	if amount = fmt.Sprintf("%dMiB", max(c.share/size.MiB, 1)); c.share%size.GiB == 0 {
		amount = fmt.Sprintf("%dGiB", c.share/size.GiB)
	}
	text := "[[client]]\n" + conf.Line("name", name) + conf.Line("port", c.port.String()) + conf.Line("size", amount)
	p.Tree = p.Tree.With(conf.File{Path: p.Tree.DropIn(name), Text: []byte(text)})
	return name, amount
}
