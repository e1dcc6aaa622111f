// Package config reads the target's config files.
package config

import (
	"slices"
	"strings"
	"time"

	"ramswap/internal/kernel/lio"
	"ramswap/internal/plumbing/address"
	"ramswap/internal/plumbing/conf"
	"ramswap/internal/plumbing/fault"
	"ramswap/internal/plumbing/size"
)

// Path is the main file. Its drop-ins are in target.d.
const Path = "/etc/ramswap/target.toml"

const (
	mostClients    = 4096
	mostAllocators = 64
	// DefaultDrainLimit also serves while the config cannot be read.
	DefaultDrainLimit = 5 * time.Minute
	// systemd forces a shutdown after 30 minutes.
	longestDrainLimit = 25 * time.Minute
)

// Config is what the admin asked for. A zero field means the default.
type Config struct {
	Reserve     *size.Bytes
	Ports       []address.GUID
	Slots       int
	ServiceGUID address.GUID
	CMPort      int
	SoftRoCE    []string
	DrainLimit  time.Duration
	// RefuseReboot is nil if a reboot is refused only while it would lose pages.
	RefuseReboot *bool
	// KeepAwake keeps the CPUs that serve the cards out of deep idle while clients page.
	KeepAwake bool
	// Allocators is how many disks are allocated at once.
	Allocators int
	Placement  Placement
	Clients    []Client
	Top        *conf.Table
}

// Client is one host that is lent a disk.
type Client struct {
	Name      string
	Ports     []address.GUID
	Extension address.Extension
	Size      size.Share
	Table     *conf.Table
}

// IDs lists the names that the client's ports log in under.
func (c Client) IDs() []address.InitiatorID {
	ids := make([]address.InitiatorID, len(c.Ports))
	for i, port := range c.Ports {
		ids[i] = address.InitiatorID{Extension: c.Extension, Port: port}
	}
	return ids
}

// LaneIDs adds to IDs those of each port's further sessions, for a target with so many ports.
func (c Client) LaneIDs(targetPorts int) []address.InitiatorID {
	ids := c.IDs()
	for lane := 1; lane < min(targetPorts, address.MostLanes); lane++ {
		for _, port := range c.Ports {
			ids = append(ids, address.InitiatorID{Extension: c.Extension.Lane(lane), Port: port})
		}
	}
	return ids
}

var (
	topKeys    = []string{"reserve", "ports", "slots", "service_guid", "rdma_cm_port", "soft_roce", "drain_limit", "refuse_reboot", "parallel_allocations", "numa_node", "keep_awake"}
	clientKeys = []string{"name", "port", "size", "initiator_ext"}
)

// Parse validates a tree. Own lists this host's ports, none of which may be a client.
func Parse(tree conf.Tree, own []address.GUID) (Config, error) {
	doc, err := tree.Parse("client")
	if err != nil {
		return Config{}, err
	}
	top := doc.Top
	config := Config{
		Ports:       conf.List(top, "ports", address.ParseStoredPortGUID),
		Slots:       conf.Get(top, "slots", 0, conf.Between(1, mostClients)),
		ServiceGUID: conf.GetHex(top, "service_guid", 0, address.ParseGUID),
		CMPort:      conf.Get(top, "rdma_cm_port", 0, conf.Between(1, 65535)),
		SoftRoCE:    conf.Set(top, "soft_roce", conf.ParseInterface),
		DrainLimit:  conf.Get(top, "drain_limit", DefaultDrainLimit, conf.ParseDuration),
		Allocators:  conf.Get(top, "parallel_allocations", 0, conf.Between(1, mostAllocators)),
		Placement:   conf.Get(top, "numa_node", Placement{}, parsePlacement),
		KeepAwake:   conf.Switch(top, "keep_awake") || !top.Has("keep_awake"),
		Top:         top,
	}
	if config.DrainLimit > longestDrainLimit {
		top.Fail("drain_limit", fault.Input("drain_limit is too long, since systemd forces a shutdown after 30 minutes").WithFix(`use at most "25min"`))
	}
	if refuse := conf.Switch(top, "refuse_reboot"); top.Has("refuse_reboot") {
		config.RefuseReboot = &refuse
	}
	if reserve := conf.Get(top, "reserve", 0, size.Parse); top.Has("reserve") {
		config.Reserve = &reserve
	}
	if err := top.Err(clientKeys...); err != nil {
		return Config{}, err
	}
	if len(doc.Sections) > mostClients {
		return Config{}, fault.Input("there are more than %d clients", mostClients).
			WithFix("spread them over more targets").At(doc.Sections[mostClients].Where)
	}
	names, ids := conf.Unique[string]{}, conf.Unique[address.InitiatorID]{}
	for _, table := range doc.Sections {
		client := parseClient(table, own)
		names.Claim(table, "name", strings.ToLower(client.Name), "the name "+client.Name, "give each client its own")
		for _, id := range client.IDs() {
			ids.Claim(table, "port", id, "port "+id.Port.String(), "two clients on one port would share their swap; check `ramswap-client id` on each")
		}
		if err := table.Err(topKeys...); err != nil {
			return Config{}, err
		}
		config.Clients = append(config.Clients, client)
	}
	return config, nil
}

func parseClient(table *conf.Table, own []address.GUID) Client {
	client := Client{
		Name:      conf.Get(table, "name", "", conf.ParseName),
		Ports:     conf.List(table, "port", address.ParseStoredPortGUID),
		Size:      conf.Get(table, "size", size.Share{}, size.ParseShare),
		Extension: conf.GetHex(table, "initiator_ext", 0, address.ParseExtension),
		Table:     table,
	}
	table.Require("name", "node1")
	table.Require("port", "5849:560e:5915:0301")
	table.Require("size", "16GiB")
	if len(client.Ports) > lio.MostOwners {
		table.Fail("port", fault.Input("%s has more than %d ports", client.Name, lio.MostOwners).WithFix("list only those that may be cabled"))
	}
	for _, port := range client.Ports {
		if slices.Contains(own, port) {
			table.Fail("port", fault.Input("%s is this host's own port, and a host that swaps to itself deadlocks", port).
				WithFix("use the port that `ramswap-client id` shows on the client"))
		}
	}
	return client
}

// Names lists the clients.
func (c Config) Names() []string {
	var names []string
	for _, client := range c.Clients {
		names = append(names, client.Name)
	}
	return names
}

// Find returns the client with a name.
func (c Config) Find(name string) (Client, error) {
	if i := slices.IndexFunc(c.Clients, func(client Client) bool { return client.Name == name }); i >= 0 {
		return c.Clients[i], nil
	}
	return Client{}, ErrNoClient(name, c.Names())
}

// ErrNoClient is the error for a name that is not among the known ones.
func ErrNoClient(name string, known []string) error {
	unknown := fault.Input("there is no client %.80q", name)
	if len(known) == 0 {
		return unknown.WithFix("declare it with `ramswap-target add`")
	}
	return unknown.WithFix("did you mean %q?", conf.Nearest(name, known))
}
